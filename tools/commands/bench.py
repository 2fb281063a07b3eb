"""`unspeckle bench`."""

import re
from pathlib import Path
from typing import Annotated

import msgspec
from rich.console import Console
from rich.table import Table
from rich.text import Text
from typer import Option

from ...engines.catalogue import ENGINES, UNFILTERED
from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import check_size
from ...engines.settings import Settings
from ...engines.storage.atomic import write_atomically
from .. import options
from ..benchmark import run_benchmark

STAGES = ("masks", "pre", "inference", "temporal", "post")


def bench(
    engine: Annotated[list[str] | None, Option(help="May be repeated.", show_default="all")] = None,
    runtime: options.Runtime = "auto",
    steps: options.SamplerSteps = None,
    scanner: options.Scanner = None,
    threads: Annotated[int, Option(min=1, help="CPU threads, for engines and peers alike.")] = 1,
    size: Annotated[str, Option(help="The frame's width and height.")] = "640x480",
    rounds: Annotated[int, Option(min=1, help="How often each method gets a turn.")] = 10,
    output: Annotated[Path | None, Option("--output", "-o", dir_okay=False, help="Also write JSON.")] = None,
) -> None:
    sides = re.fullmatch(r"([0-9]{1,9})[x×]([0-9]{1,9})", size)
    if not sides:
        raise UnspeckleError(f"{size!r} is not a size; write it like 640x480")
    width, height = int(sides[1]), int(sides[2])
    check_size(width, height)
    names = options.stepped(engine or [name for name in ENGINES if name != UNFILTERED], steps)
    result = run_benchmark(
        [Settings(name, runtime, threads=threads, scanner=scanner) for name in names], width, height, threads, rounds
    )
    if output:
        write_atomically(output, msgspec.json.format(msgspec.json.encode(result)))
    table = Table("Method", "p50 ms", "p95 ms", "× NLM", "PSNR dB", *STAGES, box=None)
    for column in table.columns[1:]:
        column.justify = "right"
    for row in result.methods:
        figures = (f"{row.p50_ms:.2f}", f"{row.p95_ms:.2f}", f"{row.times_nlm:.1f}", f"{row.psnr_db:.2f}")
        stages = (f"{row.stages_ms[stage]:.2f}" if stage in row.stages_ms else "" for stage in STAGES)
        table.add_row(Text(row.name), *figures, *stages)
    print(f"{width}×{height} grey, {threads} thread(s), a cine. The input has {result.input_psnr_db:.2f} dB.")
    Console(width=120).print(table)
