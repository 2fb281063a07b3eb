// Frame rate, latency and drops along the foot of the page.

import { ACCENT, byId } from "./page.js";

const KEPT = 120; // frames
const RECENT_MS = 2000; // the figures are of the frames painted in this time
const STOPPED_AFTER_MS = 1000;

const percentile = (values, share) => values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1];

function showTimes(paints, budgetMs) {
  const seconds = (paints.at(-1).paintedAt - paints[0].paintedAt) / 1000;
  const latencyMs = percentile(
    paints.map((entry) => entry.latencyMs),
    0.5,
  );
  const paintMs = percentile(
    paints.map((entry) => entry.paintMs),
    0.95,
  );
  byId("fps").textContent = Math.round((paints.length - 1) / seconds);
  byId("latency").textContent = latencyMs.toFixed(1);
  byId("latency-box").classList.toggle("over", latencyMs > budgetMs);
  byId("paint").textContent = Math.round(paintMs);
}

function showNoTimes() {
  byId("fps").textContent = 0;
  byId("latency").textContent = "–";
  byId("latency-box").classList.remove("over");
  byId("paint").textContent = "–";
}

export class Meters {
  #recent = [];
  #last;
  #serial = Infinity;
  #skipped = 0;

  // Frames that are missed while the page is frozen, hidden or cut off are not due to its slowness.
  interrupt() {
    this.#serial = Infinity;
  }

  add(frame, paintedAt) {
    this.#skipped += Math.max(0, frame.serial - this.#serial - 1);
    this.#serial = frame.serial;
    this.#last = frame;
    this.#recent.push({ paintedAt, paintMs: paintedAt - frame.capturedAt, latencyMs: frame.latencyMs });
    if (this.#recent.length > KEPT) this.#recent.shift();
  }

  show(now) {
    const frame = this.#last;
    if (!frame) return;
    const fresh = this.#recent.filter(({ paintedAt }) => now - paintedAt < RECENT_MS);
    const isFlowing = fresh.length > 1 && now - fresh.at(-1).paintedAt < STOPPED_AFTER_MS;
    if (isFlowing) showTimes(fresh, frame.budgetMs);
    else showNoTimes();
    byId("budget").textContent = frame.budgetMs;
    const drops = Object.entries(frame.dropped);
    byId("drops").textContent = drops.reduce((sum, [, count]) => sum + count, 0);
    byId("drops-box").title = drops.map(([reason, count]) => `${reason.replace("_", " ")}: ${count}`).join("\n");
    byId("skipped").textContent = this.#skipped;
    this.#plot(frame.budgetMs);
  }

  #plot(budgetMs) {
    const { width, height } = byId("history");
    const context = byId("history").getContext("2d");
    const budgetHeight = 0.7 * height;
    context.clearRect(0, 0, width, height);
    this.#recent.forEach(({ latencyMs }, index) => {
      context.fillStyle = latencyMs > budgetMs ? "#ffc247" : ACCENT;
      context.fillRect((index * width) / KEPT, height, width / KEPT, (-budgetHeight * latencyMs) / budgetMs);
    });
    context.fillStyle = "#8d99a7";
    context.fillRect(0, height - budgetHeight, width, 2);
  }
}
