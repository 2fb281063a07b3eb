"""`unspeckle evaluate`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import cv2
import msgspec
from typer import Argument, Option

from ...engines.catalogue import DEFAULT_ENGINE, UNFILTERED
from ...engines.errors import UnspeckleError
from ...engines.settings import Settings
from ...engines.storage.atomic import check_writable, write_atomically
from .. import options
from ..extras import require
from ..option_groups import flags
from ..progress import progress_bar
from ..training_run import require_training

if TYPE_CHECKING:
    from ...calibration.data.ledger import Ledger
    from ...calibration.evaluation.suites import Suite

FIGURES_FILE = "evaluation.json"
PAGE_FILE = "evaluation.html"
USUAL_PEERS = ["gaussian", "median", "bilateral", "wavelet", "nlm"]
On = Literal["phantoms", "real", "prssd", "ddpm", "mlnlm", "hybrid"]


def evaluate(
    output: Annotated[Path, Option("--output", "-o", file_okay=False, help="The folder for the reports.")],
    scans: Annotated[Path | None, Argument(help="Your scans: a file or a folder.", show_default="phantoms")] = None,
    on: Annotated[On | None, Option(help="Scans as they are, or with a paper's noise.", show_default="real")] = None,
    engine: Annotated[list[str] | None, Option(help="May be repeated.", show_default=DEFAULT_ENGINE)] = None,
    peer: Annotated[
        list[str] | None,
        Option(help=f"{', '.join(USUAL_PEERS)}, bm3d or none. May be repeated.", show_default="all but bm3d"),
    ] = None,
    cases: Annotated[int, Option(min=1, max=10_000, help="The most images to take.")] = 12,
    held_out: Annotated[
        bool, Option("--held-out", help="Only the 40% that the papers' recipes do not train on.")
    ] = False,
    level: Annotated[int | None, Option(min=1, help="Only this one of a paper's noise levels, counted from 1.")] = None,
    teacher: Annotated[Path | None, Option(help="A DDPM's checkpoint, to set beside its students.")] = None,
    samples: Annotated[int, Option(min=0, max=64, help="Also draw this many 1,000-step samples of it.")] = 0,
    runtime: options.Runtime = "auto",
    strength: options.Strength = 1.0,
    threads: Annotated[int, Option(min=1, help="CPU threads, for engines and peers alike.")] = 1,
    steps: options.SamplerSteps = None,
    scanner: options.Scanner = None,
) -> None:
    require("evaluate", "skimage", "pywt")
    from ...calibration.data.ledger import Ledger
    from ...calibration.evaluation.peers import PEERS, Method
    from ...calibration.evaluation.run import is_evaluation, run_evaluation
    from ...calibration.evaluation.suites import phantoms
    from ..reports.evaluation import evaluation_page, print_evaluation
    from ..reports.pages import about, is_rendered

    if on is None:
        on = "real" if scans else "phantoms"
    if on == "phantoms" and scans:
        raise UnspeckleError("--on phantoms takes no scans; leave them out")
    if on != "phantoms" and not scans:
        raise UnspeckleError(f"--on {on} needs scans; give a folder")
    peers = [name for name in dict.fromkeys(peer or USUAL_PEERS) if name != UNFILTERED]
    if unknown := set(peers) - PEERS.keys():
        raise UnspeckleError(f"unknown peer {unknown.pop()!r}; choose {', '.join(PEERS)} or none")
    if "bm3d" in peers:
        require("bm3d", "bm3d")
    if samples and not teacher:
        raise UnspeckleError("--samples are drawn from a teacher; give its checkpoint with --teacher")
    figures = output / FIGURES_FILE
    page = output / PAGE_FILE
    check_writable(figures)
    if (figures.exists() and not is_evaluation(figures)) or (page.exists() and not is_rendered(page, PAGE_FILE)):
        raise UnspeckleError(f"{output} has files that an evaluation would replace; choose another folder")
    cv2.setNumThreads(threads)

    # Only real screens need masks. The rest is tissue to its edges, and the peers get no masks either.
    settings = Settings(
        runtime=runtime, strength=strength, threads=threads, region="auto" if on == "real" else "all", scanner=scanner
    )
    methods: dict[str, Method] = {}
    made_with = {
        "Settings": " ".join(flags(on=on, cases=cases, held_out=held_out or None, level=level, threads=threads))
    }
    for name in dict.fromkeys(options.stepped(engine or [DEFAULT_ENGINE], steps)):
        despeckler = replace(settings, engine=name).despeckler()
        label = name if despeckler.engine in methods else despeckler.engine
        methods[label] = despeckler
        made_with[label] = despeckler.provenance
    if teacher:
        require_training()
        from ...calibration.training.teacher import teacher_methods

        methods |= teacher_methods(teacher, samples, threads)

    ledger = Ledger()
    suites = _suites_of_scans(scans, on, cases, held_out, ledger) if scans else phantoms(cases)
    if level:
        if level > len(suites):
            raise UnspeckleError(f"--on {on} has {len(suites)} level(s), not {level}")
        suites = [suites[level - 1]]
    lesion_scenes = 0 if scans else cases
    with progress_bar(len(suites) * (1 + len(methods) + len(peers))) as advance:
        evaluation, pictures = run_evaluation(
            suites, methods, [PEERS[name] for name in peers], lesion_scenes, threads, advance
        )
    evaluation = msgspec.structs.replace(evaluation, about=about(made_with, scanner, ledger.by_number()))
    write_atomically(figures, msgspec.json.format(msgspec.json.encode(evaluation)))
    write_atomically(page, evaluation_page(evaluation, pictures))
    print(*ledger.by_name(), sep="\n")
    print_evaluation(evaluation)
    print(f"Open {page} for the pictures and all other figures.")


def _suites_of_scans(scans: Path, on: str, cases: int, held_out: bool, ledger: "Ledger") -> list["Suite"]:
    """Takes up to `cases` images, spread evenly, and notes in the ledger what became of each file."""
    from ...calibration.data.ledger import USED
    from ...calibration.data.scans import scans_with_files
    from ...calibration.evaluation.suites import on_scans

    found = scans_with_files(scans, "held-out" if held_out else "all", ledger)
    count = min(cases, len(found))
    taken = [found[index * len(found) // count] for index in range(count)]
    suites = on_scans(on, [image for _, image in taken])

    # A cine gives several images, and the best that became of any of them is what counts.
    for path, _ in found:
        ledger[path] = f"beyond --cases {cases}"
    for path, _ in taken:
        ledger[path] = "no even tissue or layers"
    for (path, _), case in zip(taken, suites[0].cases, strict=True):
        if case.gives_figures:
            ledger[path] = USED
    return suites
