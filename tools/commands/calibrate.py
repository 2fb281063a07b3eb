"""`unspeckle calibrate`."""

import time
from pathlib import Path
from typing import Annotated

import msgspec
from typer import Argument, Option

from ...engines.errors import UnspeckleError
from ...engines.settings import Settings
from ...engines.storage.atomic import check_writable, write_atomically
from .. import options, training_run
from ..option_groups import flags
from ..progress import progress_bar

NO_NETWORK = "This file changes nothing. It holds measurements and no network, so frames still get the general prssd."


def calibrate(
    source: Annotated[str, Argument(help="A clip, a folder of clips from one scanner, or a live source.")],
    output: Annotated[Path, Option("--output", "-o", dir_okay=False, help="The scanner file to write.")],
    minutes: Annotated[float, Option(min=0, max=1440, help="The time limit. 0 measures without adapting.")] = 5,
    seconds: Annotated[float, Option(min=1, max=600, help="How long to record a live source.")] = 8,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier scanner file and report.")] = False,
    runtime: options.Runtime = "auto",
    threads: options.Threads = None,
    device: training_run.Device = "auto",
    keys: options.KeysFile = None,
) -> None:
    deadline = time.monotonic() + 60 * minutes if minutes > 0 else None
    from ...calibration.data.ledger import Ledger
    from ...calibration.fitting.footage import gather
    from ...calibration.fitting.run import run_calibration
    from ..reports.pages import about, render

    report = output.with_name(f"{output.name}.html")
    for path in (output, report):
        if path.exists() and (not overwrite or path.resolve() == Path(source).resolve()):
            remedy = "choose another name" if overwrite else "choose another name, or add --overwrite"
            raise UnspeckleError(f"{path} exists already; {remedy}")
    check_writable(output)
    try:
        training_run.require_training()
    except UnspeckleError as error:
        if deadline:
            print(f"Only measuring. To adapt prssd too, {error}", flush=True)
        deadline = None
    ledger = Ledger()
    shots = gather(source, seconds, keys, ledger)
    print(f"Measuring {len(shots)} frames", flush=True)
    with progress_bar(None) as advance:
        result = run_calibration(
            shots, Settings(runtime=runtime, threads=threads), deadline, device, lambda: advance("adapting")
        )
    write_atomically(output, msgspec.json.format(msgspec.json.encode(result.scanner)))
    is_adapted = result.scanner.network is not None
    verdict = [result.verdict] if is_adapted else [NO_NETWORK, result.verdict]
    footage = "a recording" if ledger else f"{seconds:g} s of a live source"
    settings = {
        "Settings": " ".join(flags(minutes=minutes, runtime=runtime, threads=threads, device=device)),
        "Input": f"{len(shots)} frames of {footage}",
    }
    facts = about(settings, output, ledger.by_number(), "written by this run")
    write_atomically(report, render("calibration.html", verdict, facts, result=result, caution=not is_adapted))
    use = ", for --scanner" if is_adapted else ""
    print(*ledger.by_name(), *verdict, f"Wrote {output}{use}. Open {report} to see it.", sep="\n")
