// The picture with its labels and calipers, in the chosen view.

import { Calipers } from "./calipers.js";
import { listenToGestures } from "./gestures.js";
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
const GRIP_PX = 24; // how near the divider a drag must start to move it, while the picture is zoomed
const NEARLY_ALL_FRAMES = 0.9;
const TAP = matchMedia("(pointer: coarse)").matches ? "Tap" : "Click";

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
  scan = null; // that the frame is of, or null if it is live
  view = recall("view") ?? "filtered";
  drawnView = "filtered"; // it differs while the original is on its way, or cannot be had
  edge = 0.5; // where the split falls on the picture, as a share of its width
  zoom = new Zoom(() => this.draw());
  calipers = new Calipers(() => this.#drawCalipers());
  #split = recall("split") ?? 0.5; // as a share of the pane's width
  #pictures = [new Picture(byId("canvas")), new Picture(byId("other"))];
  #overlays = [...document.querySelectorAll(".calipers")];
  #buttons = [...byId("views").children];

  constructor(onView) {
    this.onView = onView;
    for (const pane of byId("panes").children) {
      listenToGestures(pane, {
        tap: (at) => this.calipers.place(this.zoom.placement.toPicture(at)),
        hover: (at) => this.calipers.hover(this.zoom.placement.toPicture(at)),
        grab: (at) => this.calipers.grab(at, this.zoom.placement) ?? this.#grabSplitOrPicture(at, pane),
        zoom: (factor, around) => this.zoom.by(factor, around),
      });
    }
    for (const button of this.#buttons) button.onclick = () => this.setView(button.dataset.view);
    byId("fit").onclick = () => this.zoom.to(null);
    byId("actual-size").onclick = () => this.zoom.to(this.zoom.isActualSize ? null : 1);
    byId("clear").onclick = () => this.calipers.clear();
    byId("snapshot").onclick = () => this.snapshot();
    // Labels that are too long for one line take the room of a second from the picture.
    new ResizeObserver(() => requestAnimationFrame(() => this.#makeRoomForTags())).observe(byId("tags"));
  }

  get canvases() {
    return this.#pictures.slice(0, this.other ? 2 : 1).map(({ canvas }) => canvas);
  }

  // The original is the same for both engines, so only the first pane shows it.
  get #otherView() {
    return ["split", "original"].includes(this.drawnView) ? "filtered" : this.drawnView;
  }

  // For the left and the right.
  get tags() {
    const tagsOf = (frame, view) => [LEFT_TAGS[view] ?? "", view === "original" ? "" : describe(frame)];
    const own = tagsOf(this.frame, this.drawnView);
    if (!this.other) return own;
    return [own, tagsOf(this.other, this.#otherView)].map((tags) => tags.filter(Boolean).join(" | "));
  }

  show(frame, other = null, scan = null) {
    this.frame = frame;
    this.other = other;
    this.scan = scan;
    if (frame) this.calipers.follow(frame);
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

  snapshot() {
    if (this.frame) saveSnapshot(this);
  }

  draw() {
    const { frame, other, zoom } = this;
    const view = !frame || frame.original ? this.view : "filtered";
    this.drawnView = view;
    for (const button of this.#buttons) button.setAttribute("aria-pressed", button.dataset.view === view);
    byId("screen").hidden = !frame;
    byId("snapshot").disabled = !frame;
    if (frame) {
      byId("screen").dataset.view = view;
      byId("screen").style.setProperty(
        "--aspect",
        (this.canvases.length * frame.pixelAspect * frame.width) / frame.height,
      );
      byId("screen").style.setProperty("--split", this.#split);
      byId("other-picture").hidden = !other;
      zoom.layOut(frame, this.canvases);
      this.edge = zoom.placement.toPicture({ x: this.#split * zoom.pane.width, y: 0 }).x / frame.width;
      this.#pictures[0].draw(frame, view, this.edge);
      if (other) this.#pictures[1].draw(other, this.#otherView, 0);
    }
    this.#drawCalipers();
    this.#writeLabels();
  }

  #makeRoomForTags() {
    if (!this.frame) return;
    byId("screen").style.setProperty("--tags-height", `${byId("tags").offsetHeight}px`);
    this.draw();
  }

  #drawCalipers() {
    const { calipers, zoom } = this;
    for (const canvas of this.#overlays) {
      canvas.hidden = calipers.isEmpty;
      if (calipers.isEmpty) continue;
      Object.assign(canvas, { width: zoom.pane.width * devicePixelRatio, height: zoom.pane.height * devicePixelRatio });
      const context = canvas.getContext("2d");
      context.scale(canvas.width / zoom.pane.width, canvas.height / zoom.pane.height);
      calipers.draw(context, zoom.placement, zoom.pane, true);
    }
    const distances = this.frame ? calipers.distances : [];
    write(byId("distances"), this.frame ? calipers.note || this.#calipersText(distances) : "");
    byId("distances").classList.toggle("refused", Boolean(calipers.note));
    byId("distances").classList.toggle("measured", distances.length > 0);
    byId("clear").disabled = calipers.isEmpty && !calipers.note;
  }

  #calipersText(distances) {
    if (this.calipers.isHalfPlaced) return [...distances, `${TAP} the second point`].join(" · ");
    if (!distances.length) return `${TAP} two points to measure`;
    const hasPixels = distances.some((each) => each.endsWith("px"));
    return distances.join(" · ") + (hasPixels ? " (the pixel size is not known)" : "");
  }

  #writeLabels() {
    const { frame, zoom } = this;
    byId("fit").setAttribute("aria-pressed", zoom.isFitted);
    byId("actual-size").setAttribute("aria-pressed", zoom.isActualSize);
    write(byId("zoom"), frame ? `${zoom.roundFactor}×` : "");
    const scannerTime = frame?.scannerTimeS?.toFixed(3);
    byId("scanner-time").hidden = !scannerTime;
    write(byId("scanner-time"), scannerTime ? `Scanner time ${scannerTime} s` : "");
    if (!frame) return write(byId("format"), "");
    const { width, height, applied, filterStatus: status } = frame;
    this.tags.forEach((text, index) => write(byId("tags").children[index], text));
    byId("right-tag").classList.toggle("stepped-down", status?.engine !== status?.chosen);
    const runtime = applied === "none" ? "" : ` · ${status.runtime}`;
    write(byId("format"), `${width}×${height}${runtime}`);
    byId("gpu-failure").hidden = !status?.gpu_failure;
    write(byId("gpu-failure"), `On the CPU, as ${status?.gpu_failure}`);
  }

  #grabSplitOrPicture(at, pane) {
    const { width } = this.zoom.pane;
    const isNear = this.zoom.isFitted || Math.abs(at.x - this.#split * width) < GRIP_PX;
    if (this.drawnView === "split" && pane === byId("picture") && isNear)
      return (now) => this.#moveSplit(now.x / width);
    return (now, before) => this.zoom.pan(before.x - now.x, before.y - now.y);
  }

  #moveSplit(share) {
    this.#split = clamp(share, SPLIT_MARGIN, 1 - SPLIT_MARGIN);
    remember("split", this.#split);
    this.draw();
  }
}
