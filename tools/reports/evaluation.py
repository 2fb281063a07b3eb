"""An evaluation for the terminal, for a browser and for other programs."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec
from rich import table as rich_table
from rich.console import Console

from ...calibration.evaluation.pictures import Sample
from ...calibration.evaluation.record import Evaluation, Outcome, WorstCase, is_evaluation
from ...engines.storage.atomic import write_atomically
from .columns import CINES, COLUMNS, FINDINGS, STILLS, Column
from .pages import is_rendered, render
from .plot import plot
from .spreadsheet import is_spreadsheet, spreadsheet
from .tables import Line, Table, brief_table, finding_tables, outline_tables, place_name, tables_of
from .verdict import counted

FIGURES_FILE = "evaluation.json"
PAGE_FILE = "evaluation.html"
TABLE_FILE = "evaluation.csv"

# The terminal's columns, under headings that fit its width.
_PRINTED_FOR_STILLS = {
    "latency_ms": "ms",
    "psnr_db": "PSNR",
    "speckle_left": "Left",
    "texture_left": "Texture",
    "detail_kept": "Kept",
    "layers_kept": "Layers",
    "false_spots": "Spots",
    "gaps_kept": "Gaps",
    "detail_over_blur": "Over blur",
}
_PRINTED_FOR_CINES = {
    "speckle_left": "Left",
    "texture_left": "Texture",
    "boiling_left": "Boiling",
    "lag_frames": "Lag",
    "ghost": "Ghost",
    "riding_kept": "Riding",
    "fast_kept": "Fast",
    "sudden_kept": "Sudden",
}


def foreign_files(folder: Path) -> list[str]:
    """Those that an evaluation would replace, and that no evaluation wrote."""
    tests = {FIGURES_FILE: is_evaluation, PAGE_FILE: _is_page, TABLE_FILE: is_spreadsheet}
    present = [name for name in tests if os.path.lexists(folder / name)]
    return [name for name in present if not ((folder / name).is_file() and tests[name](folder / name))]


def _is_page(path: Path) -> bool:
    return is_rendered(path, PAGE_FILE)


def _worst_cases(worst: Sequence[WorstCase], file_numbers: Mapping[Path, int]) -> list[tuple[Sample, str, list[str]]]:
    """An outline that is the worst in several ways is pictured once."""
    pictured: dict[str, tuple[Sample, str, list[str]]] = {}
    for case in worst:
        place = place_name(case.place, file_numbers)
        column = FINDINGS[case.figure]
        _, _, lines = pictured.setdefault(place, (case.sample, place, []))
        lines.append(f"{column.heading}: {column.text(case.value)} with {case.method}.")
    return list(pictured.values())


def _page(
    outcome: Outcome, verdict: Sequence[str], about: Mapping[str, str], file_numbers: Mapping[Path, int], caution: bool
) -> bytes:
    findings = outcome.findings
    still_tables = [tables_of(part.summary, STILLS) for part in outcome.stills]
    of_findings = finding_tables(findings) if findings else []
    of_cines = tables_of(outcome.cines.summary, CINES) if outcome.cines else []
    of_outlines = outline_tables(findings, file_numbers) if findings else []
    tables = [table for group in (*still_tables, of_findings, of_outlines, of_cines) for table in group]
    scores = outcome.stills[0].summary.scores
    return render(
        PAGE_FILE,
        verdict,
        about,
        caution=caution,
        outcome=outcome,
        still_tables=still_tables,
        finding_tables=of_findings,
        cine_tables=of_cines,
        outline_tables=of_outlines,
        worst_cases=_worst_cases(findings.worst, file_numbers) if findings else [],
        columns=dict.fromkeys(column for table in tables for column in table.columns),
        first_engine=scores[1].method,
        has_reference="psnr_db" in scores[0].figures,
        has_peers=any(score.role == "peer" for score in scores),
        has_folders=any(score.role == "folder" for score in scores),
        table_file=TABLE_FILE,
        counted=counted,
        plot=plot,
    )


def write_reports(
    folder: Path,
    outcome: Outcome,
    evaluation: Evaluation,
    verdict: Sequence[str],
    scans: Path | None,
    file_numbers: Mapping[Path, int],
    caution: bool,
) -> None:
    """With `caution`, the verdict is not boxed as a success."""
    page = _page(outcome, verdict, evaluation.about, file_numbers, caution)
    write_atomically(folder / FIGURES_FILE, msgspec.json.format(msgspec.json.encode(evaluation)))
    write_atomically(folder / TABLE_FILE, spreadsheet(outcome, scans, file_numbers))
    write_atomically(folder / PAGE_FILE, page)


def _short_columns(headings: Mapping[str, str]) -> dict[str, Column]:
    plain = Column("", "", "")
    return {name: COLUMNS.get(name, plain)._replace(heading=heading) for name, heading in headings.items()}


def _printed_tables(outcome: Outcome) -> list[Table]:
    tables = []
    for summary in (part.summary for part in outcome.stills):
        columns = _short_columns(_PRINTED_FOR_STILLS)
        if "speckle_left" in summary.scores[0].figures:
            del columns["texture_left"]
        tables.append(brief_table(f"{summary.name}, {counted(summary.cases, 'image')}", columns, summary))
    if outcome.findings and outcome.findings.summary.cases:
        _, worst = finding_tables(outcome.findings)
        tables.append(worst._replace(title=f"the worst of {counted(outcome.findings.summary.cases, 'outline')}"))
    if outcome.cines and (summary := outcome.cines.summary).cases:
        tables.append(brief_table(counted(summary.cases, "cine"), _short_columns(_PRINTED_FOR_CINES), summary))
    if outcome.lesions:
        columns = _short_columns({"cysts": "Cysts", "erased": "Erased", "invented": "Invented"})
        lines = [Line(name, [str(getattr(row, each)) for each in columns]) for name, row in outcome.lesions.items()]
        tables.append(Table("small cysts", list(columns.values()), lines))
    return tables


def print_evaluation(outcome: Outcome, verdict: Sequence[str]) -> None:
    console = Console(markup=False, highlight=False)
    for table in _printed_tables(outcome):
        printed = rich_table.Table(box=None, pad_edge=False, collapse_padding=True)
        printed.add_column(table.corner, overflow="fold")
        for column in table.columns:
            printed.add_column(column.heading, justify="right", max_width=9)
        for line in table.lines:
            printed.add_row(line.name, *line.cells)
        console.print(f"\n{table.title}", printed)
    console.print("", *verdict, sep="\n", soft_wrap=True)
