"""The first stage: drain a source and publish its frames."""

import threading
import time
from concurrent.futures import Future
from threading import Event

from .publisher import Feed
from .sources.contract import Source


def run_acquire(source: Source, address: str, seconds: float | None, stop: Event) -> None:
    feed = Feed(address)
    outcome: Future[None] = Future()
    done = Event()
    deadline_ns: int | None = None

    def pump() -> None:
        nonlocal deadline_ns
        try:
            if (first := source.preview()) is not None:
                feed.rehearse(first)
                feed.outlet.taken.wait()
            for capture in source.captures(done):
                if deadline_ns is None and seconds is not None:
                    deadline_ns = capture.captured_ns + round(seconds * 1e9)
                if done.is_set() or (deadline_ns is not None and capture.captured_ns >= deadline_ns):
                    break
                feed.publish(capture.pixels, capture.captured_ns, capture.source_time_s)
            outcome.set_result(None)
        except BaseException as error:
            outcome.set_exception(error)
        done.set()

    # On a thread of its own, because a read from a device whose cable is out may never return.
    reader = threading.Thread(target=pump, name="source", daemon=True)
    reader.start()
    try:
        while not (done.wait(0.05) or stop.is_set()):
            if deadline_ns is not None and time.monotonic_ns() > deadline_ns + 100_000_000:
                break
        done.set()
        reader.join(0.2)
        if outcome.done():
            outcome.result()
        if not stop.is_set():
            feed.end()
    finally:
        feed.outlet.close()
