"""The first stage: drain a source and publish its frames."""

import gc
import logging
import threading
import time
from concurrent.futures import Future
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from threading import Event

from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import checked
from ..frame import Frame
from ..links.keys import Keys
from ..publisher import Feed
from ..sources.contract import Arrival, Capture, Dropped, EndOfFeed, Source, Tracking
from ..sources.endless import endless
from ..sources.interlace import Deinterlacer
from ..supervision.heartbeat import Heartbeat
from ..supervision.run_state import RunState, was_restarted
from .raw_recording import RawRecording
from .time_limit import TimeLimit

log = logging.getLogger(__name__)

HINT_AFTER_S = 5.0
CHECK_EVERY_S = 0.05
LAST_READ_S = 0.2


def run_acquire(
    source: Source,
    address: str,
    seconds: float | None,
    stop: Event,
    heartbeat: Heartbeat,
    keys: Keys | None,
    record: Path | None,
    deinterlace: bool,
    forever: bool,
) -> None:
    feed = Feed(address, keys, getattr(source, "hints", ()))
    with closing(feed.server):
        with ExitStack() as stack:
            recording = None
            if record:
                recording = RawRecording(record, feed, may_number=forever or was_restarted())
                stack.enter_context(heartbeat.saving())
                stack.callback(recording.close)
            reader = SourceReader(source, feed, recording, seconds, deinterlace, forever)
            gc.freeze()
            reader.run(stop, heartbeat)
        reader.raise_any_failure()
        if not stop.is_set():
            feed.end()
            heartbeat.wait_for_end_of_run(stop)
    if feed.recording_failure:
        raise UnspeckleError(f"--record stopped early: {feed.recording_failure}", "what came before that is kept")


class SourceReader:
    """Reads on a thread of its own, because a read from a device whose cable is out may never return."""

    def __init__(
        self,
        source: Source,
        feed: Feed,
        recording: RawRecording | None,
        seconds: float | None,
        deinterlace: bool,
        forever: bool,
    ) -> None:
        self._forever = forever
        self._has_worked = False
        self._source = source
        self._feed = feed
        self._recording = recording
        self._deinterlacer = Deinterlacer() if deinterlace else None
        self._source_waits = Event()  # for the other stages to warm up, as a file can
        self._limit = TimeLimit(seconds, RunState.of_this_run(), self._source_waits)
        self._done = Event()
        self._outcome: Future[None] = Future()

    def run(self, stop: Event, heartbeat: Heartbeat) -> None:
        """Until the source ends, the time is up, or `stop` is set."""
        thread = threading.Thread(target=self._read, name="source", daemon=True)
        thread.start()
        started_at = time.monotonic()
        has_hinted = False
        while not (self._done.wait(CHECK_EVERY_S) or stop.is_set()):
            heartbeat.beat(worked=self._has_worked)
            is_silent = not (self._has_worked or self._source_waits.is_set())
            if is_silent and not has_hinted and time.monotonic() - started_at > HINT_AFTER_S:
                log.warning("No frame from the source yet. Is it sending, and is its name right?")
                has_hinted = True
            self._limit.start_if_all_are_ready()
            if self._limit.is_overdue():
                break
        heartbeat.expect_long_task()
        self._done.set()
        thread.join(LAST_READ_S)

    def raise_any_failure(self) -> None:
        if self._outcome.done():
            self._outcome.result()

    def _read(self) -> None:
        try:
            self._warm_up()
            arrivals = endless(self._source, self._done) if self._forever else self._source.captures(self._done)
            for arrival in arrivals:
                if self._done.is_set():
                    break
                self._pass_on(arrival)
            self._outcome.set_result(None)
        except BaseException as error:
            self._outcome.set_exception(error)
        self._done.set()

    def _warm_up(self) -> None:
        preview = self._source.preview()
        if preview is not None:
            self._source_waits.set()
            self._feed.send_warm_up(preview)
            self._feed.server.taken.wait()

    def _pass_on(self, arrival: Arrival) -> None:
        if isinstance(arrival, Capture):
            self._publish(arrival)
        elif isinstance(arrival, Dropped):
            self._feed.drop(arrival.reason, arrival.count)
        elif isinstance(arrival, Tracking):
            self._feed.server.track([arrival.message])
        elif isinstance(arrival, EndOfFeed):
            self._start_next_feed()
        else:
            self._feed.malformed += 1

    def _start_next_feed(self) -> None:
        self._feed.start_next()
        if self._recording:
            self._recording.finish_file()
        if self._deinterlacer:
            self._deinterlacer = Deinterlacer()

    def _publish(self, capture: Capture) -> None:
        self._limit.start_if_first_frame(capture.captured_ns)
        if self._limit.excludes(capture.captured_ns):
            self._done.set()
            return
        raw = checked(capture.pixels)
        pixels = self._deinterlacer(raw, capture.fields) if self._deinterlacer else raw
        facts = self._feed.publish(replace(capture, pixels=pixels))
        self._has_worked = True
        if self._recording:
            self._recording.add(Frame(raw, facts), capture.fields)
