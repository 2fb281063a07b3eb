"""Passes over frames that are already too old to be filtered in time. It has no clock."""

import math
from collections import deque
from statistics import median

LOWEST_FPS = 20
LONGEST_GAP_MS = 1.05 * 1000 / LOWEST_FPS  # between frames that are shown, with room for a source's jitter
WINDOW_FRAMES = 15
LATE_FRAMES_IN_A_BACKLOG = 2


def waiting_ms(step_ms: float, interval_ms: float) -> float:
    """How long a frame may have to wait for an engine that takes `step_ms`, from a source with that interval."""
    if step_ms <= interval_ms:
        return 0.0
    # No frame waits if the pacer can take every second or third one, and still show enough of them.
    most_frames_in_a_gap = math.floor(LONGEST_GAP_MS / interval_ms)
    return 0.0 if step_ms <= most_frames_in_a_gap * interval_ms else interval_ms


class Pacer:
    """An engine that is slower than the source finds each frame older than the last, unless it waits for a new one."""

    def __init__(self, budget_ms: float) -> None:
        self._budget_ms = budget_ms
        self._costs_ms: deque[float] = deque(maxlen=WINDOW_FRAMES)
        self._ages_ms: deque[float] = deque(maxlen=4 * WINDOW_FRAMES)  # long enough to hold one that did not wait
        self._intervals_ms: deque[float] = deque(maxlen=WINDOW_FRAMES)
        self._strides: deque[int] = deque(maxlen=2 * WINDOW_FRAMES)
        self._late_in_a_row = 0
        self._last_gap_ms = 0.0

    @property
    def interval_ms(self) -> float:
        """The time between the source's frames."""
        return median(self._intervals_ms) if self._intervals_ms else math.inf

    @property
    def share_shown(self) -> float:
        """Of the source's recent frames."""
        if len(self._strides) < WINDOW_FRAMES:
            return 1.0
        return len(self._strides) / sum(self._strides)

    def observe(self, age_ms: float, cost_ms: float, gap_ms: float, stride: int) -> None:
        """A frame was `age_ms` old when the worker took it, and needed `cost_ms` from there to the sinks.

        It was captured `gap_ms` and `stride` frames after the one that was shown before it.
        """
        self._ages_ms.append(age_ms)
        self._costs_ms.append(cost_ms)
        self._intervals_ms.append(max(gap_ms / stride, 1e-3))
        self._strides.append(stride)
        self._last_gap_ms = gap_ms
        if age_ms + cost_ms > self._budget_ms:
            self._late_in_a_row += 1
        else:
            self._late_in_a_row = 0

    def should_skip(self, age_ms: float, gap_ms: float) -> bool:
        if not self._costs_ms:
            return False
        return self._would_be_late(age_ms) and self._next_would_be_newer(age_ms) and self._leaves_enough_frames(gap_ms)

    def _would_be_late(self, age_ms: float) -> bool:
        high_cost_ms = sorted(self._costs_ms)[len(self._costs_ms) * 4 // 5]
        return age_ms + high_cost_ms > self._budget_ms

    def _next_would_be_newer(self, age_ms: float) -> bool:
        """If the next frame would be late too, it must be much newer to be worth the loss of this one."""
        fresh_age_ms = min(self._ages_ms)
        next_would_fit = fresh_age_ms + median(self._costs_ms) <= self._budget_ms
        least_gain_ms = self.interval_ms / 8 if next_would_fit else self.interval_ms / 3
        return age_ms - fresh_age_ms > least_gain_ms

    def _leaves_enough_frames(self, gap_ms: float) -> bool:
        next_gap_ms = gap_ms + self.interval_ms
        if next_gap_ms <= LONGEST_GAP_MS:
            return True
        # At 30 fps any skip leaves too long a gap. To clear a backlog, it is enough that two gaps are short on average.
        has_backlog = self._late_in_a_row >= LATE_FRAMES_IN_A_BACKLOG
        return has_backlog and (next_gap_ms + self._last_gap_ms) / 2 <= LONGEST_GAP_MS
