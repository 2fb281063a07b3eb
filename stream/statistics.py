"""What a live run did, in memory that does not grow with its length."""

from collections import Counter, defaultdict

import msgspec

from ..engines.catalogue import UNFILTERED
from .frame import Facts, Tally
from .ledger import Ledger


class Percentiles(msgspec.Struct, frozen=True):
    p50: float | None
    p95: float | None
    p99: float | None
    max: float | None


class Distribution:
    """Durations, kept to three significant digits."""

    def __init__(self) -> None:
        self._counts: Counter[float] = Counter()

    def add(self, duration_ms: float) -> None:
        self._counts[float(f"{round(duration_ms, 3):.3g}")] += 1

    def percentile(self, percent: int) -> float | None:
        """By nearest rank."""
        rank = -(-self._counts.total() * percent // 100)
        for value in sorted(self._counts):
            rank -= self._counts[value]
            if rank <= 0:
                return value
        return None

    def summary(self) -> Percentiles:
        return Percentiles(*map(self.percentile, (50, 95, 99, 100)))


class Report(msgspec.Struct, frozen=True):
    """The `--stats` file. docs/live.md describes each field."""

    format_version: int
    captured: int
    shown: int
    dropped: dict[str, int]
    late: int
    budget_ms: float
    latency_ms: Percentiles
    clock_error_ms: float
    stages_ms: dict[str, Percentiles]
    paint_ms: Percentiles
    engines: dict[str, int]
    runtime: str
    restarts: int
    malformed: int
    skipped: dict[str, int]


class Statistics:
    def __init__(self, budget_ms: float, ledger: Ledger) -> None:
        self.budget_ms = budget_ms
        self.ledger = ledger
        self.shown = self.late = 0
        self.skipped: Counter[str] = Counter()  # by recorders and other sinks that could not keep up
        self.paint = Distribution()  # capture to paint, as viewers report it
        self._latency = Distribution()
        self._stages: defaultdict[str, Distribution] = defaultdict(Distribution)
        self._engines: Counter[str] = Counter()
        self._runtime = "none"
        self._clock_error_ns = 0

    def record(self, facts: Facts) -> None:
        """Enters a frame whose last stamp is its handover to the sinks."""
        before_ns = facts.captured_ns
        for stage, at_ns in facts.stamps_ns.items():
            self._stages[stage].add((at_ns - before_ns) / 1e6)
            before_ns = at_ns
        latency_ms = (before_ns - facts.captured_ns) / 1e6
        self._latency.add(latency_ms)
        self.shown += 1
        self._clock_error_ns = facts.clock_error_ns
        self.late += latency_ms > self.budget_ms
        self._engines[facts.engine] += 1
        if facts.treatment and facts.engine != UNFILTERED:
            self._runtime = facts.treatment.runtime

    def report(self, tally: Tally) -> Report:
        return Report(
            format_version=1,
            captured=self.ledger.captured,
            shown=self.shown,
            dropped=dict(self.ledger.dropped),
            late=self.late,
            budget_ms=self.budget_ms,
            latency_ms=self._latency.summary(),
            clock_error_ms=self._clock_error_ns / 1e6,
            stages_ms={stage: durations.summary() for stage, durations in self._stages.items()},
            paint_ms=self.paint.summary(),
            engines=dict(self._engines),
            runtime=self._runtime,
            restarts=self.ledger.restarts,
            malformed=tally.malformed,
            skipped=dict(self.skipped + Counter(raw_recording=tally.unrecorded)),
        )
