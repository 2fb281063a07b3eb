// The names of saved files. Each tells its clip, its frames, its view and what was done to it.

const LONGEST_STEM = 100; // of a longer one the end is kept, as that is where UIDs and numbered files differ
const ENDING = /\.[a-z][a-z0-9]{1,4}$/i; // the last part of a UID is none

// From a file's path among `all`. It keeps its ending only if that alone tells it from another.
export function stemOf(path, all) {
  const bare = path.replace(ENDING, "");
  const isShared = all.some((other) => other !== path && other.replace(ENDING, "") === bare);
  return (isShared ? path : bare).replace(/[/\\]/g, "_").slice(-LONGEST_STEM);
}

// For a feed: the local time at which the frame was captured.
export function liveName({ capturedAt }) {
  const utc = new Date(Date.now() - (performance.now() - capturedAt));
  const time = new Date(utc - 60_000 * utc.getTimezoneOffset()).toISOString().slice(0, 19);
  return { name: `Live, ${time.replace("T", " ")}`, stem: `live-${time.replace(/[-:]/g, "").replace("T", "-")}` };
}

export const isFiltering = (engine, strength) => engine !== "none" && strength > 0;

export function treatment(engine, strength) {
  return isFiltering(engine, strength) ? `${engine}-${Math.round(100 * strength)}pct` : "unfiltered";
}

// The viewer counts frames from 1.
export const framesName = (first, last = first) =>
  first === last ? `frame-${first + 1}` : `frames-${first + 1}-${last + 1}`;

export const fileName = (parts, suffix) => parts.filter(Boolean).join("-") + suffix;
