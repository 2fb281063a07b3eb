// Adds a description and the shape of its pixels to a PNG, which a canvas cannot.

const HEADER_BYTES = 33; // PNG's signature and IHDR chunk, after which our own chunks go
const CRC_POLYNOMIAL = 0xedb88320;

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

export async function pngOf(canvas, description, pixelAspect) {
  const png = await canvas.convertToBlob();
  const ours = [
    chunk("iTXt", new TextEncoder().encode(`Description\0\0\0\0\0${description}`)),
    chunk("pHYs", bigEndian(1000), bigEndian(Math.round(1000 * pixelAspect)), [0]),
  ];
  return new Blob([png.slice(0, HEADER_BYTES), ...ours, png.slice(HEADER_BYTES)], { type: "image/png" });
}
