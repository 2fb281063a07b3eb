"""A profile for the terminal, for Perfetto and for a browser."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np
from rich.console import Console
from rich.table import Table

from ...engines.errors import UnspeckleError
from ...engines.storage.atomic import write_atomically
from ...stream.monitoring.trace import Painted, Shown
from ..profiler.analysis import Profile, Run, Spread
from ..profiler.conditions import comparison
from ..profiler.timeline import Moment, dropped_frames, judged_frames, latency_ms, painted_frames, shown_frames
from .pages import WARNING, is_rendered, render, scanner_sentence, scanner_use

Traces = Mapping[str, Sequence[Shown | Painted]]
FIGURES_FILE = "profile.json"
TRACE_FILE = "trace.json"
PAGE_FILE = "report.html"
FILES = (FIGURES_FILE, TRACE_FILE, PAGE_FILE)
TEMPLATE = "profile.html"
TIMELINE_POINTS = 900
BINS = 45
STAGES = {
    "capture": "Reading and decoding the frame",
    "to_worker": "The way to the worker, and waiting for it",
    "masks": "Finding tissue and graphics",
    "pre": "Preparing the engine's input",
    "inference": "The engine",
    "temporal": "Steadying the result with earlier frames",
    "post": "Blending the result into the frame",
    "to_display": "The way to the display",
    "sink": "Handing the frame to the sinks",
    "encode": "Packing it for the browser",
    "paint": "Waiting for the tab, the way there, and drawing it",
    "capture to sink": "All stages up to the sinks, for the frames that were shown",
    "capture to paint": "All stages, for the frames that a tab painted",
    "the same, with drops": "A dropped frame counts too, until a newer one is shown. Its p99 decides the verdict",
}
DROP_REASONS = {
    "source_busy": "A newer frame came before the source was free",
    "worker_busy": "A newer frame came before the worker was free",
    "display_busy": "A newer frame came before the display was free",
    "paced": "It was too old to be filtered in time, and a newer one was near",
    "stale": "It had waited for longer than the budget",
    "corrupt": "Its checksum was wrong, or the decoder would have had to guess part of it",
    "restart": "It was on its way when a stage went down",
}


def read_profile(folder: Path) -> Profile:
    try:
        return msgspec.json.decode((folder / FIGURES_FILE).read_text(encoding="utf-8-sig"), type=Profile)
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise UnspeckleError(f"{folder} holds no readable profile; give the output folder of an earlier one") from error


def foreign_files(folder: Path) -> list[str]:
    """Those that a profile would replace, and that no profile wrote."""

    def is_ours(name: str) -> bool:
        try:
            first_run = read_profile(folder).runs[0].name
            if name == TRACE_FILE:
                first_event = msgspec.json.decode((folder / name).read_bytes())["traceEvents"][0]
                return bool(first_event["args"]["name"] == first_run)
            if name == PAGE_FILE:
                return is_rendered(folder / name, TEMPLATE)
            return True
        except (UnspeckleError, OSError, msgspec.DecodeError, LookupError, TypeError):
            return False

    return [name for name in FILES if os.path.lexists(folder / name) and not is_ours(name)]


def counterpart(run: Run, earlier: Profile | None) -> Run | None:
    """The earlier run of the same name, or else the first."""
    if earlier is None:
        return None
    return next((each for each in earlier.runs if each.name == run.name), earlier.runs[0])


def scanner_use_in(run: Run) -> str:
    return scanner_use(run.not_adapted or {}, run.statistics.shown, "frames")


def cautions(run: Run, earlier: Profile | None) -> list[str]:
    """What could be misread in its figures."""
    lines = [] if run.not_adapted is None else [scanner_sentence(scanner_use_in(run), not run.not_adapted)]
    if before := counterpart(run, earlier):
        warning, conditions = comparison(run.conditions, before.conditions)
        lines += [WARNING + warning, *conditions] if warning else conditions
    return lines


def _has_warning(run: Run, earlier: Profile | None) -> bool:
    before = counterpart(run, earlier)
    return bool(before and comparison(run.conditions, before.conditions)[0]) or bool(run.not_adapted)


def rows(run: Run) -> dict[str, Spread]:
    painted = {"capture to paint": run.painted_ms} if run.painted_ms else {}
    return run.stages_ms | {"capture to sink": run.latency_ms, **painted, "the same, with drops": run.due_ms}


def print_profile(profile: Profile, earlier: Profile | None) -> None:
    console = Console(markup=False, highlight=False, soft_wrap=True)
    for run in profile.runs:
        before = counterpart(run, earlier)
        table = Table("ms", *Spread.__struct_fields__, box=None)
        if before:
            table.add_column("p95 change")
        for column in table.columns[1:]:
            column.justify = "right"
        for name, spread in rows(run).items():
            change = [f"{spread.p95 - rows(before)[name].p95:+.2f}"] if before and name in rows(before) else []
            table.add_row(name, *(f"{value:.2f}" for value in msgspec.structs.astuple(spread)), *change)
        console.print(f"\n{run.name}" + (f", against the earlier {before.name}" if before else ""))
        console.print(table)
        console.print(*summary(run), *cautions(run, earlier), sep="\n")
    if glass := profile.glass_to_glass_ms:
        console.print(f"Glass to glass: p50 {glass.p50:.0f} ms, p95 {glass.p95:.0f} ms, max {glass.max:.0f} ms")
    console.print(profile.unseen)


def summary(run: Run) -> list[str]:
    statistics = run.statistics
    worst = run.worst
    drops = ", ".join(f"{count} {reason}" for reason, count in statistics.dropped.items()) or "none"
    slowest = max(worst.stages_ms, key=worst.stages_ms.__getitem__)
    verdict = "Within" if run.within_budget else "MISSED"
    unfiltered = f", and {run.unfiltered} of {statistics.shown} frames went out unfiltered" if run.unfiltered else ""
    engines = ", ".join(f"{count} by {name}" for name, count in statistics.engines.items())
    end = "paint" if run.painted_ms else "the sinks"
    return [
        f"{verdict} the budget of {statistics.budget_ms:g} ms, from capture to {end}: "
        f"p99 with drops is {run.due_ms.p99:.1f} ms{unfiltered}.",
        f"Shown: {statistics.shown} of {statistics.captured} ({engines}). Dropped: {drops}.",
        f"Worst: frame {worst.number} at {worst.at_s:.2f} s took {worst.latency_ms:.1f} ms, "
        f"{worst.stages_ms[slowest]:.1f} of them in {slowest}.",
        f"Bottleneck: {run.bottleneck}. To gain time: {run.advice}.",
    ]


def perfetto_events(traces: Traces) -> list[dict[str, object]]:
    """In the Trace Event format: a process for each run, and a track for each stage."""
    events: list[dict[str, object]] = []
    for process, (name, trace) in enumerate(traces.items(), 1):
        frames = shown_frames(trace)
        tracks: dict[str, int] = {}
        painted = {frame.number: frame for frame in painted_frames(trace)}
        events.append({"ph": "M", "name": "process_name", "pid": process, "args": {"name": name}})
        for frame in frames:
            start_ns = frame.captured_ns
            for stage, end_ns in painted.get(frame.number, frame).stamps_ns.items():
                place = {"pid": process, "tid": tracks.setdefault(stage, len(tracks) + 1)}
                times = {"ts": (start_ns - frames[0].captured_ns) / 1e3, "dur": max(0, end_ns - start_ns) / 1e3}
                events.append({"ph": "X", "name": stage, **place, **times, "args": {"frame": frame.number}})
                start_ns = end_ns
        for stage, track in tracks.items():
            events.append({"ph": "M", "name": "thread_name", "pid": process, "tid": track, "args": {"name": stage}})
    return events


def _charts(run: Run, trace: Sequence[Shown | Painted]) -> dict[str, object]:
    """Places are in percent of a chart's width and height."""
    frames = judged_frames(trace)
    shown = [Moment(frame.captured_ns, latency_ms(frame)) for frame in frames]
    dropped = dropped_frames(frames)
    top_ms = 1.15 * max(run.statistics.budget_ms, run.due_ms.max)
    start_ns = shown[0].due_ns
    span_ns = max(1, max(shown + dropped).due_ns - start_ns)

    def points(moments: list[Moment]) -> list[tuple[float, float]]:
        """The worst of each stretch, so that a long run's spikes still show."""
        stretch = math.ceil(len(moments) / TIMELINE_POINTS) or 1
        peaks = (
            max(moments[at : at + stretch], key=lambda each: each.latency_ms) for at in range(0, len(moments), stretch)
        )
        return [(round(100 * (ns - start_ns) / span_ns, 2), round(100 * ms / top_ms, 2)) for ns, ms in peaks]

    counts = np.array([np.histogram([ms for _, ms in each], BINS, (0, top_ms))[0] for each in (shown, dropped)])
    return {
        "top_ms": top_ms,
        "seconds": span_ns / 1e9,
        "budget": 100 * run.statistics.budget_ms / top_ms,
        "shown": points(shown),
        "dropped": points(sorted(dropped)),
        "bars": np.ceil(100 * counts.T / counts.sum(0).max()).tolist(),
    }


def write_reports(folder: Path, profile: Profile, traces: Traces, earlier: Profile | None) -> None:
    dropped_for = {reason for run in profile.runs for reason in run.statistics.dropped}
    page = render(
        TEMPLATE,
        [line for run in profile.runs for line in (f"{run.name}: {summary(run)[0]}", *cautions(run, earlier))],
        profile.about,
        failed=not all(run.within_budget for run in profile.runs),
        profile=profile,
        charts={run.name: _charts(run, traces[run.name]) for run in profile.runs},
        earlier=earlier,
        rows=rows,
        summary=summary,
        counterpart=counterpart,
        caution=any(_has_warning(run, earlier) for run in profile.runs),
        stages={name: meaning for name, meaning in STAGES.items() if any(name in rows(run) for run in profile.runs)},
        drop_reasons={name: meaning for name, meaning in DROP_REASONS.items() if name in dropped_for},
    )
    write_atomically(folder / FIGURES_FILE, msgspec.json.format(msgspec.json.encode(profile)))
    write_atomically(folder / TRACE_FILE, msgspec.json.encode({"traceEvents": perfetto_events(traces)}))
    write_atomically(folder / PAGE_FILE, page)
