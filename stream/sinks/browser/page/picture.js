// Draws a frame in one of the views, pixel for pixel. Tiles that are on the canvas already are left alone.

import { clamp } from "./page.js";

export const RESIDUAL_GAIN = 2;
const OPAQUE = 0xff000000;

export class Picture {
  #image;
  #drawn = null;

  constructor(canvas) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d", { alpha: false });
    canvas.addEventListener("contextrestored", () => this.context.putImageData(this.#image, 0, 0));
  }

  draw(frame, view, split) {
    const { width, height, tilePx, filtered } = frame;
    if (this.#image?.width !== width || this.#image?.height !== height) {
      Object.assign(this.canvas, { width, height });
      this.#image = new ImageData(width, height);
      this.#drawn = null;
    }
    const edge = Math.round(shareOfOriginal(view, split) * width);
    const original = view === "filtered" ? filtered : frame.original;
    const isSameView = this.#drawn?.view === view && this.#drawn.edge === edge && view !== "mask";
    const before = isSameView ? this.#drawn : { filtered: [], original: [] };
    this.#drawn = { view, edge, filtered, original };

    const out = { pixels: new Uint32Array(this.#image.data.buffer), width };
    const dirty = { left: width, top: height, right: 0, bottom: 0 };
    for (let top = 0, index = 0; top < height; top += tilePx) {
      for (let left = 0; left < width; left += tilePx, index++) {
        if (filtered[index] === before.filtered[index] && original[index] === before.original[index]) continue;
        const place = { left, top, right: Math.min(width, left + tilePx), bottom: Math.min(height, top + tilePx) };
        if (view === "residual") {
          residual(out, place, original[index], filtered[index]);
        } else {
          const middle = clamp(edge, left, place.right);
          copy(out, place, original[index], left, middle);
          copy(out, place, filtered[index], middle, place.right);
        }
        extend(dirty, place);
      }
    }
    if (view === "mask" && frame.box) tintTissue(this.#image.data, frame);
    const { left, top, right, bottom } = dirty;
    if (right > left) this.context.putImageData(this.#image, 0, 0, left, top, right - left, bottom - top);
  }
}

// How much of the picture, from the left, shows the original.
function shareOfOriginal(view, split) {
  if (view === "split") return clamp(split, 0, 1);
  return view === "original" ? 1 : 0;
}

function extend(box, { left, top, right, bottom }) {
  box.left = Math.min(box.left, left);
  box.top = Math.min(box.top, top);
  box.right = Math.max(box.right, right);
  box.bottom = Math.max(box.bottom, bottom);
}

// The part of a tile that lies between two columns of the picture.
function copy({ pixels, width }, { left, top, bottom }, { bytes, start, stride, channels }, fromX, toX) {
  if (fromX === toX) return;
  for (let y = top; y < bottom; y++) {
    let from = start + (y - top) * stride + (fromX - left) * channels;
    const end = y * width + toX;
    if (channels === 1) {
      for (let to = y * width + fromX; to < end; to++, from++) pixels[to] = OPAQUE | (bytes[from] * 0x010101);
    } else {
      for (let to = y * width + fromX; to < end; to++, from += 3) {
        pixels[to] = OPAQUE | bytes[from] | (bytes[from + 1] << 8) | (bytes[from + 2] << 16);
      }
    }
  }
}

// Of colour, green stands for brightness.
const firstBrightness = ({ start, stride, channels }, row) => start + row * stride + (channels === 3 ? 1 : 0);

function residual({ pixels, width }, { left, top, right, bottom }, original, filtered) {
  for (let y = top; y < bottom; y++) {
    let inOriginal = firstBrightness(original, y - top);
    let inFiltered = firstBrightness(filtered, y - top);
    for (let x = left; x < right; x++, inOriginal += original.channels, inFiltered += filtered.channels) {
      const grey = 128 + RESIDUAL_GAIN * (original.bytes[inOriginal] - filtered.bytes[inFiltered]);
      pixels[y * width + x] = OPAQUE | (clamp(grey, 0, 255) * 0x010101);
    }
  }
}

function tintTissue(rgba, { width, box: [left, top, boxWidth, boxHeight], tissueBits }) {
  for (let y = 0, bit = 0; y < boxHeight; y++) {
    for (let x = 0, at = 4 * ((top + y) * width + left); x < boxWidth; x++, bit++, at += 4) {
      const isTissue = tissueBits[bit >> 3] & (0x80 >> (bit & 7)); // the first pixel is a byte's highest bit
      if (!isTissue) continue;
      rgba[at] *= 0.7;
      rgba[at + 1] = 0.8 * rgba[at + 1] + 50;
      rgba[at + 2] *= 0.7;
    }
  }
}
