// Asks a review's server, whose end of it is tools/review/server.py.

import { unpack } from "./frames.js";

const CONFLICT = 409; // the server is not the one that this page was loaded from
const STILL_SEEKING = 202;

export async function ask(path, query, signal) {
  const reply = await fetch(`${path}?${new URLSearchParams(query)}`, { signal }).catch(() => {
    throw new Error("the connection is lost; is unspeckle still running?");
  });
  if (reply.status === CONFLICT) location.reload();
  if (!reply.ok) throw new Error(await reply.text());
  return reply;
}

// Gives the frame, or the number of frames that are filtered so far.
export async function askForFrame(path, query) {
  const reply = await ask(path, query);
  return reply.status === STILL_SEEKING ? (await reply.json()).done : unpack(await reply.arrayBuffer());
}
