"""When `--seconds` is up."""

import time
from threading import Event

from ..supervision.run_state import RunState

ALL_READY = "ready"  # the worker claims it once the display is done with a frame
_STALLED_NS = 100_000_000  # with no frame this long after the deadline, the clock ends the run


class TimeLimit:
    """A live source cannot wait while the other stages load, so under `live` its time starts when they are ready."""

    def __init__(self, seconds: float | None, state: RunState, source_waits: Event) -> None:
        self._seconds = seconds
        self._state = state
        self._source_waits = source_waits
        self._deadline_ns = state.read("deadline", int)  # from before a restart

    def start_if_first_frame(self, captured_ns: int) -> None:
        if self._is_to_start and self._starts_at_first_frame:
            self._start(captured_ns)

    def start_if_all_are_ready(self) -> None:
        if self._is_to_start and not self._starts_at_first_frame and self._state.is_claimed(ALL_READY):
            self._start(time.monotonic_ns())

    def excludes(self, captured_ns: int) -> bool:
        return self._deadline_ns is not None and captured_ns >= self._deadline_ns

    def is_overdue(self) -> bool:
        """To be asked regularly, as a source may stall."""
        return self._deadline_ns is not None and time.monotonic_ns() > self._deadline_ns + _STALLED_NS

    @property
    def _is_to_start(self) -> bool:
        return self._seconds is not None and self._deadline_ns is None

    @property
    def _starts_at_first_frame(self) -> bool:
        return self._source_waits.is_set() or not self._state.is_shared

    def _start(self, at_ns: int) -> None:
        assert self._seconds is not None
        self._deadline_ns = at_ns + round(self._seconds * 1e9)
        self._state.write("deadline", self._deadline_ns)
