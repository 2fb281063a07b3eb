// The slider and the buttons that move through frames.

import { byId, write } from "./page.js";

export class Timeline {
  constructor({ onSeek, onStep, onPlay }) {
    byId("position").oninput = ({ target }) => onSeek(target.valueAsNumber);
    byId("back").onclick = () => onStep(-1);
    byId("forward").onclick = () => onStep(1);
    byId("play").onclick = onPlay;
    this.hide();
  }

  show(index, count) {
    byId("timeline").classList.remove("idle");
    Object.assign(byId("position"), { max: count - 1, value: index });
    for (const id of ["play", "back", "forward", "position"]) byId(id).disabled = count === 1;
  }

  // It keeps its room.
  hide() {
    byId("timeline").classList.add("idle");
    this.label("");
  }

  label(text) {
    write(byId("place"), text);
  }

  showPlaying(isPlaying) {
    write(byId("play"), isPlaying ? "Pause" : "Play");
  }
}
