// The picture with its labels, in the chosen view.

import { byId, clamp, percent, recall, remember, write } from "./page.js";
import { Picture, RESIDUAL_GAIN } from "./picture.js";
import { saveSnapshot } from "./snapshot.js";
import { Zoom } from "./zoom.js";

const LEFT_TAGS = {
  original: "Original",
  split: "Original",
  mask: "Green is filtered",
  residual: `What was removed, ×${RESIDUAL_GAIN}`,
};

const SPLIT_MARGIN = 0.05; // each side keeps this much of the pane, or the other could pass for the whole
const NEARLY_ALL_FRAMES = 0.9;

export function describe({ applied, filterStatus: status }) {
  const what = applied === "none" ? "Unfiltered" : `Filtered · ${applied} · ${percent(status.strength)}`;
  if (status && status.engine !== status.chosen) return `${what} · ${status.chosen} is over budget`;
  if (applied === "none" || status.share_shown > NEARLY_ALL_FRAMES) return what;
  const shownFps = Math.round(status.source_fps * status.share_shown);
  return `${what} · ${shownFps} of ${Math.round(status.source_fps)} fps, to stay filtered`;
}

export class Screen {
  frame = null;
  other = null; // the same frame by a second engine
  view = recall("view") ?? "filtered";
  drawnView = "filtered"; // it differs while the original is on its way, or cannot be had
  #split = recall("split") ?? 0.5;
  #edge = 0.5; // where that falls on the picture
  #pictures = [new Picture(byId("canvas")), new Picture(byId("other"))];
  #buttons = [...byId("views").children];

  constructor(onView) {
    this.onView = onView;
    const split = {
      place: () => (this.drawnView === "split" ? this.#split : null),
      move: (share) => this.#moveSplit(share),
    };
    this.zoom = new Zoom(() => this.draw(), split);
    for (const button of this.#buttons) button.onclick = () => this.setView(button.dataset.view);
    byId("actual-size").onclick = () => this.zoom.to(this.zoom.isActualSize ? null : 1);
    byId("snapshot").onclick = () => this.snapshot();
  }

  show(frame, other = null) {
    this.frame = frame;
    this.other = other;
    this.draw();
  }

  setView(view) {
    this.view = view;
    remember("view", view);
    this.draw();
    this.onView();
  }

  // Without the original, no other view can be drawn.
  offerViews(hasOriginal) {
    for (const button of this.#buttons) button.disabled = !hasOriginal && button.dataset.view !== "filtered";
  }

  nudgeSplit(by) {
    this.#moveSplit(this.#split + by);
  }

  draw() {
    const { frame, other } = this;
    byId("screen").hidden = !frame;
    if (!frame) return;
    const view = frame.original ? this.view : "filtered";
    this.drawnView = view;
    const panes = other ? 2 : 1;
    byId("screen").dataset.view = view;
    byId("screen").style.setProperty("--aspect", (panes * frame.pixelAspect * frame.width) / frame.height);
    byId("screen").style.setProperty("--split", this.#split);
    byId("other-picture").hidden = !other;
    const onPicture = this.zoom.layOut(frame);
    this.#edge = onPicture(this.#split);
    this.#pictures[0].draw(frame, view, this.#edge);
    if (other) this.#pictures[1].draw(other, view === "split" || view === "original" ? "filtered" : view, 0);
    for (const button of this.#buttons) button.setAttribute("aria-pressed", button.dataset.view === view);
    byId("actual-size").setAttribute("aria-pressed", this.zoom.isActualSize);
    this.#writeLabels();
  }

  #writeLabels() {
    const { width, height, applied, filterStatus: status } = this.frame;
    this.#tags().forEach((text, index) => write(byId("tags").children[index], text));
    byId("right-tag").classList.toggle("stepped-down", status?.engine !== status?.chosen);
    const runtime = applied === "none" ? "" : ` · ${status.runtime}`;
    write(byId("format"), `${width}×${height}${runtime}`);
    byId("gpu-failure").hidden = !status?.gpu_failure;
    write(byId("gpu-failure"), `On the CPU, as ${status?.gpu_failure}`);
  }

  snapshot() {
    if (!this.frame) return;
    const canvases = this.#pictures.slice(0, this.other ? 2 : 1).map(({ canvas }) => canvas);
    saveSnapshot(canvases, this.frame, this.drawnView, this.#edge, this.#tags());
  }

  #tags() {
    const own = [LEFT_TAGS[this.drawnView] ?? "", this.drawnView === "original" ? "" : describe(this.frame)];
    return this.other ? [own.filter(Boolean).join(" | "), describe(this.other)] : own;
  }

  #moveSplit(share) {
    this.#split = clamp(share, SPLIT_MARGIN, 1 - SPLIT_MARGIN);
    remember("split", this.#split);
    this.draw();
  }
}
