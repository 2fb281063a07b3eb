"""The record of one method's figures on one set of cases, and the rows that it sums up."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import msgspec
import numpy as np

from .archive import Place
from .contenders import Role


class Figure(msgspec.Struct, frozen=True):
    mean: float
    sd: float
    count: int


class Score(msgspec.Struct, frozen=True):
    method: str
    latency_ms: float | None  # None where nothing was timed
    figures: dict[str, Figure]
    matched_blur_px: float | None = None
    matched_blur: dict[str, Figure] = {}
    detail_over_blur: float | None = None
    role: Role | None = None
    strength: float | None = None  # of an engine

    def mean(self, name: str) -> float:
        return self.figures[name].mean

    @property
    def means(self) -> dict[str, float]:
        """All that was measured, by name."""
        others = {"latency_ms": self.latency_ms, "detail_over_blur": self.detail_over_blur}
        measured = {name: value for name, value in others.items() if value is not None}
        return {name: figure.mean for name, figure in self.figures.items()} | measured


@dataclass(frozen=True)
class Row:
    """One method on one image, cine or outline. A figure has a value for each patch that it was measured in."""

    place: Place | None
    values: Sequence[tuple[str, float]]
    times_ms: Sequence[float] = field(default_factory=list)

    @property
    def means(self) -> dict[str, float]:
        return summed_up("", [self]).means


def _figures(values: Iterable[tuple[str, float]]) -> dict[str, Figure]:
    """A value that is not finite could not be measured."""
    by_name = defaultdict(list)
    for name, value in values:
        if np.isfinite(value):
            by_name[name].append(value)
    return {
        name: Figure(round(float(np.mean(each)), 4), round(float(np.std(each)), 4), len(each))
        for name, each in by_name.items()
    }


def summed_up(name: str, rows: Sequence[Row]) -> Score:
    times_ms = [each for row in rows for each in row.times_ms]
    latency_ms = round(float(np.median(times_ms)), 2) if times_ms else None
    return Score(name, latency_ms, _figures(value for row in rows for value in row.values))
