"""The first stage: drain a source and publish its frames."""

import gc
import logging
import math
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Event

from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import checked
from ..frame import Frame
from ..links.keys import Keys
from ..publisher import Feed
from ..sources.contract import Capture, Dropped, Source, Tracking
from ..sources.interlace import Deinterlacer
from ..supervision.heartbeat import Heartbeat
from ..supervision.run_state import RunState
from .time_limit import TimeLimit

log = logging.getLogger(__name__)

HINT_AFTER_S = 5.0


def run_acquire(
    source: Source,
    address: str,
    seconds: float | None,
    stop: Event,
    heartbeat: Heartbeat,
    keys: Keys | None,
    record: Path | None,
    deinterlace: bool,
) -> None:
    outcome: Future[None] = Future()
    done, warming_up, progressive = Event(), Event(), Deinterlacer()
    limit = TimeLimit(seconds, RunState.of_this_run(), source_waits=warming_up)

    def publish(capture: Capture) -> None:
        if limit.excludes(capture.captured_ns):
            done.set()
            return
        raw = checked(capture.pixels)
        facts = feed.publish(replace(capture, pixels=progressive(raw, capture.fields) if deinterlace else raw))
        if recorder and not feed.recording_failure:
            with noting_failure():
                feed.unrecorded += not recorder.add(Frame(raw, facts), capture.fields)

    @contextmanager
    def noting_failure() -> Iterator[None]:
        """The picture goes on without the recording."""
        try:
            yield
        except UnspeckleError as error:
            if not feed.recording_failure:
                log.warning("--record has stopped: %s", error)
            feed.recording_failure = error.cause[-255:]

    def close_recording() -> None:
        if recorder:
            with noting_failure():
                recorder.close()

    def pump() -> None:
        try:
            if (first := source.preview()) is not None:
                warming_up.set()
                feed.send_warm_up(first)
                feed.server.taken.wait()
            for arrival in source.captures(done):
                if done.is_set():
                    break
                if isinstance(arrival, Capture):
                    publish(arrival)
                elif isinstance(arrival, Dropped):
                    feed.drop(arrival.reason, arrival.count)
                elif isinstance(arrival, Tracking):
                    feed.server.track([arrival.message])
                else:
                    feed.malformed += 1
            outcome.set_result(None)
        except BaseException as error:
            outcome.set_exception(error)
        done.set()

    feed, recorder = Feed(address, keys, getattr(source, "hints", ())), None
    with closing(feed.server):
        with ExitStack() as recording:
            if record:
                from ..files.recorder import Recorder

                recorder = Recorder(record, lossless_only=True)
                recording.enter_context(heartbeat.saving())
                recording.callback(close_recording)
            # On a thread of its own, because a read from a device whose cable is out may never return.
            reader = threading.Thread(target=pump, name="source", daemon=True)
            gc.freeze()
            reader.start()
            hint_at: float = time.monotonic() + HINT_AFTER_S
            while not (done.wait(0.05) or stop.is_set()):
                heartbeat.beat(worked=feed.captured > 0)
                if not (feed.captured or warming_up.is_set()) and time.monotonic() > hint_at:
                    log.warning("No frame from the source yet. Is it sending, and is its name right?")
                    hint_at = math.inf
                if limit.is_overdue():
                    break
            heartbeat.expect_long_task()
            done.set()
            reader.join(0.2)
        if outcome.done():
            outcome.result()
        if not stop.is_set():
            feed.end()
            heartbeat.wait_for_end_of_run(stop)
    if feed.recording_failure:
        raise UnspeckleError(f"--record stopped early: {feed.recording_failure}", "what came before that is kept")
