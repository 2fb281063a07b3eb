// Reviews a scan, which is a file or a frozen feed. No frame is skipped: playing waits for each.
//
// A scan has:
//   count       how many frames
//   frame()     gives the frame for { index, engine, strength }, or how many are filtered so far. Without an engine,
//               it gives a feed's frame as it was shown live.
//   place()     says where a frame is
//   name, stem  what to call it, on the page and in the names of files
//   suffix      its own kind of file
//   query       what names it to the server. Without that, it can be neither retuned nor exported.

import { offerExport } from "./export.js";
import { byId, clamp } from "./page.js";
import { Timeline } from "./timeline.js";

const ANNOUNCE_AFTER_MS = 200; // a quicker seek gets no banner

export class Reviewer {
  banners = {};
  // While `isAsShown`, the engine and the strength follow the frame.
  wanted = { index: 0, engine: "", strength: 0, beside: "", isAsShown: false };
  scan = null;
  #opening = null; // the promise of it
  #engines = [];
  #shownEngine = "";
  #isPlaying = false;
  #shownAt = 0;
  #version = 0; // of what is wanted
  #presented = 0; // the version that is on screen
  #isFetching = false;
  #timeline = new Timeline({
    onSeek: (index) => this.#want({ index }, false),
    onStep: (by) => this.step(by),
    onPlay: () => this.#togglePlay(),
  });

  constructor(screen, settings, onChange) {
    this.screen = screen;
    this.settings = settings;
    this.onChange = onChange;
    offerExport(() => ({ ...this.wanted, scan: this.scan }));
  }

  // `opening` is the promise of a scan. `start` is given that, and says what to show of it.
  open(opening, engines, start) {
    this.close();
    this.#engines = engines;
    const isCurrent = () => this.#opening === opened;
    const opened = opening.then(
      (scan) => isCurrent() && this.#begin(scan, start(scan)),
      (error) => isCurrent() && this.#fail(error),
    );
    this.#opening = opened;
  }

  // Goes on in another form of the same scan, and leaves the picture as it is until the user moves.
  replace(scan, change) {
    this.scan = scan;
    this.#version = this.#presented = this.#version + 1;
    Object.assign(this.wanted, change);
    this.banners = {};
    this.#setPlaying(false);
    this.#timeline.show(this.wanted.index, scan.count);
    this.#showControls();
  }

  close() {
    this.scan = this.#opening = null;
    this.#version++;
    this.banners = {};
    this.#setPlaying(false);
    this.#timeline.hide();
    byId("export").disabled = true;
    byId("exporting").close();
    this.onChange();
  }

  // Like `retune`, it waits for a scan that is being opened.
  async step(by) {
    if (await this.#isOpen()) this.#want({ index: clamp(this.wanted.index + by, 0, this.scan.count - 1) }, false);
  }

  async retune(change) {
    const isOpen = await this.#isOpen();
    const isAsShown = this.wanted.isAsShown && "beside" in change;
    Object.assign(this.wanted, change, { isAsShown });
    if (isOpen) this.#want({});
    else this.#showControls();
  }

  async #isOpen() {
    await this.#opening;
    return this.scan !== null;
  }

  #begin(scan, start) {
    this.scan = scan;
    this.#shownEngine = start.engine ?? this.wanted.engine;
    this.#want({ ...start, index: Math.min(start.index, scan.count - 1) });
  }

  async #togglePlay() {
    if (!(await this.#isOpen())) return;
    const shown = this.screen.frame?.index ?? 0;
    this.#shownAt = performance.now();
    this.#want({ index: this.#isPlaying ? shown : (shown + 1) % this.scan.count }, !this.#isPlaying);
  }

  #setPlaying(isPlaying) {
    this.#isPlaying = isPlaying;
    this.#timeline.showPlaying(isPlaying);
  }

  #want(change, isPlaying = this.#isPlaying) {
    Object.assign(this.wanted, change);
    this.#version++;
    this.#setPlaying(isPlaying);
    this.#timeline.show(this.wanted.index, this.scan.count);
    this.#showControls();
    this.#catchUp();
  }

  // One request is under way at a time, so a drag of a slider queues nothing: only its latest place is asked for.
  async #catchUp() {
    if (this.#isFetching) return;
    this.#isFetching = true;
    while (this.scan && this.#presented !== this.#version) {
      const version = this.#version;
      try {
        await this.#fetchAndPresent(version);
      } catch (error) {
        if (version === this.#version) this.#fail(error);
      }
    }
    this.#isFetching = false;
  }

  async #fetchAndPresent(version) {
    const scan = this.scan;
    const wasPlaying = this.#isPlaying;
    const { index, engine, strength, beside, isAsShown } = this.wanted;
    const frame = await this.#fetch(scan, version, { index, engine: isAsShown ? "" : engine, strength });
    if (!frame) return;
    const ownStrength = frame.filterStatus?.strength ?? strength;
    const other = beside ? await this.#fetch(scan, version, { index, engine: beside, strength: ownStrength }) : null;
    if (beside && !other) return;
    if (wasPlaying) await this.#untilDue(frame);
    // A frame that was overtaken is still shown, as its labels are true, or a drag would show nothing until it ended.
    // But a pause holds the frame that was on screen.
    if (scan !== this.scan || (wasPlaying && !this.#isPlaying)) return;
    if (frame.index < index) scan.count = frame.index + 1; // the file has fewer frames than it states
    this.#shownEngine = engine;
    this.banners = {};
    this.screen.show(frame, other, scan);
    this.#timeline.label(scan.place(frame));
    if (version === this.#version) this.#arrive(frame);
    this.onChange();
  }

  #arrive(frame) {
    this.#presented = this.#version;
    this.wanted.index = frame.index;
    if (this.wanted.isAsShown) {
      this.#shownEngine = this.wanted.engine = frame.filterStatus?.engine ?? "none";
      this.wanted.strength = frame.filterStatus?.strength ?? this.wanted.strength;
    }
    if (this.#isPlaying && frame.index + 1 < this.scan.count) return this.#want({ index: frame.index + 1 });
    this.#setPlaying(false);
    this.#timeline.show(frame.index, this.scan.count);
    this.#showControls();
  }

  // Null if something else is wanted before the frame is ready.
  async #fetch(scan, version, which) {
    const announce = (seeking) => {
      if (scan !== this.scan) return;
      this.banners = { seeking };
      this.onChange();
    };
    const timer = setTimeout(() => announce(`waiting for ${which.engine || "the frame"}`), ANNOUNCE_AFTER_MS);
    while (true) {
      const found = await scan.frame(which).finally(() => clearTimeout(timer));
      if (typeof found !== "number") return found;
      if (version !== this.#version) return null;
      announce(`${which.engine} is at frame ${found + 1}, on its way to ${which.index + 1}`);
    }
  }

  #untilDue({ timeS }) {
    const gapS = timeS - (this.screen.frame?.timeS ?? timeS);
    this.#shownAt = Math.max(performance.now(), this.#shownAt + 1000 * gapS);
    return new Promise((resolve) => setTimeout(resolve, this.#shownAt - performance.now()));
  }

  #fail(error) {
    this.#presented = this.#version;
    this.#shownEngine = this.wanted.engine;
    this.banners = { trouble: error.message };
    this.#setPlaying(false);
    this.#timeline.label("");
    this.screen.show(null);
    this.#showControls();
    this.onChange();
  }

  #showControls() {
    const canRetune = !this.scan || Boolean(this.scan.query);
    const running = this.scan && this.screen.frame ? this.#shownEngine : this.wanted.engine;
    this.settings.release();
    this.settings.show({ ...this.wanted, engines: this.#engines, running });
    this.settings.enable(canRetune);
    byId("beside").disabled = !canRetune;
    byId("export").disabled = !this.scan?.query;
  }
}
