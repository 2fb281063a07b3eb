"""What an evaluation found: the figures that it stores, and all else that its report shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ...engines.pixels.arrays import Pixels
from .archive import Place
from .lesions import Lesions
from .pictures import Sample
from .scoring import Row, Score

FORMAT_VERSION = 1


class SuiteScores(msgspec.Struct, frozen=True):
    name: str
    cases: int
    scores: list[Score]  # the input's come first
    caution: str = ""  # why some figures are missing or unsure


class Evaluation(msgspec.Struct, frozen=True):
    format_version: int
    threads: int
    suites: list[SuiteScores]  # of stills
    lesions: dict[str, Lesions]
    about: dict[str, str] = {}  # how it was made
    cines: SuiteScores | None = None
    findings: SuiteScores | None = None


def is_evaluation(path: Path) -> bool:
    try:
        return bool(msgspec.json.decode(path.read_bytes(), type=Evaluation))
    except (OSError, msgspec.DecodeError):
        return False


@dataclass(frozen=True)
class WorstCase:
    """The outline in which an engine did most harm to one figure."""

    place: Place
    figure: str
    method: str
    value: float
    sample: Sample


@dataclass(frozen=True)
class Part:
    """A set of images, the cines, or the findings."""

    summary: SuiteScores
    rows: Mapping[str, Sequence[Row]]  # by method
    sample: Sample | None = None
    maps: Sequence[Pixels] = ()  # of where the figures were measured
    worst: Sequence[WorstCase] = ()


@dataclass(frozen=True)
class Outcome:
    stills: list[Part]
    lesions: dict[str, Lesions] = field(default_factory=dict)
    cines: Part | None = None
    findings: Part | None = None

    @property
    def parts(self) -> list[Part]:
        return [part for part in (*self.stills, self.findings, self.cines) if part]

    @property
    def has_caution(self) -> bool:
        return any(part.summary.caution for part in self.parts)

    def stored(self, threads: int, about: dict[str, str]) -> Evaluation:
        return Evaluation(
            FORMAT_VERSION,
            threads,
            [part.summary for part in self.stills],
            self.lesions,
            about,
            cines=self.cines.summary if self.cines else None,
            findings=self.findings.summary if self.findings else None,
        )
