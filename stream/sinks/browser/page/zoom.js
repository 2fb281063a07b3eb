// Which part of the picture is shown, and how large. All panes show the same part.

import { byId, clamp, recall, remember } from "./page.js";

// In screen pixels for one of the picture's.
const MOST = 16;
const LEAST = 0.25; // for a picture that is smaller than the window already

// The share of the picture that is in the pane's middle. A picture that fits is centred, and one that does not
// leaves no gap at either end.
function heldInPane(middle, paneSide, pictureSide) {
  if (pictureSide <= paneSide) return 0.5;
  const margin = paneSide / pictureSide / 2;
  return clamp(middle, margin, 1 - margin);
}

// Where a picture lies in its pane, in CSS pixels.
export class Placement {
  // `across` and `down` are the size of one of the picture's pixels.
  constructor(left, top, across, down) {
    Object.assign(this, { left, top, across, down });
  }

  toPane({ x, y }) {
    return { x: this.left + x * this.across, y: this.top + y * this.down };
  }

  toPicture({ x, y }) {
    return { x: (x - this.left) / this.across, y: (y - this.top) / this.down };
  }
}

export class Zoom {
  placement = new Placement(0, 0, 1, 1);
  pane = { width: 1, height: 1 };
  #size = { width: 1, height: 1, pixelAspect: 1 };
  // The picture's height in screen pixels for each of its own, or null to fit, and the part of it in the middle.
  #view = recall("zoom") ?? { scale: null, x: 0.5, y: 0.5 };

  constructor(onChange) {
    this.onChange = onChange;
    new ResizeObserver(onChange).observe(byId("room"));
  }

  get isFitted() {
    return this.#view.scale === null;
  }

  get isActualSize() {
    return this.#view.scale === 1;
  }

  get factor() {
    return this.#view.scale ?? this.placement.down * devicePixelRatio;
  }

  get roundFactor() {
    return Number(this.factor.toFixed(2));
  }

  layOut(frame, canvases) {
    this.#size = frame;
    byId("screen").classList.toggle("zoomed", !this.isFitted);
    byId("screen").classList.toggle("magnified", this.#view.scale >= 1);
    const pane = byId("picture").getBoundingClientRect();
    const [width, height] = this.isFitted ? [pane.width, pane.height] : this.#extent(this.#view.scale);
    this.#view.x = heldInPane(this.#view.x, pane.width, width);
    this.#view.y = heldInPane(this.#view.y, pane.height, height);
    const left = pane.width / 2 - this.#view.x * width;
    const top = pane.height / 2 - this.#view.y * height;
    for (const canvas of canvases) {
      Object.assign(canvas.style, { left: `${left}px`, top: `${top}px`, width: `${width}px`, height: `${height}px` });
    }
    this.pane = pane;
    this.placement = new Placement(left, top, width / frame.width, height / frame.height);
  }

  // The point `around`, in the pane, stays where it is. Zooming out stops where the picture fits.
  by(factor, around = { x: this.pane.width / 2, y: this.pane.height / 2 }) {
    const room = byId("room").getBoundingClientRect();
    const panes = byId("other-picture").hidden ? 1 : 2;
    const [fullWidth, fullHeight] = this.#extent(1);
    const fitted = Math.min(room.width / panes / fullWidth, (room.height - byId("tags").offsetHeight) / fullHeight);
    const before = this.#view.scale ?? fitted;
    const after = clamp(before * factor, Math.min(LEAST, before, fitted), Math.max(MOST, before));
    this.#view.x += ((around.x - this.pane.width / 2) / fullWidth) * (1 / before - 1 / after);
    this.#view.y += ((around.y - this.pane.height / 2) / fullHeight) * (1 / before - 1 / after);
    const isBackToFit = factor < 1 && before >= fitted && after <= fitted * 1.001;
    this.to(isBackToFit ? null : after);
  }

  to(scale) {
    this.#view.scale = scale;
    this.onChange();
    remember("zoom", this.#view);
  }

  pan(across, down) {
    if (this.isFitted) return;
    const [width, height] = this.#extent(this.#view.scale);
    this.#view.x += across / width;
    this.#view.y += down / height;
    this.to(this.#view.scale);
  }

  #extent(scale) {
    const { width, height, pixelAspect } = this.#size;
    return [(width * pixelAspect * scale) / devicePixelRatio, (height * scale) / devicePixelRatio];
  }
}
