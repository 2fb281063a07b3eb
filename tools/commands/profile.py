"""`unspeckle profile`."""

from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Annotated

import msgspec
from typer import Option

from ...engines.catalogue import DEFAULT_ENGINE, UNFILTERED, find_engine
from ...engines.errors import UnspeckleError
from ...engines.storage.atomic import check_writable
from ...stream.endpoints.addresses import redacted
from .. import options
from ..option_groups import flags
from ..profiler.analysis import Profile, Spread, analyse
from ..profiler.conditions import conditions_of, is_recording
from ..profiler.glass import GlassReader
from ..profiler.recording import record
from ..profiler.timeline import shown_frames
from ..reports.pages import about
from ..reports.profile import (
    FIGURES_FILE,
    PAGE_FILE,
    TRACE_FILE,
    foreign_files,
    print_profile,
    read_profile,
    scanner_use_in,
    write_reports,
)


def profile(
    *,
    output: Annotated[Path, Option("--output", "-o", file_okay=False, help="The folder for the reports.")],
    source: options.Source = "phantom",
    engine: Annotated[list[str] | None, Option(help="Repeat it to sweep.", show_default=DEFAULT_ENGINE)] = None,
    size: Annotated[list[str] | None, Option(help="The phantom's size, like 1280x720. Repeat it to sweep.")] = None,
    to: Annotated[list[str] | None, Option(help="With browser, the budget runs to paint.", show_default="null")] = None,
    filtering: options.Filtering,
    budget_ms: options.BudgetMs = options.DEFAULT_BUDGET_MS,
    fallback: options.Fallback = False,
    fps: options.Fps = None,
    seconds: options.Seconds = 10,
    port: options.Port = 0,
    keys: options.KeysFile = None,
    glass: Annotated[bool, Option("--glass", help="Show a time code on --to, and read it back from SOURCE.")] = False,
    compare: Annotated[Path | None, Option(help="The folder of an earlier profile.")] = None,
) -> None:
    if size and source != "phantom":
        raise UnspeckleError("only the phantom can be given a --size; leave out one of the two")
    if glass and (source == "phantom" or len(engine or ()) > 1):
        raise UnspeckleError("--glass takes one engine, and a SOURCE that sees the screen; give a camera or grabber")
    if foreign := foreign_files(output):
        raise UnspeckleError(f"a profile would replace {' and '.join(foreign)} in {output}; choose another folder")
    engines = {find_engine(name).name: name for name in options.stepped(engine or [DEFAULT_ENGINE], filtering.steps)}
    earlier = read_profile(compare) if compare else None
    check_writable(output / FIGURES_FILE)
    reader = GlassReader(source) if glass else None
    shared = flags(replace(filtering, steps=None), budget_ms=budget_ms, fallback=fallback, port=port, keys=keys)
    usual_sink = "browser" if glass else "null"
    shared += flags(to=to or [usual_sink], fps=fps, seconds=seconds, loop=True)

    runs = []
    traces = {}
    for played, (name, given) in product(_sources_to_play(source, size, glass), engines.items()):
        statistics, trace = record(
            played, [*shared, f"--engine={given}"], seconds or 0, reader.read if reader else None
        )
        label = f"{name} on {_anonymous(played)}"
        is_to_filter = name != UNFILTERED and filtering.strength > 0
        if is_to_filter and statistics.engines.keys() != {name}:
            label += f", which ran as {' and '.join(statistics.engines)}"
        frames = shown_frames(trace)
        run = analyse(label, statistics, trace, is_to_filter, engines)
        missed_for = Counter(filter(None, (frame.not_adapted for frame in frames))) if filtering.scanner else None
        conditions = conditions_of(played, to or [usual_sink], frames)
        runs.append(msgspec.structs.replace(run, conditions=conditions, not_adapted=missed_for))
        traces[label] = trace
        if "browser" in (to or [usual_sink]) and not runs[-1].painted_ms:
            print("No tab painted a frame, so this run is judged only as far as the sinks. Open the viewer in time.")
    without_paths = replace(filtering, scanner=None, mask=Path(filtering.mask).name if filtering.mask else None)
    runtimes = " and ".join(sorted({run.statistics.runtime for run in runs}))
    settings = {
        "Settings": " ".join(flags(without_paths, budget_ms=budget_ms, fallback=fallback, fps=fps, seconds=seconds)),
        "Ran on": f"{runtimes}, at strength {filtering.strength:g}",
    }
    uses = "; ".join(map(scanner_use_in, runs))
    glass_ms = Spread.of(reader.delays_ms()) if reader else None
    result = Profile(1, runs, glass_ms, about=about(settings, filtering.scanner, {}, uses))
    write_reports(output, result, traces, earlier)
    print_profile(result, earlier)
    print(f"Open {output / PAGE_FILE}, or {output / TRACE_FILE} in Perfetto.")
    if missed := [run.name for run in runs if not run.within_budget]:
        raise UnspeckleError(
            f"the budget of {budget_ms:g} ms was missed by {', '.join(missed)}; see the bottleneck above"
        )


def _sources_to_play(source: str, sizes: list[str] | None, glass: bool) -> list[str]:
    if glass:
        return ["timecode"]  # the given source then reads it back from the screen
    if sizes:
        return [f"phantom:{size}" for size in dict.fromkeys(sizes)]
    return [source]


def _anonymous(source: str) -> str:
    """A file's name can be a patient's, and an address can hold a password."""
    return "a recording" if is_recording(source) else redacted(source)
