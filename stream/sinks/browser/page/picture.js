// Draws a frame in one of the views, pixel for pixel.

import { clamp } from "./page.js";

export const RESIDUAL_GAIN = 2;
const OPAQUE = 0xff000000;

export class Picture {
  #image;

  constructor(canvas) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d", { alpha: false });
  }

  draw(frame, view, split) {
    const { width, height } = frame;
    if (this.#image?.width !== width || this.#image?.height !== height) {
      Object.assign(this.canvas, { width, height });
      this.#image = new ImageData(width, height);
    }
    const out = new Uint32Array(this.#image.data.buffer);
    if (view === "residual") {
      residual(out, frame);
    } else {
      const edge = Math.round(shareOfOriginal(view, split) * width);
      for (let row = 0; row < width * height; row += width) {
        copy(out, frame.original, frame.channels, row, row + edge);
        copy(out, frame.filtered, frame.channels, row + edge, row + width);
      }
    }
    if (view === "mask" && frame.box) tintTissue(this.#image.data, frame);
    this.context.putImageData(this.#image, 0, 0);
  }
}

// How much of the picture, from the left, shows the original.
function shareOfOriginal(view, split) {
  if (view === "split") return clamp(split, 0, 1);
  return view === "original" ? 1 : 0;
}

function copy(out, pixels, channels, from, to) {
  if (channels === 1) {
    for (let i = from; i < to; i++) out[i] = OPAQUE | (pixels[i] * 0x010101);
  } else {
    for (let i = from, j = 3 * from; i < to; i++, j += 3) {
      out[i] = OPAQUE | pixels[j] | (pixels[j + 1] << 8) | (pixels[j + 2] << 16);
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

function residual(out, { original, filtered, channels }) {
  // Of colour, green stands for brightness.
  const green = channels === 3 ? 1 : 0;
  for (let i = 0, j = green; i < out.length; i++, j += channels) {
    const grey = 128 + RESIDUAL_GAIN * (original[j] - filtered[j]);
    out[i] = OPAQUE | (Math.min(255, Math.max(0, grey)) * 0x010101);
  }
}
