"""Takes every method through every set of cases."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import msgspec
import numpy as np

from ...engines.pixels.arrays import Pixels
from .cases import Case
from .lesions import Lesions, count_lesions
from .patches import FEWEST_PATCHES
from .peers import Method, Peer
from .scoring import Control, Score, measure
from .suites import Suite

FORMAT_VERSION = 1
INPUT = "input"
SHOWN_PX = 320
MOST_MAPS = 12
EVEN_COLOUR = (90, 220, 90)  # blue, green, red
LAYERS_COLOUR = (60, 170, 255)


class SuiteScores(msgspec.Struct, frozen=True):
    name: str
    cases: int
    scores: list[Score]  # the input's come first
    caution: str = ""  # why some figures are missing or unsure


class Evaluation(msgspec.Struct, frozen=True):
    format_version: int
    threads: int
    suites: list[SuiteScores]
    lesions: dict[str, Lesions]
    about: dict[str, str] = {}  # how it was made


def is_evaluation(path: Path) -> bool:
    try:
        return bool(msgspec.json.decode(path.read_bytes(), type=Evaluation))
    except (OSError, msgspec.DecodeError):
        return False


@dataclass(frozen=True)
class Sample:
    """One case of a suite, for the eye."""

    given: Pixels
    reference: Pixels | None
    results: dict[str, Pixels]
    maps: Sequence[Pixels] = ()  # of where the figures were measured


def patch_maps(cases: Sequence[Case]) -> list[Pixels]:
    """Small pictures of the cases, with their patches outlined."""
    maps = []
    for case in cases[:: math.ceil(len(cases) / MOST_MAPS)]:
        zoom = min(1, SHOWN_PX / max(case.image.shape))
        small = cv2.resize(case.image * case.showable, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        picture = cv2.cvtColor(small, cv2.COLOR_GRAY2BGR)
        for patches, colour in ((case.patches, EVEN_COLOUR), ([each.patch for each in case.layers], LAYERS_COLOUR)):
            for down, across in patches:
                corners = np.rint(zoom * np.array([[across.start, down.start], [across.stop, down.stop]])).astype(int)
                cv2.rectangle(picture, corners[0].tolist(), corners[1].tolist(), colour)
        maps.append(picture)
    return maps


def caution(cases: Sequence[Case]) -> str:
    count = sum(len(case.patches) for case in cases)
    if count >= FEWEST_PATCHES:
        return ""
    outcome = f"rest on {count} patch(es), and are largely chance" if count else "are left out"
    return f"There is too little even tissue, so the figures for speckle, targets, spots and gaps {outcome}."


def shown(case: Case, image: Pixels) -> Pixels:
    """The middle of the tissue."""
    tissue = case.showable
    middle = (int(axis.mean()) if axis.size else 0 for axis in np.nonzero(tissue))
    top, left = (max(0, min(at - SHOWN_PX // 2, side - SHOWN_PX)) for at, side in zip(middle, image.shape, strict=True))
    return np.asarray(cv2.convertScaleAbs(image * tissue)[top : top + SHOWN_PX, left : left + SHOWN_PX])


def _most_telling(cases: Sequence[Case]) -> int:
    """The index of the case to picture: of those with even tissue, the one with the most contrast."""
    return int(np.argmax([case.image.std() if case.patches else 0 for case in cases]))


def run_evaluation(
    suites: Sequence[Suite],
    engines: Mapping[str, Method],
    peers: Sequence[Peer],
    lesion_scenes: int,
    threads: int,
    advance: Callable[[str], None],
) -> tuple[Evaluation, list[Sample]]:
    def methods(suite: Suite) -> Iterator[tuple[str, Method]]:
        yield INPUT, np.copy
        yield from engines.items()
        yield from (peer.tuned(suite.cases) for peer in peers)

    scored = []
    samples = []
    lesions = {}
    for suite in suites:
        control = Control(suite.cases)
        scores = []
        results = {}
        at = _most_telling(suite.cases)
        case = suite.cases[at]
        for name, method in methods(suite):
            score, images = measure(name, method, suite.cases)
            scores.append(score if name == INPUT else control.beside(score))
            results[name] = shown(case, images[at])
            if lesion_scenes and suite is suites[0]:
                lesions[name] = count_lesions(method, lesion_scenes)
            advance(f"{name} on {suite.name}")
        scored.append(SuiteScores(suite.name, len(suite.cases), scores, caution(suite.cases)))
        reference = None if case.reference is None else shown(case, case.reference)
        maps = patch_maps(suite.cases) if reference is None else []
        samples.append(Sample(results.pop(INPUT), reference, results, maps))
    return Evaluation(FORMAT_VERSION, threads, scored, lesions), samples
