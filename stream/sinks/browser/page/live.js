// Drives the page for a live feed. While it is frozen, a reviewer has the picture and the controls.

import { displaysClip, HeldFrames } from "./clips.js";
import { Feed } from "./feed.js";
import { listenToKeys } from "./keys.js";
import { Meters } from "./meters.js";
import { byId, showBanners, write } from "./page.js";
import { Reviewer } from "./reviewer.js";
import { Screen } from "./screen.js";
import { Settings } from "./settings.js";
import { PULSE_EVERY_MS, Warnings } from "./warnings.js";

const BANNERS_EVERY_MS = 50;
const METERS_EVERY_MS = 250;

const meters = new Meters();
const warnings = new Warnings(matchMedia("(pointer: coarse)").matches ? "tap Resume" : "Space resumes");
const held = new HeldFrames();
const screen = new Screen(refresh);
const settings = new Settings((change) => (frozen ? reviewer.retune(change) : feed.choose(change)));
const reviewer = new Reviewer(screen, settings, refresh);
const feed = new Feed({ onReady: askForNext, onFrame: receive, onPulse: hearPulse, onLoss: loseDisplay });
let latest = null; // of the frames that were shown live
let status = null; // the worker's latest, which outlasts its absence
let frozen = null; // or else what is known of the feed that goes on: its newest capture, and its failures

function askForNext(paintMs) {
  if (!frozen) feed.next(screen.view !== "filtered", paintMs);
}

function receive(frame) {
  const isRepeat = frame.serial === latest?.serial && frame.connection === latest.connection;
  if (isRepeat && frame.why !== "next") {
    Object.assign(latest, { original: frame.original, tissueBits: frame.tissueBits });
    screen.draw();
    return refresh();
  }
  if (frozen || frame.why === "again") return;
  latest = frame;
  if (!isRepeat) held.add(frame);
  warnings.arrived(frame, performance.now());
  showLatest();
  // A task queued from the animation callback runs once the browser has painted.
  requestAnimationFrame(() =>
    setTimeout(() => {
      const now = performance.now();
      meters.add(frame, now);
      askForNext(Math.max(0, now - frame.capturedAt));
    }),
  );
}

function showLatest() {
  screen.show(latest);
  status = latest.filterStatus ?? status;
  if (status) {
    const engine = status.engines.includes(status.choice?.engine) ? status.choice.engine : status.chosen;
    settings.show({ engines: status.engines, engine, strength: status.strength, running: status.chosen });
  }
  refresh();
}

function hearPulse(news) {
  if (frozen) frozen = news;
}

function loseDisplay() {
  meters.interrupt();
  if (!frozen || !reviewer.scan?.query) return;
  const clip = held.clip();
  reviewer.replace(clip, { index: clip.indexNear((screen.frame ?? latest).capturedAt), beside: "", isAsShown: true });
}

function refresh() {
  const { other, drawnView: view } = screen;
  const frame = screen.frame ?? latest;
  const canAskAgain = Boolean(frame) && !frozen && feed.knows(frame);
  if (canAskAgain && !frame.original && screen.view !== "filtered" && !frame.originalAsked) {
    frame.originalAsked = true;
    feed.again(frame);
  }
  const up = warnings.at(performance.now(), { frame, other, frozen, view, connection: feed.state });
  showBanners({ ...up, ...reviewer.banners });
  byId("screen").classList.toggle("stale", "no-signal" in up && !frozen);
  const isWaitingForClip = Boolean(frozen) && frame === latest && feed.knows(frame);
  screen.offerViews(Boolean(frame?.original) || canAskAgain || isWaitingForClip);
  if (!frozen) settings.enable(feed.state === "open" && Boolean(frame?.filterStatus));
}

function freeze() {
  const last = latest;
  frozen = { capturedAt: last.capturedAt, failures: last.failures };
  const opening = feed.freeze(last).then((answer) => (answer ? displaysClip(answer, last) : held.clip()));
  const made = { engine: last.filterStatus?.engine ?? "none", strength: status?.strength ?? 0 };
  const start = ({ count }) => ({ ...made, index: count - 1, beside: "", isAsShown: true });
  reviewer.open(opening, status?.engines ?? ["none"], start);
}

function resume() {
  frozen = null;
  feed.resume();
  reviewer.close();
  byId("beside").disabled = true;
  screen.calipers.clear();
  settings.release();
  showLatest(); // with its age on a banner, until the next comes
  askForNext();
}

byId("freeze").onclick = () => {
  if (!latest) return;
  if (frozen) resume();
  else freeze();
  byId("freeze").setAttribute("aria-pressed", Boolean(frozen));
  write(byId("freeze"), frozen ? "Resume" : "Freeze");
  meters.interrupt();
};
listenToKeys(screen, reviewer, byId("freeze"));
document.onvisibilitychange = () => {
  meters.interrupt();
  refresh();
};
setInterval(refresh, BANNERS_EVERY_MS);
setInterval(() => meters.show(performance.now()), METERS_EVERY_MS);
setInterval(() => frozen && feed.pulse(), PULSE_EVERY_MS);
