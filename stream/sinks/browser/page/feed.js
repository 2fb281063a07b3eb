// The connection to the display stage, whose end of it is tab.py. It asks for one frame at a time, so nothing queues.

import { framesIn, unpack } from "./frames.js";

const RECONNECT_MS = 500;

export class Feed {
  state = "connecting"; // or open, lost, ended
  #socket;
  #name;
  #stream = null; // what aborts the response that brings the frames
  #askedAt = 0;
  #mayAsk = false;
  #awaitingClips = [];

  // `onReady` is called whenever frames can be asked for again.
  constructor({ onReady, onFrame, onPulse, onLoss }) {
    this.onReady = onReady;
    this.onFrame = onFrame;
    this.onPulse = onPulse;
    this.onLoss = onLoss;
    this.#connect();
    // A browser has only six connections to a server, so tabs that are left in the background must hold none.
    document.addEventListener("visibilitychange", () => this.#followVisibility());
  }

  #connect() {
    this.#name = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const socket = new WebSocket(new URL(`frames?tab=${this.#name}`, location.href.replace(/^http/, "ws")));
    this.#socket = socket;
    this.#askedAt = performance.now();
    socket.binaryType = "arraybuffer";
    socket.onopen = () => {
      this.state = "open";
      this.#followVisibility();
    };
    socket.onmessage = ({ data }) =>
      typeof data === "string" ? this.#hear(JSON.parse(data)) : this.#deliver(unpack(data));
    socket.onclose = () => {
      if (this.state === "open") this.state = "lost";
      this.#followVisibility();
      for (const resolve of this.#awaitingClips.splice(0)) resolve(null);
      this.onLoss();
      setTimeout(() => this.#connect(), RECONNECT_MS);
    };
  }

  #followVisibility() {
    this.#stream?.abort();
    this.#mayAsk = false;
    if (this.state !== "open" || document.hidden) return;
    this.#stream = new AbortController();
    this.#receive(this.#stream.signal);
  }

  async #receive(signal) {
    const socket = this.#socket;
    try {
      const reply = await fetch(`pixels?tab=${this.#name}`, { signal });
      if (!reply.ok) return;
      this.#mayAsk = true;
      this.onReady();
      for await (const frame of framesIn(reply.body)) {
        if (signal.aborted || this.state !== "open") return;
        this.#mayAsk = true;
        this.#deliver(frame);
      }
    } catch (error) {
      if (!signal.aborted) console.warn("The frames have stopped:", error);
    } finally {
      if (!signal.aborted) setTimeout(() => socket.close(), RECONNECT_MS); // the last frame may be on its way there
    }
  }

  #hear(message) {
    if (message.type === "pulse") this.onPulse(message);
    else this.#awaitingClips.shift()(message.timesMs.length ? message : null);
  }

  #deliver(frame) {
    frame.connection = this.#name;
    frame.capturedAt = this.#askedAt + frame.capturedAfterAskMs;
    if (frame.why === "end") this.state = "ended";
    this.onFrame(frame);
  }

  #send(message) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }

  next(original, paintMs = null) {
    if (!this.#mayAsk) return;
    this.#mayAsk = false;
    this.#askedAt = performance.now();
    this.#send({ type: "next", original, paint_ms: paintMs });
  }

  // The display knows only the frames that came over this connection.
  knows(frame) {
    return this.state === "open" && frame.connection === this.#name;
  }

  again({ serial }) {
    this.#send({ type: "again", serial });
  }

  // Has the display keep the seconds up to this frame. Gives their clip, or null if it has none.
  async freeze(frame) {
    if (!this.knows(frame)) return null;
    this.#send({ type: "freeze", serial: frame.serial });
    return new Promise((resolve) => this.#awaitingClips.push(resolve));
  }

  resume() {
    this.#send({ type: "resume" });
  }

  pulse() {
    this.#send({ type: "pulse", asked_at: performance.now() });
  }

  choose(change) {
    this.#send({ type: "choose", ...change });
  }
}
