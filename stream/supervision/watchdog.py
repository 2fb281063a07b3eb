"""Tells a stage that hangs from one that is merely slow. Both miss their heartbeats, but a slow one uses the CPU."""

import time
from contextlib import suppress

import psutil

from .heartbeat import PATIENCE_S

# A stage hangs when, for longer than this, it has been:
STOPPED_S = 0.3  # stopped by a signal
IDLE_S = 0.5  # overdue with its heartbeat, and idle
SPINNING_S = 120.0  # overdue with its heartbeat, however busy

BUSY_SHARE = 0.1  # of a core; less is idle
SHORTEST_SAMPLE_S = 0.3  # the system counts CPU time too coarsely for a shorter one
OWN_PAUSE_S = 0.5  # after such a gap between readings, we stood still ourselves, as when a container is paused


def cpu_time_s(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


class Watchdog:
    """For one process. `check` it many times a second."""

    def __init__(self, process: psutil.Process) -> None:
        now = time.monotonic()
        self.found_a_hang = False
        self._process = process
        self._checked_at = now
        self._running_at = now  # when it was last seen not to be stopped
        self._working_at = now  # when it was last seen busy, or on time with its heartbeat
        self._cpu_s_when_working = 0.0
        self._excused_until = now

    def check(self, beat_due_at: float) -> None:
        now = time.monotonic()
        if now - self._checked_at > OWN_PAUSE_S:
            self._running_at = now
            self._working_at = now
            self._excused_until = now + PATIENCE_S
        self._checked_at = now
        overdue_s = now - max(beat_due_at, self._excused_until)
        with suppress(psutil.Error):
            self._read_process(now, is_on_time=overdue_s < 0)

        if time.monotonic() - now > OWN_PAUSE_S:  # paused in mid-check, so these readings do not belong together
            self.found_a_hang = False
        else:
            is_stopped = now - self._running_at > STOPPED_S
            is_idle = now - self._working_at > IDLE_S
            self.found_a_hang = is_stopped or is_idle or overdue_s > SPINNING_S

    def _read_process(self, now: float, *, is_on_time: bool) -> None:
        if self._process.status() != psutil.STATUS_STOPPED:
            self._running_at = now
        cpu_s = cpu_time_s(self._process)
        sample_s = max(now - self._working_at, SHORTEST_SAMPLE_S)
        is_busy = cpu_s - self._cpu_s_when_working > BUSY_SHARE * sample_s
        if is_busy or is_on_time:
            self._working_at = now
            self._cpu_s_when_working = cpu_s
