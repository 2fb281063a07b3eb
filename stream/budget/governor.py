"""Chooses the rung of a ladder of engines that holds the latency budget. It has no clock and does no work itself."""

import math
from collections import deque
from statistics import median

from .pacer import waiting_ms
from .rules import LONGEST_WINDOW, RULES, Rule, Timing

RECENT_FRAMES = 30  # from which the usual step, overhead and latency are taken
PASSES_TO_STEP_UP = 2
RELAPSE_WITHIN_MS = 3000  # a step down so soon after a step up shows that the trials misled. A later one is new load.

# The waits before the next trial.
PROMPT_WAIT_MS = 250  # at the start, and after a trial that passed
FIRST_WAIT_MS = 1000  # after a step down. It doubles with each failed trial in a row, or with each relapse.
PATIENT_WAIT_MS = 4000  # the most that failed trials lead to, and the most at all while frames are unfiltered
LONGEST_WAIT_MS = 30_000
STEPS_BETWEEN_TRIALS = 100  # a trial filters three frames, so failed ones take 3% of a running filter's time


class Governor:
    """Rung 0 is the chosen engine, each later one is cheaper, and the last is the unfiltered frame.

    It steps down when real frames break one of the RULES. It steps up only after trials in the background have shown
    that the rung above would keep them, so a wrong guess seldom reaches the screen.
    """

    def __init__(self, budget_ms: float, rungs: int, start: int, now_ms: float) -> None:
        self.rung = start
        self._budget_ms = budget_ms
        self._unfiltered_rung = rungs - 1
        self._timings: deque[Timing] = deque(maxlen=LONGEST_WINDOW)  # since the last change of rung
        self._overheads_ms: deque[float] = deque([0.0], maxlen=RECENT_FRAMES)  # latency outside the step
        self._interval_ms = math.inf
        self._passes = 0
        self._next_trial_at_ms = now_ms + PROMPT_WAIT_MS
        self._wait_after_failure_ms = FIRST_WAIT_MS
        self._wait_after_step_down_ms = FIRST_WAIT_MS
        self._stepped_up_at_ms = -math.inf

    @property
    def usual_step_ms(self) -> float | None:
        """On the rung in use. None until it has had a frame."""
        return median(timing.step_ms for timing in self._recent) if self._timings else None

    @property
    def best_latency_ms(self) -> float:
        """Of the recent frames on the rung in use."""
        return min((timing.latency_ms for timing in self._recent), default=math.inf)

    @property
    def out_of_reach(self) -> bool:
        """Even unfiltered frames miss the budget."""
        return self._is_unfiltered and len(self._recent) == RECENT_FRAMES and self.best_latency_ms > self._budget_ms

    def observe(self, now_ms: float, latency_ms: float, step_ms: float, interval_ms: float) -> None:
        """A new picture took `latency_ms` in all, `step_ms` of it in the worker. `interval_ms` is the source's."""
        self._timings.append(Timing(step_ms, latency_ms))
        self._overheads_ms.append(latency_ms - step_ms)
        self._interval_ms = interval_ms
        if self._is_unfiltered:
            return
        timings = list(self._timings)
        if any(rule.is_broken(timings, self._budget_ms) for rule in self._rules_for(self.rung)):
            self._step_down(now_ms)

    def trial_due(self, now_ms: float) -> int | None:
        """The rung to try in the background now, if any."""
        if self.rung == 0 or now_ms < self._next_trial_at_ms:
            return None
        # If even the filter in use would fail that trial, a slower one would too, and would only make frames late.
        if not self._is_unfiltered and not self._would_pass(self.rung - 1, self.usual_step_ms or 0.0):
            return None
        return self.rung - 1

    def tried(self, now_ms: float, rung: int, step_ms: float) -> None:
        if rung != self.rung - 1:  # a step down has overtaken this trial
            return
        if not self._would_pass(rung, step_ms):
            self._back_off(now_ms, step_ms)
            return
        self._passes += 1
        self._wait(now_ms, PROMPT_WAIT_MS)
        if self._passes == PASSES_TO_STEP_UP:
            self._stepped_up_at_ms = now_ms
            self._move_to(rung)

    @property
    def _recent(self) -> list[Timing]:
        return list(self._timings)[-RECENT_FRAMES:]

    @property
    def _is_unfiltered(self) -> bool:
        return self.rung == self._unfiltered_rung

    def _rules_for(self, rung: int) -> list[Rule]:
        has_filter_below = rung + 1 < self._unfiltered_rung
        return [rule for rule in RULES.values() if has_filter_below or rule.may_end_filtering]

    def _would_pass(self, rung: int, step_ms: float) -> bool:
        # From the lower third, as frames that met a backlog or a trial say little about the usual one.
        overhead_ms = sorted(self._overheads_ms)[len(self._overheads_ms) // 3]
        expected = Timing(step_ms, latency_ms=waiting_ms(step_ms, self._interval_ms) + step_ms + overhead_ms)
        return all(rule.leaves_headroom(expected, self._budget_ms) for rule in self._rules_for(rung))

    def _step_down(self, now_ms: float) -> None:
        if now_ms - self._stepped_up_at_ms < RELAPSE_WITHIN_MS:
            self._wait_after_step_down_ms = min(2 * self._wait_after_step_down_ms, LONGEST_WAIT_MS)
        else:
            self._wait_after_step_down_ms = FIRST_WAIT_MS
        self._move_to(self.rung + 1)
        self._wait(now_ms, self._wait_after_step_down_ms)

    def _back_off(self, now_ms: float, step_ms: float) -> None:
        self._passes = 0
        self._wait_after_failure_ms = min(2 * self._wait_after_failure_ms, PATIENT_WAIT_MS)
        if self._is_unfiltered:
            self._wait(now_ms, self._wait_after_failure_ms)
        else:
            self._wait(now_ms, max(self._wait_after_failure_ms, STEPS_BETWEEN_TRIALS * step_ms))

    def _wait(self, now_ms: float, wait_ms: float) -> None:
        longest_ms = PATIENT_WAIT_MS if self._is_unfiltered else LONGEST_WAIT_MS
        self._next_trial_at_ms = now_ms + min(wait_ms, longest_ms)

    def _move_to(self, rung: int) -> None:
        self.rung = rung
        self._timings.clear()
        self._passes = 0
        self._wait_after_failure_ms = FIRST_WAIT_MS
