"""The third stage: hand each frame to the sinks, and keep the statistics."""

import gc
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event

from ...engines.errors import UnspeckleError
from ..links.client import FrameClient
from ..links.keys import Keys
from ..links.tracking import following_tracking
from ..monitoring.drop_counter import DropCounter
from ..monitoring.statistics import Report, Statistics
from ..monitoring.trace import Trace
from ..sinks.contract import SinkContext, SinkOptions
from ..sinks.group import SinkGroup
from ..supervision.heartbeat import Heartbeat
from ..supervision.run_state import RunState, was_restarted
from .choices import Choices
from .raw_fallback import frames_or_raw
from .receiver import FrameReceiver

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
    forever: bool = False


def run_display(plan: DisplayPlan, stop: Event, heartbeat: Heartbeat, conclude: Callable[[Report], None]) -> None:
    state = RunState.of_this_run()
    statistics = state.read("statistics", Statistics) or Statistics(plan.budget_ms, DropCounter("display_busy"))
    statistics.counter.interrupted = was_restarted()
    restarts = partial(_restarts, state, statistics)

    def finish() -> None:
        statistics.fail(receiver.tally.recording_failure)
        if statistics.counter.captured or receiver.ended or stop.is_set():
            conclude(statistics.report(receiver.tally, restarts()))

    # However the loop ends, the stack closes the sinks first, as that can fail, and then gives the report.
    with ExitStack() as stack:
        client = stack.enter_context(closing(FrameClient(plan.upstream, plan.keys)))
        receiver = FrameReceiver(client, "display", plan.budget_ms, statistics.counter, forever=plan.forever)
        trace = stack.enter_context(closing(Trace(plan.trace))) if plan.trace else None
        choices = Choices(client)
        until_reported = stack.enter_context(ExitStack())
        stack.callback(finish)
        sinks = SinkGroup(SinkContext(statistics, plan.options, choices.choose, stop, trace))
        receiver.between_feeds = partial(sinks.end_feed, is_last=False)
        stack.callback(sinks.close)
        stack.callback(heartbeat.expect_long_task)
        for name in plan.sinks:
            sink = sinks.open(name)
            if sink.saves_on_close:
                until_reported.enter_context(heartbeat.saving())
        _forward_tracking(plan, sinks, statistics, stack)
        if plan.metrics_port:
            from ..monitoring.metrics import serve_metrics

            serve_metrics(plan.metrics_port, statistics, restarts)
        gc.freeze()

        noted_at = 0.0
        for frame in frames_or_raw(receiver, plan.raw, plan.keys, stop, heartbeat):
            if frame.facts.warm_up:
                heartbeat.expect_long_task()
                sinks.get_ready(frame)
                continue
            statistics.fail(frame.facts.tally.recording_failure)
            choices.follow(frame.facts.filter_status)
            sinks.show(frame)

            facts = frame.facts.stamped("sink")
            statistics.record(facts)
            client.took(facts)
            if trace:
                trace.shown(facts, frame.pixels.shape)
            if time.monotonic() - noted_at > NOTE_EVERY_S:  # for the display that follows, should this one die
                noted_at = time.monotonic()
                state.write("statistics", statistics)
        if receiver.ended:
            sinks.end_feed(is_last=True)
    if statistics.failures:
        raise UnspeckleError(f"not every frame was delivered: {'; '.join(statistics.failures)}")


def _restarts(state: RunState, statistics: Statistics) -> int:
    """Only a supervisor knows of this stage's own restarts. Without one, those of the stages before are counted."""
    by_supervisor = state.read("restarts", int)
    return statistics.counter.restarts if by_supervisor is None else by_supervisor


def _forward_tracking(plan: DisplayPlan, sinks: SinkGroup, statistics: Statistics, stack: ExitStack) -> None:
    def deliver(messages: Sequence[bytes], lost: int) -> None:
        statistics.skip("tracking", lost)
        sinks.track(messages)

    if any(sink.wants_tracking for sink in sinks.sinks):
        wanted = Event()
        wanted.set()
        stack.enter_context(following_tracking(plan.upstream, plan.keys, wanted, deliver))
