// The dialog that saves a frame or a range as `replay` would write it.

import { byId, download, write } from "./page.js";

export function offerExport(current, ask) {
  byId("export").onclick = () => {
    const { frame, count } = current();
    for (const id of ["first", "last"]) Object.assign(byId(id), { max: count - 1, value: frame });
    write(byId("export-status"), "");
    byId("exporting").showModal();
  };
  byId("exporting").onsubmit = async (event) => {
    if (event.submitter !== byId("save")) return;
    event.preventDefault();
    const { file, engine, beside, strength, name } = current();
    const [first, last] = [byId("first").valueAsNumber, byId("last").valueAsNumber].sort((a, b) => a - b);
    write(byId("export-status"), "Writing…");
    byId("save").disabled = true;
    try {
      const kind = byId("kind").value;
      const reply = await ask("export", { file, engine, beside, strength, frame: first, last, kind });
      const stem = name.split("/").at(-1).replace(/\.\w+$/, "");
      download(await reply.blob(), `${stem}-${engine}-${first}-${last}${reply.headers.get("X-Suffix")}`);
      byId("exporting").close();
    } catch (error) {
      write(byId("export-status"), error.message);
    }
    byId("save").disabled = false;
  };
}
