"""The rules by which the governor leaves an engine. docs/latency.md explains them with an example."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

HEADROOM = 0.85  # an engine is returned to only if it stays within this share of each rule's limit


@dataclass(frozen=True)
class Timing:
    """Of one frame."""

    step_ms: float  # in the worker
    latency_ms: float  # from capture to the sinks, the step included


@dataclass(frozen=True)
class Rule:
    """It is broken when `measure` was over `budgets` times the budget in `frames` of the last `window` frames."""

    measure: Literal["step_ms", "latency_ms"]
    budgets: float
    frames: int
    window: int
    may_end_filtering: bool

    def is_broken(self, timings: Sequence[Timing], budget_ms: float) -> bool:
        over = sum(self._budgets_used(timing, budget_ms) > self.budgets for timing in timings[-self.window :])
        return over >= self.frames

    def leaves_headroom(self, timing: Timing, budget_ms: float) -> bool:
        return self._budgets_used(timing, budget_ms) <= HEADROOM * self.budgets

    def _budgets_used(self, timing: Timing, budget_ms: float) -> float:
        duration_ms: float = getattr(timing, self.measure)
        return duration_ms / budget_ms


# A frame that is a little late is a smaller loss than an unfiltered one, so the first rule never ends the filtering.
# The next two wait for a second or more, so that the last filter outlasts a passing load.
RULES = {
    "late": Rule("latency_ms", budgets=1, frames=8, window=15, may_end_filtering=False),
    "very late": Rule("latency_ms", budgets=1.5, frames=48, window=60, may_end_filtering=True),
    "slow": Rule("step_ms", budgets=1, frames=30, window=60, may_end_filtering=True),
    "very slow": Rule("step_ms", budgets=3, frames=2, window=2, may_end_filtering=True),
}
LONGEST_WINDOW = max(rule.window for rule in RULES.values())
