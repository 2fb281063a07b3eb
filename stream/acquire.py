"""The first stage: drain a source and publish its frames."""

import gc
import logging
import math
import threading
import time
from concurrent.futures import Future
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from threading import Event

from ..engines.arrays import checked
from .links.keys import Keys
from .publisher import Feed
from .pulse import pulse
from .sources.contract import Capture, Dropped, Source, Tracking

log = logging.getLogger(__name__)

HINT_AFTER_S = 5.0


def run_acquire(
    source: Source, address: str, seconds: float | None, stop: Event, keys: Keys | None, record: Path | None
) -> None:
    outcome: Future[None] = Future()
    done, rehearsing = Event(), Event()
    deadline_ns = pulse.notes.read("deadline", int)

    def publish(capture: Capture) -> None:
        nonlocal deadline_ns
        if deadline_ns is None and seconds is not None:
            deadline_ns = capture.captured_ns + round(seconds * 1e9)
            pulse.notes.write("deadline", deadline_ns)
        if deadline_ns is not None and capture.captured_ns >= deadline_ns:
            done.set()
            return
        capture = replace(capture, pixels=checked(capture.pixels))
        if recorder and not recorder.add(capture.pixels, capture.captured_ns):
            feed.unrecorded += 1
        feed.publish(capture)

    def pump() -> None:
        try:
            if (first := source.preview()) is not None:
                rehearsing.set()
                feed.rehearse(first)
                feed.outlet.taken.wait()
            for arrival in source.captures(done):
                if done.is_set():
                    break
                if isinstance(arrival, Capture):
                    publish(arrival)
                elif isinstance(arrival, Dropped):
                    feed.drop(arrival.reason, arrival.count)
                elif isinstance(arrival, Tracking):
                    feed.outlet.track([arrival.message])
                else:
                    feed.malformed += 1
            outcome.set_result(None)
        except BaseException as error:
            outcome.set_exception(error)
        done.set()

    feed, recorder = Feed(address, keys, getattr(source, "hints", ())), None
    with closing(feed.outlet):
        with ExitStack() as recording:
            if record:
                from .recorder import Recorder

                recorder = recording.enter_context(closing(Recorder(record, lossless_only=True)))
            # On a thread of its own, because a read from a device whose cable is out may never return.
            reader = threading.Thread(target=pump, name="source", daemon=True)
            gc.freeze()
            reader.start()
            hint_at: float = time.monotonic() + HINT_AFTER_S
            while not (done.wait(0.05) or stop.is_set()):
                pulse.beat(worked=feed.captured > 0)
                if not (feed.captured or rehearsing.is_set()) and time.monotonic() > hint_at:
                    log.warning("No frame from the source yet. Is it sending, and is its name right?")
                    hint_at = math.inf
                if deadline_ns is not None and time.monotonic_ns() > deadline_ns + 100_000_000:
                    break
            pulse.excuse()
            done.set()
            reader.join(0.2)
        if outcome.done():
            outcome.result()
        if not stop.is_set():
            feed.end()
            pulse.linger(stop)
