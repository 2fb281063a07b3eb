// Drives the page for a live feed.

import { Feed } from "./feed.js";
import { listenToKeys } from "./keys.js";
import { Meters } from "./meters.js";
import { byId, showBanners, write } from "./page.js";
import { Screen } from "./screen.js";
import { Settings } from "./settings.js";
import { Timeline } from "./timeline.js";
import { Warnings } from "./warnings.js";

const BANNERS_EVERY_MS = 50;
const METERS_EVERY_MS = 250;

const meters = new Meters();
const warnings = new Warnings(matchMedia("(pointer: coarse)").matches ? "tap Resume" : "Space resumes");
const screen = new Screen(refresh);
const settings = new Settings((change) => feed.choose(change));
const timeline = new Timeline(lookBack);
const feed = new Feed({ onOpen: startAfresh, onReady: askForNext, onFrame: receive });
let history = []; // as far back as the display keeps the originals
let isFrozen = false;

function startAfresh() {
  for (const frame of history) frame.isForgotten = true;
  meters.interrupt();
}

function askForNext(paintMs) {
  if (!isFrozen) feed.next(screen.view !== "filtered", paintMs);
}

function receive(frame) {
  const known = frame.why !== "next" && history.findLast(({ number }) => number === frame.number);
  if (known) {
    Object.assign(known, { original: frame.original, tissueBits: frame.tissueBits });
    screen.draw();
    return refresh();
  }
  if (isFrozen) return;
  const isStillKept = ({ number, isForgotten }) => !isForgotten && number >= frame.keptFrom && number < frame.number;
  history = history.filter(isStillKept);
  if (frame.why === "again") return;
  history.push(frame);
  warnings.arrived(frame, performance.now());
  screen.show(frame);
  followWorker(frame.filterStatus);
  refresh();
  // A task queued from the animation callback runs once the browser has painted.
  requestAnimationFrame(() => setTimeout(() => {
    const now = performance.now();
    meters.add(frame, now);
    askForNext(Math.max(0, now - frame.capturedAt));
  }));
}

function followWorker(status) {
  if (!status) return;
  const engine = status.engines.includes(status.choice?.engine) ? status.choice.engine : status.chosen;
  settings.show({ engines: status.engines, engine, strength: status.strength, running: status.chosen });
}

function refresh() {
  const { frame, drawnView: view } = screen;
  const isOpen = feed.state === "open";
  const needsOriginal = frame && !frame.original && (isFrozen || screen.view !== "filtered");
  if (needsOriginal && isOpen && !frame.originalAsked) {
    frame.originalAsked = true;
    feed.again(frame.number);
  }
  const up = warnings.at(performance.now(), { frame, frozen: isFrozen, view, connection: feed.state });
  showBanners(up);
  byId("screen").classList.toggle("stale", "no-signal" in up && !isFrozen);
  screen.offerViews(Boolean(frame?.original) || (isOpen && !frame?.isForgotten));
  settings.enable(!isFrozen && isOpen && Boolean(frame?.filterStatus));
}

function lookBack(index) {
  screen.show(history[index]);
  timeline.show(index, history.length);
  const seconds = (history[index].capturedAt - history.at(-1).capturedAt) / 1000;
  timeline.label(`${seconds.toFixed(2)} s`);
  refresh();
}

byId("freeze").onclick = () => {
  if (!screen.frame) return;
  isFrozen = !isFrozen;
  byId("freeze").setAttribute("aria-pressed", isFrozen);
  write(byId("freeze"), isFrozen ? "Resume" : "Freeze");
  lookBack(history.length - 1);
  if (!isFrozen) timeline.show(0, 0);
  meters.interrupt();
  askForNext();
};
listenToKeys(screen, timeline, byId("freeze"));
document.onvisibilitychange = () => {
  meters.interrupt();
  refresh();
};
setInterval(refresh, BANNERS_EVERY_MS);
setInterval(() => meters.show(performance.now()), METERS_EVERY_MS);
