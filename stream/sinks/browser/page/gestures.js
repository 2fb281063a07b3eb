// Turns the mouse and fingers on a pane into taps, drags and zooms. Places are in CSS pixels from the pane's corner.

const TAP_PX = { mouse: 4, touch: 10, pen: 6 }; // a press that strays further is a drag
const WHEEL_RATE_PER_LINE = 0.05;
const WHEEL_RATE_PER_PX = 0.002;

export const apart = (one, other) => Math.hypot(one.x - other.x, one.y - other.y);

// `grab` is given the place of a press, and returns the function that its drag calls with each move.
export function listenToGestures(pane, { tap, hover, grab, zoom }) {
  const pointers = new Map();
  let press = null; // of the only finger that has been down

  function placeOf({ clientX, clientY }) {
    const { left, top } = pane.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  }

  pane.onwheel = (event) => {
    event.preventDefault();
    const rate = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? WHEEL_RATE_PER_PX : WHEEL_RATE_PER_LINE;
    zoom(Math.exp(-event.deltaY * rate), placeOf(event));
  };
  pane.onpointerdown = (event) => {
    if (event.button !== 0) return;
    const at = placeOf(event);
    pane.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, at);
    press = pointers.size === 1 ? { at, drag: null } : null;
  };
  pane.onpointermove = (event) => {
    const before = pointers.get(event.pointerId);
    const now = placeOf(event);
    if (!before) return hover(now);
    if (press && !press.drag && apart(now, press.at) < (TAP_PX[event.pointerType] ?? TAP_PX.mouse)) return;
    pointers.set(event.pointerId, now);
    const other = [...pointers.values()].find((each) => each !== now);
    if (other) return zoom(Math.max(1, apart(now, other)) / Math.max(1, apart(before, other)), other);
    press ??= { at: before, drag: null }; // the finger that is left of a pinch
    press.drag ??= grab(press.at);
    press.drag(now, before);
  };
  pane.onpointerup = pane.onpointercancel = (event) => {
    if (!pointers.delete(event.pointerId)) return;
    if (event.type === "pointerup" && press && !press.drag) tap(press.at);
    press = null;
  };
}
