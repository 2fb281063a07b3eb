// Small helpers for the document.

export const byId = (id) => document.getElementById(id);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const clamp = (value, least, most) => Math.min(most, Math.max(least, value));

export const ACCENT = "#5cc8d7";

export function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// `up` has the text beside each banner that must show.
export function showBanners(up) {
  byId("screen").classList.toggle("seeking", "seeking" in up);
  for (const banner of byId("banners").children) {
    banner.hidden = !(banner.id in up);
    write(banner.lastElementChild, up[banner.id] ?? "");
  }
}

export function download(blob, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10_000);
}

// What a reload keeps, for this tab alone.
export const remember = (key, value) => sessionStorage.setItem(key, JSON.stringify(value));
export const recall = (key) => JSON.parse(sessionStorage.getItem(key));
