// The controls for engine, strength and Beside. Each reports its own change alone.

import { byId, percent, write } from "./page.js";

const HOLD_MS = 2000; // a control keeps a choice this long, while it travels to the worker

export function fillList(select, names, values = names) {
  if ([...select.options].map((option) => option.value).join() === values.join()) return;
  select.replaceChildren(...names.map((name, index) => new Option(name, values[index])));
}

export class Settings {
  #changedAt = { engine: -Infinity, strength: -Infinity };

  constructor(onChange) {
    const changed = (key, value) => {
      this.#changedAt[key] = performance.now();
      onChange({ [key]: value });
    };
    byId("beside").onchange = ({ target }) => onChange({ beside: target.value });
    byId("engine").onchange = ({ target }) => {
      byId("loading").hidden = false;
      changed("engine", target.value);
    };
    byId("strength").oninput = ({ target }) => {
      write(byId("strength-value"), `${target.value}%`);
      changed("strength", target.value / 100);
    };
  }

  // `running` is the engine that is in use while `engine` loads.
  show({ engines, engine, strength, beside = "", running = engine }) {
    const isFree = (key) => performance.now() - this.#changedAt[key] > HOLD_MS;
    fillList(byId("engine"), engines);
    fillList(byId("beside"), ["nothing", ...engines], ["", ...engines]);
    if (byId("beside").value !== beside) byId("beside").value = beside;
    if (isFree("engine") && byId("engine").value !== engine) byId("engine").value = engine;
    byId("loading").hidden = byId("engine").value === running;
    if (!isFree("strength")) return;
    byId("strength").value = 100 * strength;
    write(byId("strength-value"), percent(strength));
  }

  // Lets the next `show` set the controls, however lately they were moved.
  release() {
    this.#changedAt = { engine: -Infinity, strength: -Infinity };
  }

  enable(isEnabled) {
    byId("engine").disabled = byId("strength").disabled = !isEnabled;
  }
}
