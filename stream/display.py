"""The third stage: hand each frame to the sinks, and keep the statistics."""

import gc
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from .frame import Wish
from .intake import Intake
from .ledger import Ledger
from .links.inlet import Inlet
from .links.keys import Keys
from .links.tracking import following_tracking
from .pulse import pulse
from .sinks import open_sink
from .sinks.contract import Sink, SinkOptions, Stage
from .standby import frames_or_raw
from .statistics import Report, Statistics
from .trace import Trace

NOTE_EVERY_S = 0.5


@dataclass(frozen=True)
class DisplayPlan:
    sinks: Sequence[str]
    upstream: str
    raw: str | None
    budget_ms: float
    options: SinkOptions
    keys: Keys | None
    metrics_port: int | None
    trace: Path | None


def run_display(plan: DisplayPlan, stop: Event, conclude: Callable[[Report], None]) -> None:
    statistics = pulse.notes.read("statistics", Statistics) or Statistics(plan.budget_ms, Ledger("display_busy"))
    statistics.ledger.interrupted = pulse.restarted

    def restarts() -> int:
        # Only a supervisor knows of this stage's own restarts.
        counted = pulse.notes.read("restarts", int)
        return statistics.ledger.restarts if counted is None else counted

    with ExitStack() as stack:
        inlet = stack.enter_context(closing(Inlet(plan.upstream, plan.keys)))
        intake = Intake(inlet, "display", plan.budget_ms, statistics.ledger)
        trace = stack.enter_context(closing(Trace(plan.trace))) if plan.trace else None

        def pass_on(wish: Wish) -> None:
            inlet.wish = wish

        stage = Stage(statistics, plan.options, pass_on, stop, trace)
        sinks = [stack.enter_context(closing(open_sink(name, stage))) for name in plan.sinks]
        _forward_tracking(plan, sinks, statistics, stack)
        if plan.metrics_port:
            from .metrics import serve_metrics

            serve_metrics(plan.metrics_port, statistics, restarts)
        gc.freeze()
        noted_at = 0.0
        for frame in frames_or_raw(intake, plan.raw, plan.keys, stop):
            if frame.facts.rehearsal:
                pulse.excuse()
                for sink in sinks:
                    sink.get_ready(frame)
                continue
            for sink in sinks:
                sink.show(frame)
            statistics.record(facts := frame.facts.stamped("sink"))
            inlet.took(facts)
            if trace:
                trace.shown(facts)
            if time.monotonic() - noted_at > NOTE_EVERY_S:
                noted_at = time.monotonic()
                pulse.notes.write("statistics", statistics)
        pulse.excuse()
        if statistics.shown or intake.ended:
            conclude(statistics.report(intake.tally, restarts()))


def _forward_tracking(plan: DisplayPlan, sinks: Sequence[Sink], statistics: Statistics, stack: ExitStack) -> None:
    def deliver(messages: Sequence[bytes], lost: int) -> None:
        statistics.skip("tracking", lost)
        for sink in sinks:
            sink.track(messages)

    if any(sink.wants_tracking for sink in sinks):
        wanted = Event()
        wanted.set()
        stack.enter_context(following_tracking(plan.upstream, plan.keys, wanted, deliver))
