"""What a live run says and writes when it ends."""

from contextlib import suppress
from pathlib import Path

import msgspec

from ..engines.catalogue import UNFILTERED
from ..engines.storage.atomic import write_atomically
from ..stream.frame import Tally
from ..stream.monitoring.drop_counter import DropCounter
from ..stream.monitoring.statistics import Report, Statistics
from ..stream.supervision.run_state import RunState


def conclude(stats: Path | None, state: RunState, report: Report) -> None:
    state.write("concluded", True)
    if not report.captured and state.is_claimed("failure"):  # the run was refused, and never began
        return
    with suppress(OSError):  # the terminal has closed, which must not cost the statistics
        _print_summary(report)
    if stats:
        write_atomically(stats, msgspec.json.format(msgspec.json.encode(report)))


def _print_summary(report: Report) -> None:
    if report.captured:
        filtered = [f"{count} by {name}" for name, count in report.engines.items() if name != UNFILTERED]
        engines = ", ".join([*filtered, f"{report.engines.get(UNFILTERED, 0)} unfiltered"])
        latency = f"; latency p50 {report.latency_ms.p50} ms, p99 {report.latency_ms.p99} ms" if report.shown else ""
        if report.paint_ms.p50 is not None:
            latency += f"; to paint p50 {report.paint_ms.p50} ms, p99 {report.paint_ms.p99} ms"
        print(f"Showed {report.shown} of {report.captured} frames ({engines}), {report.late} late{latency}", flush=True)
    for name, count in report.skipped.items():
        print(f"Too slow for {count} frames or messages: {name.replace('_', ' ')}", flush=True)


def conclude_for_display(stats: Path | None, state: RunState, budget_ms: float) -> None:
    """From its last notes, if it was killed or never started."""
    if not state.read("concluded", bool):
        statistics = state.read("statistics", Statistics) or Statistics(budget_ms, DropCounter("display_busy"))
        conclude(stats, state, statistics.report(Tally(0, 0), state.read("restarts", int) or 0))
