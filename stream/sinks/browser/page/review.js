// Drives the page for recordings. No frame is skipped: playing waits for each.

import { offerExport } from "./export.js";
import { unpack } from "./frames.js";
import { listenToKeys } from "./keys.js";
import { byId, recall, remember, showBanners, write } from "./page.js";
import { Screen } from "./screen.js";
import { fillList, Settings } from "./settings.js";
import { Timeline } from "./timeline.js";

const contents = await (await fetch("contents")).json();
const identity = JSON.stringify(contents);
const usual = { file: 0, frame: 0, engine: contents.engine, beside: "", strength: contents.strength };
const wanted = recall("review")?.identity === identity ? recall("review").wanted : usual;
const screen = new Screen(() => announce());
const settings = new Settings(want);
const timeline = new Timeline((frame) => want({ frame }, false));
let count = 0;
let isPlaying = false;
let request = 0; // the number of the latest, at which all earlier ones give up
let shownAt = 0;

async function ask(path, query) {
  const reply = await fetch(`${path}?${new URLSearchParams(query)}`).catch(() => {
    throw new Error("the connection is lost; is `unspeckle view` still running?");
  });
  if (!reply.ok) throw new Error(await reply.text());
  return reply;
}

async function fetchFrame(engine, own) {
  const { file, frame, strength } = wanted;
  while (own === request) {
    const reply = await ask("frame", { file, frame, strength, engine });
    if (reply.status !== 202) return unpack(await reply.arrayBuffer());
    const { done } = await reply.json();
    if (own === request) announce({ seeking: `${engine} is at frame ${done} of ${frame}` });
  }
  return null;
}

function announce(up = {}) {
  const { frame, drawnView } = screen;
  if (frame?.applied === "none") {
    const isOff = frame.filterStatus.runtime === "none" || !frame.filterStatus.strength;
    up.unfiltered = isOff ? "no despeckling" : "no tissue found";
  }
  if (frame && drawnView === "original") up.unfiltered = "original view";
  byId("screen").classList.toggle("seeking", "seeking" in up);
  showBanners(up);
}

function setPlaying(now) {
  isPlaying = now;
  write(byId("play"), isPlaying ? "Pause" : "Play");
}

async function want(change, goOnPlaying = isPlaying) {
  const own = ++request;
  Object.assign(wanted, change);
  remember("review", { identity, wanted });
  setPlaying(goOnPlaying);
  try {
    if ("file" in change) {
      screen.show(null);
      const { frames } = await (await ask("file", { file: wanted.file })).json();
      if (own !== request) return;
      count = frames;
    }
    timeline.show(wanted.frame, count);
    const frame = await fetchFrame(wanted.engine, own);
    const other = wanted.beside ? await fetchFrame(wanted.beside, own) : null;
    if (own === request && isPlaying) await untilDue(frame);
    if (own === request) present(frame, other);
  } catch (error) {
    if (own !== request) return;
    setPlaying(false);
    screen.show(null);
    announce({ trouble: error.message });
  }
}

function untilDue({ timeS }) {
  const gapS = screen.frame ? timeS - screen.frame.timeS : 0;
  const dueAt = Math.max(performance.now(), shownAt + 1000 * gapS);
  shownAt = dueAt;
  return new Promise((resolve) => setTimeout(resolve, dueAt - performance.now()));
}

function present(frame, other) {
  if (frame.number < wanted.frame) {
    count = frame.number + 1; // the file has fewer frames than it states
    wanted.frame = frame.number;
  }
  screen.show(frame, other);
  timeline.show(frame.number, count);
  timeline.label(`Frame ${frame.number} of ${count} · ${frame.timeS.toFixed(3)} s`);
  announce();
  if (isPlaying && frame.number + 1 < count) want({ frame: frame.number + 1 });
  else setPlaying(false);
}

fillList(byId("files"), contents.files, contents.files.map((_, index) => String(index)));
fillList(byId("beside"), ["nothing", ...contents.engines], ["", ...contents.engines]);
Object.assign(byId("files"), { value: wanted.file, hidden: contents.files.length === 1 });
byId("beside").value = wanted.beside;
byId("files").onchange = ({ target }) => want({ file: Number(target.value), frame: 0 }, false);
byId("beside").onchange = ({ target }) => want({ beside: target.value });
byId("play").onclick = () => {
  const shown = screen.frame?.number ?? 0;
  shownAt = performance.now();
  want({ frame: isPlaying ? shown : (shown + 1) % count }, !isPlaying);
};
settings.show({ ...wanted, engines: contents.engines });
offerExport(() => ({ ...wanted, count, name: contents.files[wanted.file] }), ask);
listenToKeys(screen, timeline, byId("play"));
want({ file: wanted.file });
