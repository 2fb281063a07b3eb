"""Runs `live` and collects what it traced."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import typer

from ...engines.errors import UnspeckleError
from ...stream.monitoring.statistics import Report
from ...stream.monitoring.trace import Painted, Shown, read_trace
from ..option_groups import flags

FIRST_FRAME_S = 300.0  # room for a TensorRT build


def record(
    source: str, options: Sequence[str], seconds: float, meanwhile: Callable[[Callable[[], bool]], None] | None = None
) -> tuple[Report, list[Shown | Painted]]:
    """`meanwhile` runs beside it, and is given a test for whether it is still going."""
    with tempfile.TemporaryDirectory() as scratch:
        stats = Path(scratch, "stats.json")
        trace = Path(scratch, "trace.jsonl")
        arguments = ["live", *options, *flags(stats=stats, trace=trace), "--", source]
        with subprocess.Popen([sys.executable, "-P", "-m", "unspeckle", *arguments]) as live:
            try:
                deadline = time.monotonic() + seconds + FIRST_FRAME_S
                if meanwhile:
                    meanwhile(lambda: live.poll() is None and time.monotonic() < deadline)
                with suppress(subprocess.TimeoutExpired):
                    live.wait(deadline - time.monotonic())
            finally:
                live.terminate()
        if live.returncode:
            raise typer.Exit(live.returncode)  # it has said why
        report = msgspec.json.decode(stats.read_bytes(), type=Report) if stats.exists() else None
        if report is None or not report.shown:
            raise UnspeckleError("no frame was shown, so there is nothing to profile; check the source")
        if report.restarts:
            raise UnspeckleError(
                f"{report.restarts} stage(s) had to be restarted, so the trace has holes; run `unspeckle doctor`"
            )
        return report, read_trace(trace)
