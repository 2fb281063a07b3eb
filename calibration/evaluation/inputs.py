"""Gathers all that an evaluation takes from a user's files, and notes what became of each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from ...engines.errors import UnspeckleError
from ...stream.files import open_recording
from ..data.ledger import USED, Ledger
from ..data.scans import scans_with_files
from ..recipe import Part
from .archive import Place, read_places, take
from .companions import Companions, is_picture
from .labels import Labels
from .results import ResultsFolder
from .suites import Suite, on_scans


@dataclass(frozen=True)
class Inputs:
    suites: list[Suite]
    cines: list[Place] = field(default_factory=list)  # where each one's excerpt ends
    labels: dict[Path, Labels] = field(default_factory=dict)  # by scan
    unmatched_labels: str = ""  # a caution
    ledger: Ledger = field(default_factory=Ledger)
    lesion_scenes: int = 0


def gather(
    scans: Path, on: str, most: int, part: Part, masks: Companions | None, folders: Sequence[ResultsFolder]
) -> Inputs:
    """Up to `most` images, and every scan that has a mask. What is amiss with the files shows now, before the work."""
    ledger = Ledger()
    companions = [each for each in (masks, *(folder.files for folder in folders)) if each]
    found = scans_with_files(scans, part, ledger, {path for each in companions for path in each.files})
    frame_counts = Counter(scan.path for scan in found)
    labels = _labels_of(list(frame_counts), masks) if masks else {}
    places = take(found, most)
    for folder in folders:
        for path in {place.path for place in places} | labels.keys():
            folder.check(path)
    suites = on_scans(on, read_places(places), places)

    # A cine gives several images, and the best that became of any of them is what counts.
    ledger.update(dict.fromkeys(frame_counts, f"beyond --cases {most}"))
    ledger.update(dict.fromkeys((place.path for place in places), "no speckled tissue"))
    ledger.update(dict.fromkeys(labels, f"{USED} for findings only"))
    ledger.update({place.path: USED for place, case in zip(places, suites[0].cases, strict=True) if case.gives_figures})

    cines = []
    for path, group in groupby(places, lambda place: place.path):
        taken = list(group)
        if on == "real" and frame_counts[path] > 1 and not open_recording(path).is_volume:
            cines.append(taken[len(taken) // 2])
    unmatched = _unmatched(list(frame_counts), list(ledger), labels, masks) if masks else ""
    return Inputs(suites, cines, labels, unmatched, ledger)


def _labels_of(scans: Sequence[Path], masks: Companions) -> dict[Path, Labels]:
    labels = {scan: Labels(scan, masks.of(scan)) for scan in scans if masks.of(scan)}
    if not labels:
        raise UnspeckleError(
            f"no mask in {masks.source} is named like a scan; for a/1.dcm among the scans, give a/1.png or a/1_mask.png"
        )
    if not (drawn := {scan: each for scan, each in labels.items() if each.frames}):
        raise UnspeckleError(f"the masks in {masks.source} are all blank; paint each finding in another value")
    return drawn


def _unmatched(scans: Sequence[Path], all_files: Sequence[Path], labels: dict[Path, Labels], masks: Companions) -> str:
    """A misspelt name would otherwise drop a finding without a word."""
    sentences = []
    if without := len(scans) - len(labels):
        sentences.append(f"{without} of the {len(scans)} files have no mask, or a black one.")
    matched = {path.resolve() for file in all_files for path in masks.of(file)}
    if strays := [path for path in masks.files - matched if is_picture(path)]:
        sentences.append(f"{len(strays)} mask(s) are named like no scan.")
    return " ".join(sentences)
