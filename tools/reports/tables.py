"""An evaluation's tables, as text. Each has only the columns that were measured."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ...calibration.evaluation.archive import Place
from ...calibration.evaluation.findings import harm
from ...calibration.evaluation.record import Part, SuiteScores
from ...calibration.evaluation.scoring import Row, Score
from .columns import AREA, FINDINGS, Column, Tables

_WITH_SPREAD = ("psnr_db", "ssim")


class Line(NamedTuple):
    name: str
    cells: list[str]
    is_control: bool = False


class Table(NamedTuple):
    title: str
    columns: list[Column]
    lines: list[Line]
    corner: str = "Method"


def _measured(columns: Mapping[str, Column], scores: Sequence[Score]) -> dict[str, Column]:
    return {name: column for name, column in columns.items() if any(name in score.means for score in scores)}


def _line(name: str, columns: Mapping[str, Column], values: Mapping[str, float]) -> Line:
    return Line(name, [column.text(values.get(figure)) for figure, column in columns.items()])


def brief_table(title: str, columns: Mapping[str, Column], summary: SuiteScores) -> Table:
    """Without spreads and blurs."""
    columns = _measured(columns, summary.scores)
    return Table(title, list(columns.values()), [_line(each.method, columns, each.means) for each in summary.scores])


def _lines_with_blur(score: Score, columns: Mapping[str, Column]) -> Iterator[Line]:
    line = _line(score.method, columns, score.means)
    for at, (name, column) in enumerate(columns.items()):
        if name in _WITH_SPREAD and name in score.figures:
            line.cells[at] += f" ± {column.text(score.figures[name].sd)}"
    yield line
    if score.matched_blur:
        means = {name: figure.mean for name, figure in score.matched_blur.items()}
        yield _line(f"blur of {score.matched_blur_px:g} px", columns, means)._replace(is_control=True)


def tables_of(summary: SuiteScores, groups: Tables) -> list[Table]:
    tables = []
    for title, group in groups.items():
        if columns := _measured(group, summary.scores):
            lines = [line for score in summary.scores for line in _lines_with_blur(score, columns)]
            tables.append(Table(title, list(columns.values()), lines))
    return tables


def worst_values(rows: Sequence[Row]) -> dict[str, float]:
    """Each figure of findings at its worst, in whichever outline that is."""
    means = [row.means for row in rows]
    worst = {}
    for name in FINDINGS:
        if values := [each[name] for each in means if name in each]:
            worst[name] = max(values, key=lambda value: harm(name, value))
    return worst


def finding_tables(findings: Part) -> list[Table]:
    scores = findings.summary.scores[1:]
    if not (columns := _measured(FINDINGS, scores)):
        return []
    means = [_line(score.method, columns, score.means) for score in scores]
    worst = [_line(score.method, columns, worst_values(findings.rows[score.method])) for score in scores]
    return [
        Table("The mean over all outlines", list(columns.values()), means),
        Table("The worst outline in each column", list(columns.values()), worst),
    ]


def place_name(place: Place, file_numbers: Mapping[Path, int]) -> str:
    frame = f", frame {place.frame}" if place.frame else ""
    return f"file {file_numbers[place.path]}{frame}, outline {place.outline}"


def outline_tables(findings: Part, file_numbers: Mapping[Path, int]) -> list[Table]:
    """One for each method."""
    scores = findings.summary.scores[1:]
    if not (columns := _measured(FINDINGS, scores)):
        return []
    columns = {"area_px": AREA} | columns
    tables = []
    for score in scores:
        rows = findings.rows[score.method]
        lines = [_line(place_name(row.place, file_numbers), columns, row.means) for row in rows if row.place]
        tables.append(Table(f"Each outline with {score.method}", list(columns.values()), lines, "Outline"))
    return tables
