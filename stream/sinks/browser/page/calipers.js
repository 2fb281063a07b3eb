// Distances between two points of the picture. A point is in the picture's pixels, from its top left corner.

import { apart } from "./gestures.js";
import { clamp } from "./page.js";

const MOST = 4; // a further one replaces the oldest
const GRIP_PX = 20; // how near an end a drag must start to move it
const COLOUR = "#ffee58";
const ARM_PX = 6;
const FONT_PX = 14;

// A frame's panels are its DICOM regions, and last the rest of it. A point belongs to the first that holds it.
function panelAt({ panels }, { x, y }) {
  return panels.find(
    ({ box: [left, top, width, height] }) => x >= left && x < left + width && y >= top && y < top + height,
  );
}

// Why there is no distance between these points, or nothing if there is one.
function refusal(frame, ...points) {
  const panels = points.map((point) => panelAt(frame, point));
  if (panels.includes(undefined)) return "That point is outside the picture.";
  if (panels.some((panel) => panel.is_strip)) return "A strip has time on one axis, so it has no distances.";
  if (panels.some((panel) => panel !== panels[0])) return "Those points are in different regions of the screen.";
  return "";
}

// Without a pixel size, the unit is a pixel's height.
function distance(frame, [from, to]) {
  const millimetres = panelAt(frame, from).pixel_mm;
  const [across, down] = millimetres ?? [frame.pixelAspect, 1];
  const length = Math.hypot((to.x - from.x) * across, (to.y - from.y) * down);
  return `${length.toFixed(millimetres && length < 10 ? 2 : 1)} ${millimetres ? "mm" : "px"}`;
}

export class Calipers {
  note = ""; // why the last point was not taken
  #frame = null;
  #pairs = [];
  #first = null; // of a pair that is being placed
  #pointer = null; // where the mouse is meanwhile

  constructor(onChange) {
    this.onChange = onChange;
  }

  get isEmpty() {
    return !this.#pairs.length && !this.#first;
  }

  get isHalfPlaced() {
    return this.#first !== null;
  }

  get distances() {
    return this.#pairs.map((pair) => distance(this.#frame, pair));
  }

  // They stay from frame to frame, and are always read by the pixel size of the one that is shown.
  follow(frame) {
    const isSameSize = frame.width === this.#frame?.width && frame.height === this.#frame.height;
    this.#frame = frame;
    this.#pairs = this.#pairs.filter((pair) => isSameSize && !refusal(frame, ...pair));
    if (this.#first && (!isSameSize || refusal(frame, this.#first))) this.#first = this.#pointer = null;
  }

  clear() {
    this.#pairs = [];
    this.#first = this.#pointer = null;
    this.note = "";
    this.onChange();
  }

  place(point) {
    const points = this.#first ? [this.#first, point] : [point];
    this.note = refusal(this.#frame, ...points);
    if (!this.note) {
      if (this.#first) this.#pairs = [...this.#pairs, points].slice(-MOST);
      this.#first = this.#first ? null : point;
      this.#pointer = null;
    }
    this.onChange();
  }

  hover(point) {
    if (!this.#first) return;
    this.#pointer = refusal(this.#frame, this.#first, point) ? null : point;
    this.onChange();
  }

  // If an end is near that place in the pane: the function that moves it to another.
  grab(at, placement) {
    const ends = this.#pairs.flatMap((pair) =>
      pair.map((point, end) => ({ pair, end, px: apart(placement.toPane(point), at) })),
    );
    const [nearest] = ends.filter(({ px }) => px < GRIP_PX).sort((a, b) => a.px - b.px);
    if (!nearest) return null;
    const { pair, end } = nearest;
    const start = placement.toPane(pair[end]); // it keeps its distance from the finger, which would hide it
    return (now) => {
      const point = placement.toPicture({ x: start.x + now.x - at.x, y: start.y + now.y - at.y });
      this.note = refusal(this.#frame, point, pair[1 - end]);
      if (!this.note) pair[end] = point;
      this.onChange();
    };
  }

  // On a pane of that width and height. `withUnfinished` adds the pair that is being placed.
  draw(context, placement, { width, height }, withUnfinished) {
    Object.assign(context, {
      font: `600 ${FONT_PX}px system-ui, sans-serif`,
      textAlign: "center",
      textBaseline: "middle",
      lineJoin: "round",
    });
    const unfinished = withUnfinished && this.#first ? [[this.#first, this.#pointer ?? this.#first]] : [];
    for (const pair of [...this.#pairs, ...unfinished]) {
      const [from, to] = pair.map((point) => placement.toPane(point));
      outlined(context, new Path2D(`M${from.x} ${from.y}L${to.x} ${to.y}`), [2, 5]);
      for (const { x, y } of [from, to]) {
        outlined(context, new Path2D(`M${x - ARM_PX} ${y}h${2 * ARM_PX}M${x} ${y - ARM_PX}v${2 * ARM_PX}`), []);
      }
      if (pair[0] !== pair[1]) label(context, distance(this.#frame, pair), from, to, width, height);
    }
  }
}

// With a dark edge, so that it shows on any grey.
function outlined(context, path, dashes) {
  context.setLineDash(dashes);
  for (const [strokeStyle, lineWidth] of [
    ["#000", 3],
    [COLOUR, 1.5],
  ]) {
    Object.assign(context, { strokeStyle, lineWidth });
    context.stroke(path);
  }
}

// Beyond an end that is in the pane, so that it does not cover what is measured.
function label(context, text, from, to, width, height) {
  const isInPane = ({ x, y }) => x >= 0 && x <= width && y >= 0 && y <= height;
  const middle = { x: (from.x + to.x) / 2, y: (from.y + to.y) / 2 };
  const anchor = [to, from, middle].find(isInPane);
  if (!anchor) return;
  const halfWidth = context.measureText(text).width / 2 + 2;
  const gap = ARM_PX + FONT_PX * 0.8;
  const y = anchor.y + (anchor.y >= middle.y ? gap : -gap);
  const place = [
    clamp(anchor.x, halfWidth, width - halfWidth),
    y < FONT_PX / 2 || y > height - FONT_PX / 2 ? 2 * anchor.y - y : y,
  ];
  Object.assign(context, { strokeStyle: "#000", lineWidth: 3, fillStyle: COLOUR });
  context.strokeText(text, ...place);
  context.fillText(text, ...place);
}
