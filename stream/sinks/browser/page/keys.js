// The keyboard. Most keys press a control, so that they do nothing when it is disabled.

import { byId, clamp } from "./page.js";

const ZOOM_STEP = 1.25;
const PAN_PX = 60;
const SPLIT_STEP = 0.02; // of the pane's width
const STRENGTH_STEP_PERCENT = 5;

function nudge(control, change) {
  if (control.disabled) return;
  const before = control.value;
  change(control);
  if (control.value !== before) control.dispatchEvent(new Event(control.type === "range" ? "input" : "change"));
}

function chooseNext(select) {
  select.selectedIndex = (select.selectedIndex + 1) % select.length;
}

function moveThroughFiles(by) {
  nudge(byId("files"), (list) => (list.selectedIndex = clamp(list.selectedIndex + by, 0, list.length - 1)));
}

function toggleFullscreen() {
  if (document.fullscreenElement) document.exitFullscreen();
  else document.documentElement.requestFullscreen();
}

// Keys that belong to the browser, or to an open dialog. A list that has only kept the focus gets none of ours.
function isMeantForOthers(event) {
  return event.ctrlKey || event.metaKey || event.altKey || Boolean(document.querySelector("dialog[open]"));
}

export function listenToKeys(screen, reviewer, pauseButton) {
  function sideways(way) {
    if (screen.drawnView === "split") screen.nudgeSplit(SPLIT_STEP * way);
    else reviewer.step(way);
  }
  const shortcuts = {
    arrowleft: () => sideways(-1),
    arrowright: () => sideways(1),
    ",": () => reviewer.step(-1),
    ".": () => reviewer.step(1),
    arrowup: () => nudge(byId("strength"), (slider) => slider.stepUp(STRENGTH_STEP_PERCENT)),
    arrowdown: () => nudge(byId("strength"), (slider) => slider.stepDown(STRENGTH_STEP_PERCENT)),
    e: () => nudge(byId("engine"), chooseNext),
    pageup: () => moveThroughFiles(-1),
    pagedown: () => moveThroughFiles(1),
    escape: () => byId("clear").click(),
    " ": () => pauseButton.click(),
    "+": () => screen.zoom.by(ZOOM_STEP),
    "=": () => screen.zoom.by(ZOOM_STEP),
    "-": () => screen.zoom.by(1 / ZOOM_STEP),
    0: () => byId("fit").click(),
    z: () => byId("actual-size").click(),
    s: () => screen.snapshot(),
    f: toggleFullscreen,
    "?": () => byId("shortcuts").showModal(),
  };
  for (const [index, button] of [...byId("views").children].entries()) shortcuts[index + 1] = () => button.click();
  const pans = { arrowleft: [-PAN_PX, 0], arrowright: [PAN_PX, 0], arrowup: [0, -PAN_PX], arrowdown: [0, PAN_PX] };
  byId("help").onclick = shortcuts["?"];
  addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    const action = event.shiftKey && pans[key] ? () => screen.zoom.pan(...pans[key]) : shortcuts[key];
    if (!action || isMeantForOthers(event)) return;
    event.preventDefault();
    action();
  });
}
