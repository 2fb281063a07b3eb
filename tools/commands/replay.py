"""`unspeckle replay`."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...engines.catalogue import DEFAULT_ENGINE
from ...engines.errors import UnspeckleError
from ...stream.files import open_recording
from ...stream.files.contract import DEFAULT_SYNTAX
from ...stream.files.patterns import is_pattern
from ...stream.pacs.peers import Destination
from ...stream.supervision.shutdown import interrupt_on_signals
from .. import options
from ..dicom_options import Sending, Syntax
from ..extras import require
from ..replay.batch import Batch
from ..replay.cluster import cluster_runners
from ..replay.job import ReplaySettings
from ..replay.manifest import MANIFEST, printable
from ..replay.own_outputs import OwnOutputs
from ..replay.single import replay_one, suffix_for
from ..replay.workers import FileRunner, local_runners

LISTED_FAILURES = 20
LISTED_ENDINGS = 10


def _parse_frames(text: str) -> slice:
    ends = re.fullmatch(r"([0-9]{0,9}):([0-9]{0,9})", text)
    if ends:
        first = int(ends[1] or 0)
        if not ends[2]:
            return slice(first, None)
        last = int(ends[2])
        if last >= first:
            return slice(first, last + 1)
    raise UnspeckleError(f"{text!r} is not a range of frames; give FIRST:LAST, such as 0:29, 100: or 7:7")


def replay(
    *,
    source: Annotated[Path, Argument(help="A file, frames/%04d.png, or a folder of independent files.")],
    destination: Annotated[str, Option("--output", "-o", help="A file, a pattern, or a folder for a folder.")],
    engine: Annotated[list[str] | None, Option(help="Repeat it with --compare.", show_default=DEFAULT_ENGINE)] = None,
    filtering: options.Filtering,
    compare: Annotated[bool, Option("--compare", help="Write original and result side by side.")] = False,
    frames: Annotated[
        str | None, Option(metavar="FIRST:LAST", help="Only these, counted from 0, both included.")
    ] = None,
    save_mask: Annotated[
        Path | None, Option(dir_okay=False, help="Write where any frame was filtered, as a PNG.")
    ] = None,
    deinterlace: options.Deinterlace = True,
    echoes: options.Echoes = False,
    filter_again: Annotated[bool, Option("--filter-again", help="Also take what unspeckle has filtered.")] = False,
    transfer_syntax: Syntax = DEFAULT_SYNTAX,
    sending: Sending,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files that this batch did not write.")] = False,
    jobs: Annotated[int | None, Option(min=1, help="Files at a time.", show_default="1, or all of a cluster")] = None,
    cluster: Annotated[str | None, Option(help="Run a folder on Ray: its address, auto or local.")] = None,
) -> None:
    interrupt_on_signals()  # so that partial files are removed
    first, *others = dict.fromkeys(options.stepped(engine or [DEFAULT_ENGINE], filtering.steps))
    if others and not compare:
        raise UnspeckleError("several engines make several pictures; add --compare, or give one --engine")
    settings = replace(filtering, steps=None).settings(first)
    chosen = _parse_frames(frames) if frames else None
    own_outputs: OwnOutputs = "again" if filter_again else "once"
    order = ReplaySettings(settings, compare, deinterlace, transfer_syntax, tuple(others), chosen, own_outputs, echoes)
    if not source.is_dir():
        _replay_recording(order, source, destination, save_mask, overwrite, sending)
    elif save_mask:
        raise UnspeckleError("--save-mask is for one file, and a folder has many; replay one of them")
    else:
        _replay_folder(order, source, Path(destination), overwrite, jobs, cluster, sending)


def _replay_recording(
    order: ReplaySettings, source: Path, destination: str, save_mask: Path | None, overwrite: bool, sending: Sending
) -> None:
    pacs = sending.destination()
    output = Path(destination)
    if destination.endswith(("/", os.sep)) or output.is_dir():
        numbered = is_pattern(source)
        output /= source.name
    else:
        numbered = is_pattern(output)
    if pacs and suffix_for(open_recording(source), output) != ".dcm":
        raise UnspeckleError(f"only DICOM can be sent, and {output} would not be; replay DICOM to a .dcm")
    done = replay_one(order, source, output, numbered, save_mask, overwrite)
    line = f"Wrote {done.frames} frame(s) to {output}; {done.share_filtered:.0%} of the picture was filtered"
    if done.note:
        line += f"; {done.note}"
    print(printable(line))
    if pacs:
        _send([output], pacs, sending, "mend that, and run it again with --overwrite")


def _replay_folder(
    order: ReplaySettings,
    source: Path,
    output: Path,
    overwrite: bool,
    jobs: int | None,
    cluster: str | None,
    sending: Sending,
) -> None:
    pacs = sending.destination()

    def open_runners(waiting: int) -> AbstractContextManager[Sequence[FileRunner]]:
        if cluster:
            return cluster_runners(order, cluster, min(waiting, jobs or waiting))
        return local_runners(order, min(waiting, jobs or 1))

    if cluster:
        require("cluster", "ray")
        runtime = order.settings.runtime  # each node chooses its own
    else:
        # So bad settings fail here, once, and not for every file.
        runtime = order.settings.despeckler().runtime_and_precision
    batch = Batch(source, output, f"{order.description(runtime)}, DICOM as {order.transfer_syntax}", overwrite)
    batch.run(open_runners)
    try:
        _report(batch, source, output)
    finally:  # as files that failed do not keep the others from being sent
        if pacs and batch.outputs:
            _send(_only_dicom(batch.outputs), pacs, sending, "mend that, and run the same command again")


def _only_dicom(files: list[Path]) -> list[Path]:
    scans = [file for file in files if open_recording(file).suffix == ".dcm"]
    if not scans:
        raise UnspeckleError("only DICOM can be sent, and none of the results is; leave out --send")
    if len(scans) < len(files):
        print(f"{len(files) - len(scans)} result(s) are not DICOM, and so are not sent")
    return scans


def _send(files: list[Path], pacs: Destination, sending: Sending, remedy: str) -> None:
    from ..replay.sending import send_files  # only now, as pynetdicom would slow every start

    send_files(files, pacs, sending.own_title, remedy)


def _report(batch: Batch, source: Path, output: Path) -> None:
    failures = [entry for entry in batch.entries if entry.outcome == "failed"]
    for entry in failures[:LISTED_FAILURES]:
        print(entry.reason)
    if misfits := sum(entry.misfit_frames > 0 for entry in batch.entries):
        print(f"The scanner file does not fit {misfits} file(s), which got the general engine")
    if skipped := Counter(Path(entry.path).suffix.lower() for entry in batch.entries if entry.outcome == "skipped"):
        kinds = [f"{count} {suffix or 'without an ending'}" for suffix, count in skipped.most_common(LISTED_ENDINGS)]
        print(f"Skipped: {', '.join(kinds)}{', and more' if len(skipped) > LISTED_ENDINGS else ''}")
    counts = [f"{count} {what}" for what, count in batch.tally.items()]
    shares = [entry.share_filtered for entry in batch.entries if entry.share_filtered is not None]
    share = f"; {sum(shares) / len(shares):.0%} of the picture was filtered" if shares else ""
    print(", ".join(counts), printable(f"(see {output / MANIFEST}){share}"))
    if failures:
        raise UnspeckleError(
            f"{len(failures)} of {len(batch.entries)} files failed; {output / MANIFEST} has the reasons"
        )
    if own := sum(entry.cause == "own output" for entry in batch.entries):
        print(f"{own} file(s) were skipped, as they have been despeckled already; --filter-again takes them too")
    elif all(entry.outcome == "skipped" for entry in batch.entries):
        raise UnspeckleError(f"there are no scans in {source}; {output / MANIFEST} says why each file was skipped")
