"""A frame as the page gets it: only the tiles that differ from what it has, and the grey ones in one channel.

A message is its own length and its header's, as 32-bit little-endian numbers, then a JSON header, and then pixels.
The header lists *runs*, which are tiles that lie side by side, and their pixels follow in that order, row after row.
The result is given as changes to the one before it, or else to black. Its original is given as changes to the result.
Last come the tissue's bits. The page's frames.js reads all this.
"""

import struct
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

import cv2
import msgspec
import numpy as np

from ....engines.pixels.arrays import Pixels
from ....engines.pixels.depth import eight_bit
from ...frame import Frame
from ...spacing import Panel

TILE_PX = 32
_UNCHANGED, _GREY, _RGB = 0, 1, 3  # how many channels of a tile are sent


class Run(NamedTuple):
    x: int
    y: int
    width: int
    height: int
    channels: int


class Packer:
    """For one series of messages, none of which may be lost. Its first holds the whole picture."""

    def __init__(self) -> None:
        self._before: Pixels | None = None

    def pack(self, frame: Frame, bits: int, with_original: bool, facts: Mapping[str, object]) -> bytes:
        result = eight_bit(frame.pixels, bits)
        before = self._before if self._before is not None and self._before.shape == result.shape else None
        self._before = result
        result_runs = list(_changed_runs(result, np.zeros_like(result) if before is None else before))
        parts = [_pixels_of(run, result) for run in result_runs]

        original_runs: list[Run] | None = [] if with_original else None
        area = frame.filtered_area
        if with_original and area:
            original = eight_bit(frame.original, bits)
            original_runs = list(_changed_runs(original, result))
            parts += [*(_pixels_of(run, original) for run in original_runs), area.tissue_bits]

        header = msgspec.json.encode(
            {
                "width": result.shape[1],
                "height": result.shape[0],
                "tilePx": TILE_PX,
                "followsLast": before is not None,
                "resultRuns": result_runs,
                "originalRuns": original_runs,
                "box": area.box if area else None,
                "pixelAspect": frame.facts.pixel_aspect,
                "panels": _panels_of(frame),
                "number": frame.facts.tally.captured,
                "scannerTimeS": frame.facts.scanner_time_s,
                "applied": frame.facts.engine,
                "filterStatus": frame.facts.filter_status,
                **facts,
            }
        )
        lengths = struct.Struct("<II")
        total = lengths.size + len(header) + sum(part.nbytes for part in parts)
        return b"".join([lengths.pack(total, len(header)), header, *(part.data for part in parts)])


def _panels_of(frame: Frame) -> list[Panel]:
    """For calipers. A point belongs to the first whose box holds it, and the last is the whole frame."""
    status = frame.facts.filter_status
    found = [Panel(box, is_strip=True) for box in status.strips] if status else []
    return found + frame.facts.spacing.covering(frame.pixels.shape[1], frame.pixels.shape[0])


def _changed_runs(picture: Pixels, before: Pixels) -> Iterator[Run]:
    for y in range(0, len(picture), TILE_PX):
        band = picture[y : y + TILE_PX]
        x = 0
        for channels, tiles in groupby(_channels_to_send(band, before[y : y + TILE_PX]).tolist()):
            width = min(TILE_PX * len(list(tiles)), band.shape[1] - x)
            if channels != _UNCHANGED:
                yield Run(x, y, width, len(band), channels)
            x += width


def _channels_to_send(band: Pixels, before: Pixels) -> Pixels:
    """For each tile of one row of them. It works on rows of plain bytes, which NumPy compares fastest."""
    rows = band.reshape(len(band), -1)
    channels = rows.shape[1] // band.shape[1]
    tile_starts = np.arange(0, rows.shape[1], TILE_PX * channels)
    has_changed = np.logical_or.reduceat((rows != before.reshape(rows.shape)).any(0), tile_starts)
    if channels == 1 or not has_changed.any():
        return np.where(has_changed, _GREY, _UNCHANGED)
    differs_from_next = (rows[:, :-1] != rows[:, 1:]).any(0)
    differs_from_next[2::3] = False  # that is one pixel's blue and the next one's red
    has_colour = np.logical_or.reduceat(differs_from_next, tile_starts)
    return np.where(has_changed, np.where(has_colour, _RGB, _GREY), _UNCHANGED)


def _pixels_of(run: Run, picture: Pixels) -> Pixels:
    pixels = picture[run.y : run.y + run.height, run.x : run.x + run.width]
    if pixels.ndim == 3 and run.channels == _GREY:
        return cv2.extractChannel(pixels, 0)
    return np.ascontiguousarray(pixels)
