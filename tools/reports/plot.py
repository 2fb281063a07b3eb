"""The chart of quality against time. Places are in percent, so that it fits a screen of any width."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...calibration.evaluation.record import SuiteScores
from .columns import COLUMNS, Column
from .verdict import ranking_figure

SHORTEST_MS = 0.01
HEIGHT_PX = 260
LABEL_WIDTH = 5  # in percent, on a phone
LABEL_PX = 12  # its height
RISES_PX = (8, -16, 20, -28, 32, -40)  # of a label's baseline above its dot
MARGIN = 0.08  # of the range of qualities


class Dot(NamedTuple):
    x: float
    y: float
    name: str
    is_engine: bool
    label_rise_px: int


class Plot(NamedTuple):
    measure: Column
    dots: list[Dot]  # the best first
    across: list[tuple[float, str]]  # the place and text of each tick
    up: list[tuple[float, str]]
    height_px: int = HEIGHT_PX


def _label_rise_px(x: float, y: float, earlier: Sequence[Dot]) -> int:
    """The first place above or below the dot where its number hits no other."""
    taken = [dot.y * HEIGHT_PX / 100 - dot.label_rise_px for dot in earlier if abs(dot.x - x) < LABEL_WIDTH]
    free = (rise for rise in RISES_PX if all(abs(y * HEIGHT_PX / 100 - rise - each) >= LABEL_PX for each in taken))
    return next(free, RISES_PX[-1])


def plot(summary: SuiteScores) -> Plot | None:
    figure = ranking_figure(summary)
    scores = [score for score in summary.scores[1:] if figure in score.means]
    if not scores:
        return None
    scores.sort(key=lambda score: -score.means[figure])
    powers = [math.log10(max(score.means["latency_ms"], SHORTEST_MS)) for score in scores]
    qualities = [score.means[figure] for score in scores]
    first, last = math.floor(min(powers)), math.floor(max(powers) + 0.1) + 1
    margin = max(MARGIN * (qualities[0] - qualities[-1]), 0.02)
    low, high = qualities[-1] - margin, qualities[0] + margin

    def x(power: float) -> float:
        return round(100 * (power - first) / (last - first), 1)

    def y(quality: float) -> float:
        return round(100 * (high - quality) / (high - low), 1)

    dots: list[Dot] = []
    for score, across_at, up_at in zip(scores, map(x, powers), map(y, qualities), strict=True):
        rise_px = _label_rise_px(across_at, up_at, dots)
        dots.append(Dot(across_at, up_at, score.method, score.role == "engine", rise_px))
    across = [(x(power), f"{10.0**power:g}") for power in range(first, last + 1)]
    up = [(y(quality), COLUMNS[figure].text(quality)) for quality in np.linspace(low, high, 5).tolist()]
    return Plot(COLUMNS[figure], dots, across, up)
