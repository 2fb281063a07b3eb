// Decides which banners are up. It goes by the page's own clock, so it works when nothing else does.

const PAINT_ALLOWANCE_MS = 50; // the budget ends at the display stage, and a browser needs this much more
const NO_SIGNAL_MS = 1000;
export const PULSE_EVERY_MS = 250; // while frozen, the page's news of the feed may be this old
const FROZEN_MS = 1000;
const LATE_HOLD_MS = 600; // long enough to read
const OVERDUE_INTERVALS = 1.5; // of the source, after which its next frame should have come
const ASSUMED_INTERVAL_MS = 100; // until one has been seen
const INTERVALS_KEPT = 15;

const medianLow = (values) => values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) / 2)];

const duration = (ms) => (ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`);

function whyUnfiltered({ applied, filterStatus: status }) {
  if (applied !== "none") return "";
  if (!status) return "the worker is away";
  if (status.chosen === "none" || status.strength === 0) return "no despeckling";
  return status.engine === "none" ? "no engine meets the budget" : "no tissue found";
}

// What the banner UNFILTERED says, or nothing. `other` is the picture beside the frame, if there is one.
export function unfilteredNote({ frame, other, view }) {
  const left = view === "original" ? "original view" : whyUnfiltered(frame);
  const right = other ? whyUnfiltered(other) : left;
  if (left === right) return left;
  return [left && `on the left: ${left}`, right && `on the right: ${right}`].filter(Boolean).join(" · ");
}

export class Warnings {
  #late = { until: 0, ms: 0 };
  #intervals = []; // the source's own, whatever was dropped on the way
  #last;

  constructor(howToResume) {
    this.howToResume = howToResume;
  }

  arrived(frame, now) {
    const last = this.#last;
    this.#last = frame;
    if (last && frame.number > last.number) {
      this.#intervals.push((frame.capturedAt - last.capturedAt) / (frame.number - last.number));
      if (this.#intervals.length > INTERVALS_KEPT) this.#intervals.shift();
    }
    const ageMs = now - frame.capturedAt;
    if (frame.latencyMs > frame.budgetMs || ageMs > frame.budgetMs + PAINT_ALLOWANCE_MS) this.#holdLate(now, ageMs);
  }

  #holdLate(now, ageMs) {
    this.#late = { until: now + LATE_HOLD_MS, ms: ageMs };
  }

  // Returns the text beside each banner that must show. `frozen` has the latest news of the feed that goes on.
  at(now, { frame, other, connection, frozen, view }) {
    if (!frame) {
      return { "no-signal": connection === "ended" ? "the feed has ended" : "waiting for the first frame" };
    }
    const ageMs = now - frame.capturedAt;
    const age = `picture is ${duration(ageMs)} old`;
    const up = {};
    const unfiltered = unfilteredNote({ frame, other, view });
    if (unfiltered) up.unfiltered = frozen ? unfiltered : `${unfiltered} · ${age}`;
    const unchangedMs = frame.filterStatus?.unchanged_ms ?? 0;
    if (unchangedMs > FROZEN_MS) up.frozen = `source unchanged for ${duration(unchangedMs)}`;
    const { failures } = frozen ?? frame;
    if (failures?.length) up["sink-stopped"] = failures.join(" · ");
    if (frozen) up.frozen = `${age} · ${this.howToResume}`;
    if (connection !== "open") {
      up["no-signal"] = `${connection === "ended" ? "the feed has ended" : "connection lost"} · ${age}`;
    } else if (frozen) {
      const silentMs = now - frozen.capturedAt;
      if (silentMs > NO_SIGNAL_MS + PULSE_EVERY_MS) up["no-signal"] = `no new frame for ${duration(silentMs)}`;
    } else if (ageMs > NO_SIGNAL_MS) {
      up["no-signal"] = age;
    } else {
      const intervalMs = medianLow(this.#intervals) ?? ASSUMED_INTERVAL_MS;
      const overdueMs = frame.budgetMs + OVERDUE_INTERVALS * intervalMs + PAINT_ALLOWANCE_MS;
      if (ageMs > overdueMs) this.#holdLate(now, ageMs);
      if (now < this.#late.until) up.late = `${duration(this.#late.ms)} behind · budget ${frame.budgetMs} ms`;
    }
    return up;
  }
}
