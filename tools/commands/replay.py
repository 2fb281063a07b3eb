"""`unspeckle replay`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...engines.catalogue import DEFAULT_ENGINE
from ...engines.despeckler import Cine, Despeckler
from ...engines.errors import UnspeckleError
from ...stream.files import open_recording, write_recording
from ...stream.files.contract import NotAScanError
from ...stream.files.patterns import is_pattern, matches, natural_order
from .. import options
from ..progress import progress_bar


def replay(
    source: Annotated[Path, Argument(help="A file, frames/%04d.png, or a folder of independent files.")],
    output: Annotated[Path, Option("--output", "-o", help="A file, a pattern, or a folder for a folder.")],
    engine: options.Engine = DEFAULT_ENGINE,
    runtime: options.Runtime = "auto",
    strength: options.Strength = 1.0,
    threads: options.Threads = None,
    region: options.Region = "auto",
    overwrite: Annotated[bool, Option("--overwrite", help="Replace outputs that exist.")] = False,
) -> None:
    despeckle = Despeckler(engine, runtime, strength, threads, region)
    if output.is_dir() and not source.is_dir():
        output /= source.name
    if output.resolve() == source.resolve():
        raise UnspeckleError(f"{output} is the source, which is never overwritten; choose another output")
    if not source.is_dir():
        _replay_file(despeckle, source, output, overwrite)
        return
    found = (
        path for path in source.rglob("[!.]*") if path.is_file() and output.resolve() not in path.resolve().parents
    )
    files = sorted(found, key=natural_order)
    with progress_bar(len(files)) as advance:
        for file in files:
            try:
                _replay_file(despeckle, file, output / file.relative_to(source), overwrite)
            except NotAScanError:
                print(f"Skipped {file}")
            advance(file.name)


def _replay_file(despeckle: Despeckler, source: Path, output: Path, overwrite: bool) -> None:
    recording = open_recording(source)
    if not overwrite and (matches(output) if is_pattern(output) else output.exists()):
        raise UnspeckleError(f"{output} exists already; choose another name or add --overwrite")
    cine = Cine(getattr(recording, "hints", ()))
    pictures = (replace(picture, pixels=despeckle.step(picture.pixels, cine)) for picture in recording.pictures())
    write_recording(output, pictures, recording)
