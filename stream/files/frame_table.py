"""The table beside a recording, NAME.frames.csv, which has a row for each frame.

Its header is its version: columns are only ever added at the end, and they are read by name.
"""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import msgspec

from ..frame import Facts
from ..spacing import Spacing
from .contract import Picture

COLUMNS = (
    "frame",
    "source_frame",
    "time_s",
    "engine",
    "strength",
    "share_filtered",
    "source_time_s",
    "pixel_across_mm",
    "pixel_down_mm",
    "panels",
)
MENTION = "the .frames.csv file"  # in the comment of a video that has one
_SAME_TIME_S = 0.05  # a video's clock is coarse, and moves a frame on if it would share a tick with the last


def table_of(video: Path) -> Path:
    return video.with_name(f"{video.name}.frames.csv")


def row_of(index: int, time_s: float, facts: Facts) -> tuple[object, ...]:
    status = facts.filter_status
    strength, share = (status.strength, status.share_filtered) if status and status.filtered else (0, 0)
    across_mm, down_mm = facts.spacing.pixel_mm or (None, None)
    panels = msgspec.json.encode(facts.spacing.panels).decode() if facts.spacing.panels else None
    return (
        index,
        facts.tally.captured - 1,
        f"{time_s:.6f}",
        facts.engine,
        f"{strength:g}",
        f"{share:.4f}",
        facts.source_time_s,
        across_mm,
        down_mm,
        panels,
    )


def with_table(pictures: Iterable[Picture], video: Path) -> Iterator[Picture]:
    """Gives each picture the scanner's time and the pixel size in its row, if the table has one for it."""
    rows = _rows(table_of(video))
    start_s = None
    for index, picture in enumerate(pictures):
        row = next(rows, {})
        try:
            time_s = float(row["time_s"])
            start_s = time_s if start_s is None else start_s
            is_its_row = int(row["frame"]) == index and abs(time_s - start_s - picture.time_s) < _SAME_TIME_S
            described = _described(picture, row) if is_its_row else picture
        except (KeyError, ValueError, msgspec.MsgspecError):  # the first form has fewer columns, and a crash cuts a row
            described = picture
        yield described


def _rows(table: Path) -> Iterator[dict[str, str]]:
    """The video plays without them too, so a table that cannot be read just ends."""
    try:
        with table.open(newline="", encoding="utf-8-sig") as file:
            yield from (row for row in csv.DictReader(file) if None not in row.values())
    except (OSError, UnicodeError, csv.Error):
        return


def _described(picture: Picture, row: dict[str, str]) -> Picture:
    size = [float(row[name]) for name in ("pixel_across_mm", "pixel_down_mm") if row[name]]
    spacing = msgspec.convert({"pixel_mm": size or None, "panels": msgspec.json.decode(row["panels"] or "[]")}, Spacing)
    source_time_s = msgspec.json.decode(row["source_time_s"] or "null", type=float | None)  # which refuses NaN
    return replace(picture, spacing=spacing, source_time_s=source_time_s)
