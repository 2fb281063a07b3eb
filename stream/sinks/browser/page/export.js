// The dialog that saves a frame or a range of them. It says what it will write, and closing it cancels that.

import { fileName, framesName, isFiltering, treatment } from "./names.js";
import { byId, download, percent, write } from "./page.js";
import { ask } from "./requests.js";

const inWords = (engine, strength) =>
  isFiltering(engine, strength) ? `filtered by ${engine} at ${percent(strength)}` : "unfiltered";

class Export {
  constructor({ scan, engine, beside, strength }) {
    const [first, last] = [byId("first"), byId("last")].map((field) => field.valueAsNumber - 1).sort((a, b) => a - b);
    const kind = byId("kind").value;
    Object.assign(this, { scan, engine, beside, strength, first, last, kind });
    this.query = { ...scan.query, engine, beside, strength, frame: first, last, kind };
  }

  get summary() {
    const { scan, engine, beside, strength, first, last } = this;
    const frames = first === last ? `frame ${first + 1}` : `frames ${first + 1} to ${last + 1}`;
    const what = scan.count === 1 ? scan.name : `${frames} of ${scan.name}`;
    const [own, second] = [inWords(engine, strength), inWords(beside, strength)];
    const how = beside ? `as three labelled pictures side by side: the original, ${own}, and ${second}` : own;
    return `Writes ${what}, ${how}. For the view, zoom and calipers, take a snapshot.`;
  }

  name(foundTissue = true) {
    const { scan, engine, beside, first, last, kind } = this;
    const strength = foundTissue ? this.strength : 0;
    const panes = beside
      ? ["original-beside", treatment(engine, strength), "beside", treatment(beside, strength)]
      : [treatment(engine, strength)];
    return fileName(
      [scan.stem, scan.count > 1 && framesName(first, last), ...panes],
      kind === "own" ? scan.suffix : kind,
    );
  }
}

// `current` gives the scan, the frame's index and the settings.
export function offerExport(current) {
  const dialog = byId("exporting");
  const form = dialog.querySelector("form");
  let settings;
  let writing = null;

  function describe() {
    byId("kind").setCustomValidity("");
    const planned = form.checkValidity() ? new Export(settings) : null;
    write(byId("export-summary"), planned?.summary ?? `Choose frames from 1 to ${settings.scan.count}.`);
    write(byId("export-name"), planned?.name() ?? "");
    if (planned?.kind === ".png" && planned.first !== planned.last) {
      byId("kind").setCustomValidity("A PNG holds one frame. Choose another kind.");
    }
  }

  function showWriting(controller, status) {
    writing = controller;
    write(byId("export-status"), status);
    write(byId("close-export"), writing ? "Cancel" : "Close");
    for (const id of ["save", "first", "last", "kind"]) byId(id).disabled = Boolean(writing);
  }

  byId("export").onclick = () => {
    settings = current();
    const { scan, index } = settings;
    for (const id of ["first", "last"]) Object.assign(byId(id), { max: scan.count, value: index + 1 });
    write(byId("own-kind"), `its own kind (${scan.suffix})`);
    showWriting(null, "");
    describe();
    dialog.showModal();
  };
  form.oninput = describe;
  dialog.onclose = () => writing?.abort();
  form.onsubmit = async (event) => {
    if (event.submitter !== byId("save")) return;
    event.preventDefault();
    const planned = new Export(settings);
    const controller = new AbortController();
    showWriting(controller, "Writing…");
    try {
      const reply = await ask("export", planned.query, controller.signal);
      download(await reply.blob(), planned.name(reply.headers.get("X-Found-Tissue") === "yes"));
      dialog.close();
    } catch (error) {
      if (!controller.signal.aborted) showWriting(null, error.message);
    }
  };
}
