"""What a live run did, in memory that does not grow with its length."""

import math

import msgspec

from ...engines.catalogue import UNFILTERED
from ..frame import Facts, Tally
from .drop_counter import DropCounter


class Percentiles(msgspec.Struct, frozen=True):
    p50: float | None
    p95: float | None
    p99: float | None
    max: float | None


class Distribution(msgspec.Struct):
    """Durations, kept to three significant digits."""

    counts: dict[float, int] = {}

    def add(self, duration_ms: float) -> None:
        value = float(f"{round(duration_ms, 2):.3g}")
        self.counts[value] = self.counts.get(value, 0) + 1

    def percentile(self, percent: int) -> float | None:
        """By nearest rank."""
        counts = dict(self.counts)  # another thread may be adding
        rank = math.ceil(sum(counts.values()) * percent / 100)
        for value in sorted(counts):
            rank -= counts[value]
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
    failures: list[str] = []
    gpu_failure: str | None = None


def stage_durations_ms(captured_ns: int, stamps_ns: dict[str, int]) -> dict[str, float]:
    """Each stage runs from the end of the one before it."""
    durations_ms = {}
    start_ns = captured_ns
    for stage, end_ns in stamps_ns.items():
        durations_ms[stage] = (end_ns - start_ns) / 1e6
        start_ns = end_ns
    return durations_ms


class Statistics(msgspec.Struct):
    """Plain data, so that it can outlive a restart of the display."""

    budget_ms: float
    counter: DropCounter
    shown: int = 0
    late: int = 0
    latency: Distribution = msgspec.field(default_factory=Distribution)
    paint: Distribution = msgspec.field(default_factory=Distribution)  # from capture, as viewers report it
    stages: dict[str, Distribution] = {}
    engines: dict[str, int] = {}
    skipped: dict[str, int] = {}  # by recorders and other sinks that could not keep up
    failures: list[str] = []  # why sinks or the raw recording stopped
    runtime: str = "none"
    gpu_failure: str | None = None
    clock_error_ns: int = 0

    def record(self, facts: Facts) -> None:
        """Enters a frame whose last stamp is its handover to the sinks."""
        durations_ms = stage_durations_ms(facts.captured_ns, facts.stamps_ns)
        for stage, duration_ms in durations_ms.items():
            self.stages.setdefault(stage, Distribution()).add(duration_ms)
        latency_ms = sum(durations_ms.values())
        self.latency.add(latency_ms)
        self.shown += 1
        if latency_ms > self.budget_ms:
            self.late += 1
        self.clock_error_ns = facts.clock_error_ns
        self.engines[facts.engine] = self.engines.get(facts.engine, 0) + 1
        if facts.filter_status and facts.filter_status.gpu_failure:
            self.gpu_failure = facts.filter_status.gpu_failure
        if facts.filter_status and facts.engine != UNFILTERED:
            self.runtime = facts.filter_status.runtime

    def fail(self, cause: str) -> None:
        if cause and cause not in self.failures:
            self.failures.append(cause)

    def skip(self, what: str, count: int = 1) -> None:
        if count > 0:
            self.skipped[what] = self.skipped.get(what, 0) + count

    def report(self, tally: Tally, restarts: int) -> Report:
        skipped = dict(self.skipped)
        if tally.unrecorded:
            skipped["raw_recording"] = tally.unrecorded
        return Report(
            format_version=1,
            captured=self.counter.captured,
            shown=self.shown,
            dropped=dict(self.counter.dropped),
            late=self.late,
            budget_ms=self.budget_ms,
            latency_ms=self.latency.summary(),
            clock_error_ms=self.clock_error_ns / 1e6,
            stages_ms={stage: durations.summary() for stage, durations in self.stages.items()},
            paint_ms=self.paint.summary(),
            engines=dict(self.engines),
            runtime=self.runtime,
            restarts=restarts,
            malformed=tally.malformed,
            skipped=skipped,
            failures=list(self.failures),
            gpu_failure=self.gpu_failure,
        )
