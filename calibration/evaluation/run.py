"""Takes every method through every set of cases."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import msgspec
import numpy as np

from ...engines.arrays import Pixels
from .cases import Case
from .lesions import Lesions, count_lesions
from .peers import Method, Peer
from .scoring import Control, Score, measure
from .suites import Suite

FORMAT_VERSION = 1
INPUT = "input"
SHOWN_PX = 320


class SuiteScores(msgspec.Struct, frozen=True):
    name: str
    cases: int
    scores: list[Score]  # the input's come first


class Evaluation(msgspec.Struct, frozen=True):
    format_version: int
    threads: int
    suites: list[SuiteScores]
    lesions: dict[str, Lesions]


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


def shown(case: Case, image: Pixels) -> Pixels:
    """The middle of the tissue. All else is blanked, as a screen's lettering can name a patient."""
    tissue = next(each for each in (case.tissue, case.visible, np.ones(image.shape, bool)) if each is not None)
    middle = (int(axis.mean()) if axis.size else 0 for axis in np.nonzero(tissue))
    top, left = (max(0, min(at - SHOWN_PX // 2, side - SHOWN_PX)) for at, side in zip(middle, image.shape, strict=True))
    return np.asarray(cv2.convertScaleAbs(image * tissue)[top : top + SHOWN_PX, left : left + SHOWN_PX])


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

    scored, samples, lesions = [], [], {}
    for suite in suites:
        control, scores, results = Control(suite.cases), [], {}
        at, case = max(enumerate(suite.cases), key=lambda pair: bool(pair[1].patches) * pair[1].image.std())
        for name, method in methods(suite):
            score, images = measure(name, method, suite.cases)
            scores.append(score if name == INPUT else control.beside(score))
            results[name] = shown(case, images[at])
            if lesion_scenes and suite is suites[0]:
                lesions[name] = count_lesions(method, lesion_scenes)
            advance(f"{name} on {suite.name}")
        scored.append(SuiteScores(suite.name, len(suite.cases), scores))
        samples.append(
            Sample(results.pop(INPUT), None if case.reference is None else shown(case, case.reference), results)
        )
    return Evaluation(FORMAT_VERSION, threads, scored, lesions), samples
