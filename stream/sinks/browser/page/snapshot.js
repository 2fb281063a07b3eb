// Saves what is on screen as a PNG: the part that is shown, in its view, with its calipers, labels and settings.

import { fileName, framesName, liveName, treatment } from "./names.js";
import { ACCENT, clamp, download } from "./page.js";
import { pngOf } from "./png.js";
import { Placement } from "./zoom.js";

const LEAST_LINE_PX = 20;
const LINES_PER_WIDTH = 32;
const MARGIN_PX = 4;
const CALIPERS_WIDTH_PX = 800; // on a wider picture they are drawn larger

// One pane of the snapshot. A magnified picture is saved as large as it is shown, and any other at its own size.
function paneOf({ frame, zoom }) {
  if (zoom.isFitted) {
    return {
      width: frame.width,
      height: frame.height,
      pixelAspect: frame.pixelAspect,
      placement: new Placement(0, 0, 1, 1),
    };
  }
  const corner = ({ x, y }) => ({ x: clamp(x, 0, frame.width), y: clamp(y, 0, frame.height) });
  const from = corner(zoom.placement.toPicture({ x: 0, y: 0 }));
  const to = corner(zoom.placement.toPicture({ x: zoom.pane.width, y: zoom.pane.height }));
  const isMagnified = zoom.factor > 1;
  const [across, down] = isMagnified ? [zoom.factor * frame.pixelAspect, zoom.factor] : [1, 1];
  return {
    width: Math.round((to.x - from.x) * across),
    height: Math.round((to.y - from.y) * down),
    pixelAspect: isMagnified ? 1 : frame.pixelAspect,
    placement: new Placement(-Math.round(from.x * across), -Math.round(from.y * down), across, down),
  };
}

function drawPane(context, canvas, { width, height, placement }, calipers) {
  const { left, top, across, down } = placement;
  context.save();
  context.beginPath();
  context.rect(0, 0, width, height);
  context.clip();
  context.imageSmoothingEnabled = false;
  context.drawImage(canvas, left, top, canvas.width * across, canvas.height * down);
  const size = Math.max(1, width / CALIPERS_WIDTH_PX);
  context.scale(size, size);
  const scaled = new Placement(left / size, top / size, across / size, down / size);
  calipers.draw(context, scaled, { width: width / size, height: height / size }, false);
  context.restore();
}

// The tags share a line if they fit on one. Below them is what the picture is of.
function captionOf([left, right], subject, width, font) {
  const measuring = Object.assign(new OffscreenCanvas(1, 1).getContext("2d"), { font });
  const isTooLong = measuring.measureText(`${left}    ${right}`).width > width - 2 * MARGIN_PX;
  const texts = [
    { text: left, line: 0, textAlign: "left", fillStyle: "#fff" },
    { text: right, line: left && right && isTooLong ? 1 : 0, textAlign: "right", fillStyle: ACCENT },
  ];
  return [...texts, { text: subject, line: texts[1].line + 1, textAlign: "left", fillStyle: "#8d99a7" }];
}

function composed(screen, pane, subject, isBare) {
  const { canvases, frame } = screen;
  const width = pane.width * canvases.length;
  const linePx = Math.max(LEAST_LINE_PX, Math.round(pane.width / LINES_PER_WIDTH));
  const font = `600 ${0.7 * linePx}px system-ui, sans-serif`;
  const caption = isBare ? [] : captionOf(screen.tags, subject, width, font);
  const lines = isBare ? 0 : caption.at(-1).line + 1;
  const canvas = new OffscreenCanvas(width, pane.height + lines * linePx);
  const context = canvas.getContext("2d", { alpha: false });
  canvases.forEach((each, index) => {
    context.setTransform(1, 0, 0, 1, index * pane.width, 0);
    drawPane(context, each, pane, screen.calipers);
  });
  context.resetTransform();
  if (screen.drawnView === "split") {
    const { x } = pane.placement.toPane({ x: Math.round(screen.edge * frame.width), y: 0 });
    context.fillStyle = ACCENT;
    context.fillRect(Math.round(x), 0, 1, pane.height);
  }
  for (const { text, line, ...style } of caption) {
    Object.assign(context, { font, textBaseline: "middle", ...style });
    const x = style.textAlign === "left" ? MARGIN_PX : width - MARGIN_PX;
    context.fillText(text, x, pane.height + (line + 0.5) * linePx, width - 2 * MARGIN_PX);
  }
  return canvas;
}

const treatmentOf = ({ applied, filterStatus }) => treatment(applied, filterStatus?.strength);

function panesName({ frame, other, drawnView: view }) {
  const own = view === "original" ? ["original"] : [view !== "filtered" && view, treatmentOf(frame)];
  return other ? [...own, "beside", treatmentOf(other)] : own;
}

export async function saveSnapshot(screen) {
  const { frame, other, scan, zoom, calipers, drawnView: view } = screen;
  const { name, stem } = scan ?? liveName(frame);
  const index = scan ? frame.index : frame.number - 1;
  const isStill = scan?.count === 1;
  const zoomed = !zoom.isFitted && `${zoom.roundFactor}x`;
  const details = [!isStill && `frame ${index + 1}`, zoomed && `zoom ${zoomed}`].filter(Boolean);

  // A plain filtered picture stays bare. Any other could be mistaken for one.
  const isBare = frame.applied !== "none" && view === "filtered" && !other;
  const pane = paneOf(screen);
  const canvas = composed(screen, pane, [name, ...details].join(" · "), isBare);
  // The file's name is left out of it: it can be a patient's, and would go unseen wherever the picture is sent.
  const provenances = [view !== "original" && frame, other].map((each) => each?.filterStatus?.provenance);
  const distances = calipers.distances.map((each) => `caliper ${each}`);
  const description = [...screen.tags, ...details, ...distances, ...provenances].filter(Boolean).join("; ");
  const parts = [stem, !isStill && framesName(index), ...panesName(screen), zoomed && `zoom-${zoomed}`];
  download(await pngOf(canvas, description, pane.pixelAspect), fileName(parts, ".png"));
}
