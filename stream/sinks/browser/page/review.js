// Drives the page for files.

import { listenToKeys } from "./keys.js";
import { stemOf } from "./names.js";
import { byId, recall, remember, showBanners, write } from "./page.js";
import { ask, askForFrame } from "./requests.js";
import { Reviewer } from "./reviewer.js";
import { Screen } from "./screen.js";
import { fillList, Settings } from "./settings.js";
import { unfilteredNote } from "./warnings.js";

const { run, ...contents } = await (await ask("contents", {})).json();
const identity = JSON.stringify(contents); // a reload keeps its place among the same files only
const usual = { file: 0, wanted: { engine: contents.engine, strength: contents.strength } };
const first = recall("review")?.identity === identity ? recall("review") : usual;
const screen = new Screen(refresh);
const settings = new Settings((change) => reviewer.retune(change));
const reviewer = new Reviewer(screen, settings, refresh);

async function scanOf(file) {
  const query = { run, file };
  const { count, suffix } = await (await ask("file", query)).json();
  return {
    count,
    suffix,
    query,
    name: contents.files[file],
    stem: stemOf(contents.files[file], contents.files),
    frame: ({ index, engine, strength }) => askForFrame("frame", { ...query, frame: index, engine, strength }),
    place({ index, timeS }) {
      return this.count === 1 ? "A still" : `Frame ${index + 1} of ${this.count} · ${timeS.toFixed(3)} s`;
    },
  };
}

function openFile(file, index) {
  byId("files").value = file;
  write(byId("name"), contents.files[file]);
  screen.show(null);
  screen.calipers.clear();
  reviewer.open(scanOf(file), contents.engines, () => ({ index }));
}

function refresh() {
  const { frame, other, drawnView: view } = screen;
  const unfiltered = frame && unfilteredNote({ frame, other, view });
  showBanners({ ...reviewer.banners, ...(unfiltered && { unfiltered }) });
  remember("review", { identity, file: Number(byId("files").value), wanted: reviewer.wanted });
}

fillList(
  byId("files"),
  contents.files,
  contents.files.map((_, index) => String(index)),
);
byId("files").hidden = contents.files.length === 1;
byId("files").onchange = ({ target }) => openFile(Number(target.value), 0);
Object.assign(reviewer.wanted, first.wanted);
settings.show({ ...reviewer.wanted, engines: contents.engines });
listenToKeys(screen, reviewer, byId("play"));
openFile(first.file, reviewer.wanted.index);
