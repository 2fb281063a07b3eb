// Reads frames as packing.py writes them.
//
// A picture is a list of tiles, row after row. A tile that has not changed is the same object as in the picture before.
// So unpacking copies no pixels, every frame can be drawn by itself, and what needs no drawing is known at once.

const LENGTHS_BYTES = 8;

class Tile {
  // Its first pixel is at `start` in `bytes`, and each row is `stride` further on.
  constructor(bytes, start, stride, channels, width, height) {
    this.bytes = bytes;
    this.start = start;
    this.stride = stride;
    this.channels = channels;
    this.width = width;
    this.height = height;
  }

  // A tile that lasts must not keep its whole message in memory.
  leaveMessage() {
    const rowBytes = this.width * this.channels;
    if (this.bytes.length <= rowBytes * this.height) return;
    const own = new Uint8Array(rowBytes * this.height);
    for (let row = 0, at = this.start; row < this.height; row++, at += this.stride) {
      own.set(this.bytes.subarray(at, at + rowBytes), row * rowBytes);
    }
    Object.assign(this, { bytes: own, start: 0, stride: rowBytes });
  }
}

function blackPicture({ width, height, tilePx }) {
  const black = new Tile(new Uint8Array(tilePx), 0, 0, 1, tilePx, tilePx);
  return new Array(Math.ceil(width / tilePx) * Math.ceil(height / tilePx)).fill(black);
}

// `last` is the frame before it in the same series, if there is one.
export function unpack(buffer, last = null) {
  const bytes = new Uint8Array(buffer);
  let at = LENGTHS_BYTES + new DataView(buffer).getUint32(4, true);
  const header = JSON.parse(new TextDecoder().decode(bytes.subarray(LENGTHS_BYTES, at)));
  const { resultRuns, originalRuns, followsLast, ...frame } = header;
  const { tilePx } = frame;
  const columns = Math.ceil(frame.width / tilePx);

  function changed(picture, runs) {
    const tiles = picture.slice();
    for (const [x, y, width, height, channels] of runs) {
      const stride = width * channels;
      for (let left = 0; left < width; left += tilePx) {
        const tile = new Tile(bytes, at + left * channels, stride, channels, Math.min(tilePx, width - left), height);
        tiles[(y / tilePx) * columns + (x + left) / tilePx] = tile;
      }
      at += stride * height;
    }
    return tiles;
  }

  frame.filtered = changed(followsLast ? last.filtered : blackPicture(frame), resultRuns);
  for (const tile of frame.filtered) if (tile.bytes !== bytes) tile.leaveMessage();
  frame.original = originalRuns && changed(frame.filtered, originalRuns);
  frame.tissueBits = originalRuns && bytes.subarray(at);
  frame.sentBytes = bytes.length;
  return frame;
}

// The frames of a response's body, each as soon as it is whole.
export async function* framesIn(body) {
  const reader = body.getReader();
  let unread = new Uint8Array();

  async function fill(target, from) {
    for (let at = from; at < target.length;) {
      if (!unread.length) unread = (await reader.read()).value;
      if (!unread) return false;
      const part = unread.subarray(0, target.length - at);
      target.set(part, at);
      unread = unread.subarray(part.length);
      at += part.length;
    }
    return true;
  }

  const lengths = new Uint8Array(LENGTHS_BYTES);
  let last = null;
  while (await fill(lengths, 0)) {
    const message = new Uint8Array(new DataView(lengths.buffer).getUint32(0, true));
    message.set(lengths);
    if (!(await fill(message, LENGTHS_BYTES))) return;
    last = unpack(message.buffer, last);
    yield last;
  }
}
