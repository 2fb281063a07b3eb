"""An evaluation as a CSV file, with a row for each image and method."""

import codecs
import csv
import io
import re
from collections.abc import Mapping
from pathlib import Path

from ...calibration.evaluation.record import Outcome

FORMAT_VERSION = 1
KEYS = ("set", "image", "file", "frame", "outline", "method", "role", "strength")
# A spreadsheet runs what starts so. Where its locale splits at semicolons, a cell starts after each of those too.
_FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=[\s\"]*[-+=@])")
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_NUMBER_OR_DATE = re.compile(rf"(?=.*\d)([-+\d\s.,:/%$()e]|[ap]m|({_MONTHS})[a-z]*+)+|true|false", re.IGNORECASE)


def as_text(name: str) -> str:
    """With an apostrophe wherever a spreadsheet would see a formula, a number or a date."""
    guarded = _FORMULA.sub("'", name)
    return f"'{guarded}" if _NUMBER_OR_DATE.fullmatch(guarded) else guarded


def spreadsheet(outcome: Outcome, scans: Path | None, file_numbers: Mapping[Path, int]) -> bytes:
    """It names the files, so that it can be joined with the user's own tables."""
    records = []
    for part in outcome.parts:
        for score in part.summary.scores:
            for count, row in enumerate(part.rows[score.method], 1):
                record: dict[str, object] = {"set": part.summary.name, "image": count}
                if row.place and scans:
                    name = row.place.path.relative_to(scans if scans.is_dir() else scans.parent).as_posix()
                    record |= {"image": file_numbers[row.place.path], "file": as_text(name)}
                    record |= {"frame": row.place.frame, "outline": row.place.outline}
                record |= {"method": as_text(score.method), "role": score.role, "strength": score.strength}
                records.append(record | row.means | {"format_version": FORMAT_VERSION})
    figures = dict.fromkeys(name for record in records for name in record if name not in (*KEYS, "format_version"))
    text = io.StringIO()
    writer = csv.DictWriter(text, [*KEYS, *figures, "format_version"])
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue().encode("utf-8-sig", "backslashreplace")  # without that mark, Excel misreads σ


def is_spreadsheet(path: Path) -> bool:
    """Whether the file is such a table, which a new one may replace. One with columns of the user's own is not."""
    with path.open("rb") as file:
        header = file.readline(10_000).removeprefix(codecs.BOM_UTF8).rstrip()
    return header.startswith(",".join(KEYS).encode()) and header.endswith(b",format_version")
