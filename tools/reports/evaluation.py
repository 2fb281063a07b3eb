"""An evaluation for the terminal and for a browser."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from rich.console import Console
from rich.table import Table

from ...calibration.evaluation.run import Evaluation, Sample, SuiteScores
from ...calibration.evaluation.scoring import Figure
from .columns import COLUMNS, TABLES
from .pages import render

_PRINTED = {
    "psnr_db": "PSNR",
    "speckle_left": "Left",
    "detail_kept": "Kept",
    "layers_kept": "Layers",
    "false_spots": "Spots",
    "gaps_kept": "Gaps",
}
_WITH_SPREAD = ("psnr_db", "ssim")

# The plot of quality against time, in the units of its SVG.
_LEFT, _BOTTOM = 60, 325
_WIDTH, _HEIGHT = 680, 300
_LABEL_WIDTH, _LABEL_HEIGHT = 150, 13


def cell(figures: Mapping[str, Figure], name: str, spread: bool = True) -> str:
    if name not in figures:
        return ""
    figure = figures[name]
    digits = COLUMNS[name].digits if name in COLUMNS else 2
    if spread and name in _WITH_SPREAD:
        return f"{figure.mean:.{digits}f} ± {figure.sd:.{digits}f}"
    return f"{figure.mean:.{digits}f}"


def tables(suite: SuiteScores) -> dict[str, list[str]]:
    """The figures that this suite has, in groups narrow enough for a phone or a sheet of paper."""
    present = {name for score in suite.scores for name in score.figures}
    groups = {title: [name for name in table if name in present] for title, table in TABLES.items()}
    return {title: names for title, names in groups.items() if names}


def verdict(evaluation: Evaluation) -> list[str]:
    """On the first method that was asked for, set against the others."""
    lines = [f"On {suite.name}, {' '.join(_findings(suite))}" for suite in evaluation.suites]
    name = evaluation.suites[0].scores[1].method
    if row := evaluation.lesions.get(name):
        lines.append(f"Of {row.cysts} small cysts, {name} erased {row.erased}. It invented {row.invented}.")
    return lines


def _findings(suite: SuiteScores) -> Iterator[str]:
    _, first, *others = suite.scores
    if first.detail_over_blur is None:
        yield f"the speckle that {first.method} leaves could not be measured."
    else:
        kept = first.mean("detail_kept")
        yield (
            f"{first.method} leaves {first.mean('speckle_left'):.0%} of the speckle and keeps {kept:.0%} of the "
            f"contrast of small targets. A blur that removes as much keeps {kept - first.detail_over_blur:.0%}."
        )
    if "layers_kept" in first.figures:
        yield f"It keeps {first.mean('layers_kept'):.0%} of the contrast of layers."
    if "gaps_kept" in first.figures:
        yield (
            f"It keeps {max(0, first.mean('gaps_kept')):.0%} of the gaps between close reflectors, and makes "
            f"{first.mean('false_spots'):.1f} false spots in 100,000 pixels."
        )
    if "psnr_db" in first.figures and others:
        rival = max(others, key=lambda score: score.mean("psnr_db"))
        lead_db = first.mean("psnr_db") - rival.mean("psnr_db")
        side = "above" if lead_db >= 0 else "below"
        yield f"Its PSNR is {abs(lead_db):.1f} dB {side} that of the best other method, {rival.method}."
    yield suite.caution


@dataclass(frozen=True)
class Plot:
    quality: str
    points: list[tuple[int, int, int, str]]  # x, y, the label's y, and the label
    across: list[tuple[int, str]]  # the place and text of each tick
    up: list[tuple[int, str]]


def plot(suite: SuiteScores) -> Plot:
    referenced = "psnr_db" in suite.scores[0].figures

    marks = []
    for score in suite.scores[1:]:
        quality = score.mean("psnr_db") if referenced else score.detail_over_blur
        if quality is not None:
            marks.append((math.log10(max(score.latency_ms, 0.01)), quality, score.method))
    if not marks:
        return Plot("", [], [], [])
    times, qualities, _ = zip(*marks, strict=True)
    first, last = math.floor(min(times)), math.floor(max(times)) + 1  # powers of ten
    low, high = min(qualities) - 0.01, max(qualities) + 0.01

    def x(time: float) -> int:
        return int(_LEFT + _WIDTH * (time - first) / (last - first))

    def y(value: float) -> int:
        return int(_BOTTOM - _HEIGHT * (value - low) / (high - low))

    points: list[tuple[int, int, int, str]] = []
    for time, value, name in sorted(marks, key=lambda mark: -mark[1]):  # each label goes below those that it would hit
        below = [label_y + _LABEL_HEIGHT for other_x, _, label_y, _ in points if abs(other_x - x(time)) < _LABEL_WIDTH]
        points.append((x(time), y(value), max([y(value), *below]), name))
    return Plot(
        "PSNR in dB" if referenced else "Detail kept over the matched blur",
        points,
        [(x(power), f"{10.0**power:g} ms") for power in range(first, last + 1)],
        [(y(value), f"{value:.2f}") for value in np.linspace(low, high, 5).tolist()],
    )


def evaluation_page(evaluation: Evaluation, samples: Sequence[Sample]) -> bytes:
    return render(
        "evaluation.html",
        verdict(evaluation),
        evaluation.about,
        evaluation=evaluation,
        samples=samples,
        tables=tables,
        plot=plot,
        cell=cell,
        columns=COLUMNS,
    )


def print_evaluation(evaluation: Evaluation) -> None:
    console = Console(markup=False, highlight=False)
    for suite in evaluation.suites:
        names = [name for name in _PRINTED if name in suite.scores[0].figures]
        table = Table("Method", "ms", *(_PRINTED[name] for name in names), "Over blur", box=None, pad_edge=False)
        for score in suite.scores:
            figures = (cell(score.figures, name, spread=False) for name in names)
            gain = "" if score.detail_over_blur is None else f"{score.detail_over_blur:+.2f}"
            table.add_row(score.method, f"{score.latency_ms:.1f}", *figures, gain)
        console.print(f"\n{suite.name}, {suite.cases} images", table)
    if evaluation.lesions:
        table = Table("Method", "Cysts", "Erased", "Invented", box=None)
        for name, row in evaluation.lesions.items():
            table.add_row(name, *map(str, (row.cysts, row.erased, row.invented)))
        console.print("\nsmall cysts", table)
    console.print("", *verdict(evaluation), sep="\n")
