"""`unspeckle evaluate`."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import cv2
from typer import Argument, Option

from ...engines.catalogue import DEFAULT_ENGINE, DEFAULT_STRENGTH, UNFILTERED
from ...engines.despeckler import Despeckler
from ...engines.errors import UnspeckleError
from ...engines.settings import Settings
from ...engines.storage.atomic import check_writable
from .. import options
from ..extras import require
from ..option_groups import flags
from ..progress import progress_bar
from ..training_run import require_training

if TYPE_CHECKING:
    from ...calibration.evaluation.contenders import Filter
    from ...calibration.evaluation.peers import Peer
    from ...calibration.evaluation.results import ResultsFolder
    from ...calibration.evaluation.suites import Suite

USUAL_PEERS = ["gaussian", "median", "bilateral", "wavelet", "nlm", "srad", "obnlm"]
USUAL_STRENGTHS = [DEFAULT_STRENGTH, 1.0]
On = Literal["phantoms", "real", "prssd", "ddpm", "mlnlm", "hybrid"]


def evaluate(
    output: Annotated[Path, Option("--output", "-o", file_okay=False, help="The folder for the reports.")],
    scans: Annotated[Path | None, Argument(help="Your scans: a file or a folder.", show_default="phantoms")] = None,
    on: Annotated[On | None, Option(help="Scans as they are, or with a paper's noise.", show_default="real")] = None,
    engine: Annotated[list[str] | None, Option(help="May be repeated.", show_default=DEFAULT_ENGINE)] = None,
    peer: Annotated[
        list[str] | None,
        Option(
            help=f"{', '.join(USUAL_PEERS)}, bm3d, none, or a folder of results named like the scans. May be repeated.",
            show_default="all but bm3d",
        ),
    ] = None,
    labels: Annotated[Path | None, Option(help="A folder of masks of findings, named like the scans.")] = None,
    cases: Annotated[int, Option(min=1, max=10_000, help="The most images to take.")] = 12,
    held_out: Annotated[
        bool, Option("--held-out", help="Only the 40% that the papers' recipes do not train on.")
    ] = False,
    level: Annotated[int | None, Option(min=1, help="Only this one of a paper's noise levels, counted from 1.")] = None,
    teacher: Annotated[Path | None, Option(help="A DDPM's checkpoint, to set beside its students.")] = None,
    samples: Annotated[int, Option(min=0, max=64, help="Also draw this many 1,000-step samples of it.")] = 0,
    runtime: options.Runtime = "auto",
    strength: Annotated[
        list[float] | None,
        Option(min=0, max=1, help="The engines' strength. May be repeated.", show_default=f"{DEFAULT_STRENGTH} and 1"),
    ] = None,
    threads: Annotated[int, Option(min=1, help="CPU threads, for engines and peers alike.")] = 1,
    steps: options.SamplerSteps = None,
    scanner: options.Scanner = None,
) -> None:
    require("evaluate", "skimage", "pywt")
    from ...calibration.evaluation.companions import Companions
    from ...calibration.evaluation.contenders import Filter
    from ...calibration.evaluation.inputs import Inputs, gather
    from ...calibration.evaluation.run import Comparison
    from ...calibration.evaluation.suites import phantoms
    from ..reports import evaluation as report
    from ..reports.pages import about, scanner_sentence, scanner_use
    from ..reports.verdict import verdict

    if on is None:
        on = "real" if scans else "phantoms"
    if on == "phantoms" and scans:
        raise UnspeckleError("--on phantoms takes no scans; leave them out")
    if on != "phantoms" and not scans:
        raise UnspeckleError(f"--on {on} needs scans; give a folder")
    real_scans = scans if on == "real" else None
    if labels and not real_scans:
        raise UnspeckleError("--labels are for your scans as they are; give the scans, and leave out --on")
    if samples and not teacher:
        raise UnspeckleError("--samples are drawn from a teacher; give its checkpoint with --teacher")
    peers, folders = _peers(peer or USUAL_PEERS, real_scans)
    masks = Companions(labels, real_scans, are_masks=True) if labels and real_scans else None
    check_writable(output / report.FIGURES_FILE)
    if foreign := report.foreign_files(output):
        raise UnspeckleError(f"an evaluation would replace {' and '.join(foreign)} in {output}; choose another folder")
    cv2.setNumThreads(threads)
    _log_each_line_once()

    if scans:
        inputs = gather(scans, on, cases, "held-out" if held_out else "all", masks, folders)
    else:
        inputs = Inputs(phantoms(cases), lesion_scenes=cases)
    if level:
        if level > len(inputs.suites):
            raise UnspeckleError(f"--on {on} has {len(inputs.suites)} level(s), not {level}")
        inputs = replace(inputs, suites=[inputs.suites[level - 1]])

    # Only real screens need masks. The rest is tissue to its edges, and the peers get no masks either.
    settings = Settings(runtime=runtime, threads=threads, region="auto" if real_scans else "all", scanner=scanner)
    engines = _engines(options.stepped(engine or [DEFAULT_ENGINE], steps), strength or USUAL_STRENGTHS, settings)
    despecklers = {each.name: each.method for each in engines if isinstance(each.method, Despeckler)}
    if teacher:
        require_training()
        from ...calibration.training.teacher import teacher_methods

        engines += [Filter(name, "engine", each) for name, each in teacher_methods(teacher, samples, threads).items()]

    comparison = Comparison(engines, peers, folders)
    with progress_bar(comparison.steps(inputs)) as advance:
        outcome = comparison.run(inputs, advance)

    reasons = _why_not_adapted(list(despecklers.values()), inputs.suites) if scanner else []
    use = scanner_use(Counter(filter(None, reasons)), len(reasons), "images")
    lines = verdict(outcome)
    if scanner:
        lines.insert(0, scanner_sentence(use, not any(reasons)))
    asked = flags(on=on, cases=cases, held_out=held_out or None, level=level, threads=threads)
    made_with = {"Settings": " ".join(asked)} | {name: each.provenance for name, each in despecklers.items()}
    evaluation = outcome.stored(threads, about(made_with, scanner, inputs.ledger.by_number(), use))
    caution = outcome.has_caution or any(reasons)
    report.write_reports(output, outcome, evaluation, lines, scans, inputs.ledger.numbers(), caution)
    print(*inputs.ledger.by_name(), sep="\n")
    report.print_evaluation(outcome, lines)
    print(f"Open {output / report.PAGE_FILE} for the pictures and all other figures.")
    print(f"{output / report.TABLE_FILE} has a row for each image{', and names the files' if scans else ''}.")


def _log_each_line_once() -> None:
    """An engine meets each image many times, and would say each time that the scanner file does not fit it."""
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        was_said = record.getMessage() in said
        said.add(record.getMessage())
        return not was_said

    for handler in logging.getLogger("unspeckle").handlers:
        handler.addFilter(is_new)


def _peers(names: Sequence[str], real_scans: Path | None) -> tuple[list["Peer"], list["ResultsFolder"]]:
    """A name that is no peer's is a folder of results."""
    from ...calibration.evaluation.companions import Companions
    from ...calibration.evaluation.peers import PEERS
    from ...calibration.evaluation.results import ResultsFolder

    if "bm3d" in names:
        require("bm3d", "bm3d")
    paths = dict.fromkeys(Path(name) for name in names if name not in (*PEERS, UNFILTERED))
    folders = []
    for number, path in enumerate(paths, 1):
        if not path.exists():
            raise UnspeckleError(f"unknown peer {str(path)!r}; choose {', '.join(PEERS)}, none or a folder of results")
        if not real_scans:
            raise UnspeckleError(f"{path} can only hold results for scans as they are; give those, and leave out --on")
        # A single file is named like its scan, and so perhaps like a patient.
        name = f"{path.resolve().name} (folder {number})" if path.is_dir() else f"results (file {number})"
        folders.append(ResultsFolder(name, Companions(path, real_scans)))
    return [PEERS[name] for name in dict.fromkeys(names) if name in PEERS], folders


def _engines(names: Sequence[str], strengths: Sequence[float], settings: Settings) -> list["Filter"]:
    """Each at each strength. The strength is part of the name where there are several."""
    from ...calibration.evaluation.contenders import Filter

    loaded: dict[str, Despeckler] = {}
    for name in dict.fromkeys(names):
        despeckler = replace(settings, engine=name).despeckler()
        loaded[name if despeckler.engine in loaded else despeckler.engine] = despeckler
    engines = []
    for name, despeckler in loaded.items():
        for strength in dict.fromkeys(strengths):
            copy = despeckler.running_on(despeckler.loaded)
            copy.strength = strength
            engines.append(Filter(f"{name} at {strength:g}" if len(set(strengths)) > 1 else name, "engine", copy))
    return engines


def _why_not_adapted(despecklers: Sequence[Despeckler], suites: Sequence["Suite"]) -> list[str]:
    """For each image, why it did not get the scanner file's network. That is for one engine alone."""
    images = [case.image for suite in suites for case in suite.cases]
    despeckler = next((each for each in despecklers if each.loaded and each.loaded.adapted), despecklers[0])
    return [despeckler.why_not_adapted(despeckler.cine().step(image)) for image in images]
