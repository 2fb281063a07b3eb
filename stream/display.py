"""The third stage: hand each frame to the sinks, and keep the statistics."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from threading import Event

from .frame import Wish
from .intake import Intake
from .links.inlet import Inlet
from .links.keys import Keys
from .links.tracking import following_tracking
from .sinks import open_sink
from .sinks.contract import SinkOptions, Stage
from .statistics import Report, Statistics


def run_display(
    sinks: Sequence[str],
    upstream: str,
    budget_ms: float,
    options: SinkOptions,
    stop: Event,
    keys: Keys | None,
    conclude: Callable[[Report], None],
) -> None:
    with ExitStack() as stack:
        inlet = stack.enter_context(closing(Inlet(upstream, keys)))
        intake = Intake(inlet, "display", budget_ms)
        statistics = Statistics(budget_ms, intake.ledger)

        def pass_on(wish: Wish) -> None:
            inlet.wish = wish

        stage = Stage(statistics, options, pass_on, stop)
        opened = [stack.enter_context(closing(open_sink(name, stage))) for name in sinks]

        def track(messages: Sequence[bytes], lost: int) -> None:
            statistics.skipped["tracking"] += lost
            for sink in opened:
                sink.track(messages)

        wanted = Event()
        if any(sink.wants_tracking for sink in opened):
            wanted.set()
            stack.enter_context(following_tracking(upstream, keys, wanted, track))
        for frame in intake.frames(stop):
            if frame.facts.rehearsal:
                for sink in opened:
                    sink.get_ready(frame)
                continue
            for sink in opened:
                sink.show(frame)
            statistics.record(frame.facts.stamped("sink"))
        if statistics.shown or intake.ended:
            conclude(statistics.report(intake.tally))
