// A feed's last seconds as a scan for reviewer.js: those that the display keeps, or else those that this page got.

import { liveName } from "./names.js";
import { askForFrame } from "./requests.js";

const HELD_MS = 5000;
const HELD_BYTES = 128 << 20;

// `times` says when each frame was captured, on the page's clock.
function clipOf(times, frameAt, query) {
  const end = times.at(-1);
  return {
    count: times.length,
    suffix: ".mkv",
    query,
    ...liveName({ capturedAt: end }),
    async frame(which) {
      const found = await frameAt(which);
      return typeof found === "number" ? found : { ...found, capturedAt: times[found.index] };
    },
    place: ({ index }) => `${((times[index] - end) / 1000).toFixed(2)} s · frame ${index + 1} of ${times.length}`,
    indexNear(capturedAt) {
      const distances = times.map((time) => Math.abs(time - capturedAt));
      return distances.indexOf(Math.min(...distances));
    },
  };
}

// From the display's answer to a freeze on the frame `last`.
export function displaysClip({ file, timesMs }, last) {
  const frameAt = ({ index, engine, strength }) =>
    askForFrame(engine ? "frame" : "shown", { file, frame: index, engine, strength });
  return clipOf(
    timesMs.map((ms) => last.capturedAt + ms),
    frameAt,
    { file },
  );
}

// They let the user look back when the feed has ended, or the display is gone.
export class HeldFrames {
  #frames = [];
  #bytes = 0;

  add(frame) {
    this.#frames.push(frame);
    this.#bytes += frame.sentBytes;
    const isFull = () => this.#bytes > HELD_BYTES || frame.capturedAt - this.#frames[0].capturedAt > HELD_MS;
    while (this.#frames.length > 1 && isFull()) this.#bytes -= this.#frames.shift().sentBytes;
  }

  clip() {
    const frames = this.#frames.map((frame, index) => ({ ...frame, index, timeS: frame.capturedAt / 1000 }));
    return clipOf(
      frames.map(({ capturedAt }) => capturedAt),
      ({ index }) => frames[index],
      null,
    );
  }
}
