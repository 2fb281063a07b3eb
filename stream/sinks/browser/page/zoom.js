// Zoom and pan, by wheel, keys, dragging and pinching. All panes show the same part of the picture.

import { byId, clamp, recall, remember } from "./page.js";

const MOST = 16; // screen pixels for one of the picture's
const GRIP_PX = 24; // how near the divider a drag must start to move it, while the picture is zoomed
const WHEEL_RATE_PER_LINE = 0.05;
const WHEEL_RATE_PER_PX = 0.002;

// The share of the picture that is in the pane's middle. A picture that fits is centred, and one that does not
// leaves no gap at either end.
function heldInPane(middle, paneSide, pictureSide) {
  if (pictureSide <= paneSide) return 0.5;
  const margin = paneSide / pictureSide / 2;
  return clamp(middle, margin, 1 - margin);
}

export class Zoom {
  #pointers = new Map();
  #movesSplit = false;
  #size = { width: 1, height: 1, pixelAspect: 1 };
  // The picture's height in screen pixels for each of its own, or null to fit, and the part of it in the middle.
  #view = recall("zoom") ?? { scale: null, x: 0.5, y: 0.5 };

  // `split` has the divider's `place`, as a share of the pane or null, and a way to `move` it.
  constructor(onChange, split) {
    this.onChange = onChange;
    this.split = split;
    for (const pane of byId("panes").children) {
      pane.onwheel = (event) => {
        event.preventDefault();
        const rate = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? WHEEL_RATE_PER_PX : WHEEL_RATE_PER_LINE;
        this.by(Math.exp(-event.deltaY * rate), this.#offset(event));
      };
      pane.onpointerdown = (event) => this.#press(event);
      pane.onpointermove = (event) => this.#drag(event);
      pane.onpointerup = pane.onpointercancel = (event) => this.#pointers.delete(event.pointerId);
    }
    new ResizeObserver(onChange).observe(byId("room"));
  }

  get isActualSize() {
    return this.#view.scale === 1;
  }

  // Places the canvases. Returns where a share of the pane lies on the picture.
  layOut(frame) {
    this.#size = frame;
    byId("screen").classList.toggle("zoomed", this.#view.scale !== null);
    byId("screen").classList.toggle("magnified", this.#view.scale >= 1);
    const pane = byId("picture").getBoundingClientRect();
    const [width, height] = this.#view.scale === null ? [pane.width, pane.height] : this.#extent(this.#view.scale);
    this.#view.x = heldInPane(this.#view.x, pane.width, width);
    this.#view.y = heldInPane(this.#view.y, pane.height, height);
    const left = pane.width / 2 - this.#view.x * width;
    const top = pane.height / 2 - this.#view.y * height;
    for (const canvas of byId("panes").querySelectorAll("canvas")) {
      Object.assign(canvas.style, { left: `${left}px`, top: `${top}px`, width: `${width}px`, height: `${height}px` });
    }
    return (share) => (share * pane.width - left) / width;
  }

  // `around` stays where it is. It is measured from the pane's middle.
  by(factor, around = { x: 0, y: 0 }) {
    const room = byId("room").getBoundingClientRect();
    const panes = byId("other-picture").hidden ? 1 : 2;
    const [fullWidth, fullHeight] = this.#extent(1);
    const fitted = Math.min(room.width / panes / fullWidth, (room.height - byId("tags").offsetHeight) / fullHeight);
    const before = this.#view.scale ?? fitted;
    const after = Math.min(MOST, before * factor);
    this.#view.x += (around.x / fullWidth) * (1 / before - 1 / after);
    this.#view.y += (around.y / fullHeight) * (1 / before - 1 / after);
    const isBackToFit = factor < 1 && after <= fitted * 1.001;
    this.to(isBackToFit ? null : after);
  }

  to(scale) {
    this.#view.scale = scale;
    this.onChange();
    remember("zoom", this.#view);
  }

  pan(across, down) {
    if (this.#view.scale === null) return;
    const [width, height] = this.#extent(this.#view.scale);
    this.#view.x += across / width;
    this.#view.y += down / height;
    this.to(this.#view.scale);
  }

  #extent(scale) {
    const { width, height, pixelAspect } = this.#size;
    return [(width * pixelAspect * scale) / devicePixelRatio, (height * scale) / devicePixelRatio];
  }

  #offset({ currentTarget, clientX, clientY }) {
    const { left, top, width, height } = currentTarget.getBoundingClientRect();
    return { x: clientX - left - width / 2, y: clientY - top - height / 2, width };
  }

  #press(event) {
    const at = this.#offset(event);
    event.currentTarget.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, at);
    const place = this.split.place();
    const isNear = this.#view.scale === null || Math.abs(at.x - (place - 0.5) * at.width) < GRIP_PX;
    this.#movesSplit = place !== null && isNear && this.#pointers.size === 1;
  }

  #drag(event) {
    const before = this.#pointers.get(event.pointerId);
    if (!before) return;
    const now = this.#offset(event);
    this.#pointers.set(event.pointerId, now);
    const other = [...this.#pointers.values()].find((each) => each !== now);
    if (this.#movesSplit) return this.split.move(now.x / now.width + 0.5);
    if (!other) return this.pan(before.x - now.x, before.y - now.y);
    const apart = ({ x, y }) => Math.max(1, Math.hypot(x - other.x, y - other.y));
    this.by(apart(now) / apart(before), other);
  }
}
