// Saves what is shown as a PNG at its own size, with its labels and its settings.

import { download } from "./page.js";

const HEADER_BYTES = 33; // PNG's signature and IHDR chunk, after which our own chunks go
const CRC_POLYNOMIAL = 0xedb88320;
const ACCENT = "#5cc8d7";

// A plain filtered picture stays bare. Any other could be mistaken for one.
function composed(canvases, view, edge, tags, isBare) {
  const { width, height } = canvases[0];
  const caption = isBare ? 0 : Math.max(20, Math.round(width / 28));
  const canvas = new OffscreenCanvas(width * canvases.length, height + caption);
  const context = canvas.getContext("2d", { alpha: false });
  canvases.forEach((each, index) => context.drawImage(each, index * width, 0));
  if (isBare) return canvas;
  context.font = `600 ${0.7 * caption}px system-ui, sans-serif`;
  context.textBaseline = "middle";
  context.fillStyle = "#fff";
  context.fillText(tags[0], 4, height + caption / 2, canvas.width * (tags[1] ? 0.4 : 0.95));
  context.fillStyle = ACCENT;
  context.textAlign = "right";
  context.fillText(tags[1], canvas.width - 4, height + caption / 2, canvas.width * 0.55);
  if (view === "split") context.fillRect(Math.round(edge * width), 0, 1, height);
  return canvas;
}

function crc32(bytes) {
  let crc = ~0;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? CRC_POLYNOMIAL : 0);
  }
  return ~crc;
}

// A PNG chunk: the length of its data, its type, the data, and the CRC of those two.
function chunk(type, ...parts) {
  const body = Uint8Array.from([new TextEncoder().encode(type), ...parts].flatMap((part) => [...part]));
  return new Blob([bigEndian(body.length - type.length), body, bigEndian(crc32(body))]);
}

const bigEndian = (number) => Uint8Array.of(number >>> 24, number >>> 16, number >>> 8, number);

export async function saveSnapshot(canvases, frame, view, edge, tags) {
  const isFiltered = frame.applied !== "none" && view !== "original";
  const isBare = isFiltered && view === "filtered" && canvases.length === 1;
  const png = await composed(canvases, view, edge, tags, isBare).convertToBlob();
  const description = [...tags, frame.filterStatus?.provenance].filter(Boolean).join("; ");
  const ours = [
    chunk("iTXt", new TextEncoder().encode(`Description\0\0\0\0\0${description}`)),
    chunk("pHYs", bigEndian(1000), bigEndian(Math.round(1000 * frame.pixelAspect)), [0]),
  ];
  const time = new Date().toISOString().replace(/\D/g, "").slice(0, 17);
  const ending = ["filtered", "original"].includes(view) ? "" : `-${view}`;
  const file = new Blob([png.slice(0, HEADER_BYTES), ...ours, png.slice(HEADER_BYTES)], { type: "image/png" });
  download(file, `unspeckle-${time}-${isFiltered ? frame.applied : "unfiltered"}${ending}.png`);
}
