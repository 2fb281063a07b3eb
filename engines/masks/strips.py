"""Makes rectangles of the cells that show M-mode or a Doppler spectrum, and keeps them. People measure on strips."""

import math

import cv2
import numpy as np

from ..pixels.arrays import Floats, Pixels
from .area import FEWEST_CELLS
from .cells import GRID, Cells, Kind
from .regions import Box

GONE = 0.02  # the mean share of its cells
# A cell is in doubt if strip and B-mode each have this share of it, and a picture if this share of its cells is.
DOUBTFUL_CELL, DOUBTFUL_PICTURE = 0.1, 0.15
STRIP_VOTE = 0.7  # of a picture in doubt. Over half, as B-mode is far the commoner.
SMALLEST_SHARE = 0.01  # of the screen
MEMORY_FRAMES = 150


def settled(cells: Cells) -> tuple[Floats, Floats]:
    """Each cell's share of strip and of B-mode. A picture in doubt becomes one or the other, or a seam would show."""
    strip, b_mode = cells.shares[Kind.STRIP] * cells.is_varied, cells.shares[Kind.B_MODE].copy()
    is_doubtful = np.minimum(strip, b_mode) > DOUBTFUL_CELL
    if not is_doubtful.any():
        return strip, b_mode
    either = cells.shares[Kind.STRIP] + b_mode
    pictures = ((either > 0.5) & cells.is_varied).view(np.uint8)
    count, labels, statistics, _ = cv2.connectedComponentsWithStats(pictures)
    for label in np.flatnonzero(statistics[1:count, cv2.CC_STAT_AREA] >= FEWEST_CELLS) + 1:
        picture = labels == label
        if is_doubtful[picture].mean() < DOUBTFUL_PICTURE:
            continue
        if strip[picture].sum() > STRIP_VOTE * either[picture].sum():
            strip[picture], b_mode[picture] = either[picture], 0
        else:
            box = Box(*statistics[label, :4].tolist()).slices
            picture[box] |= labels[box] == 0  # with its blank parts
            strip[picture], b_mode[picture] = 0, either[picture]
    return strip, b_mode


def _rectangles(cells: Pixels) -> list[Box]:
    """One for each patch that is large enough."""
    if not cells.any():
        return []
    count, labels, statistics, _ = cv2.connectedComponentsWithStats(cells.view(np.uint8), connectivity=4)
    found = []
    for label in range(1, count):
        if statistics[label, cv2.CC_STAT_AREA] >= SMALLEST_SHARE * cells.size:
            patch = labels == label
            x, width = _well_filled_span(patch.sum(0))
            y, height = _well_filled_span(patch.sum(1))
            found.append(Box(x, y, width, height))
    return found


def _well_filled_span(counts: Pixels) -> tuple[int, int]:
    """The start and length of the rows or columns that a patch fills in good part."""
    filled = np.flatnonzero(counts > counts.max() / 4)
    return int(filled[0]), int(filled[-1] - filled[0]) + 1


class StripTracker:
    """For one cine. A strip stays through moments of doubt, as when its trace is weak or its sweep starts afresh."""

    def __init__(self) -> None:
        self._frames_left = np.zeros((GRID, GRID), np.int32)  # for which each cell is still taken for a strip

    def follow(self, seen: Floats, settled: Floats, frames_since: int) -> list[Box]:
        """In cells, from their share of strip as the network sees it and as that was settled."""
        frames_left = np.maximum(self._frames_left - frames_since, 0)
        for box in _rectangles(frames_left > 0):
            if seen[box.slices].mean() < GONE:
                frames_left[box.slices] = 0
        for box in _rectangles(settled > 0.5):
            frames_left[box.slices] = MEMORY_FRAMES
        self._frames_left = frames_left
        return _rectangles(frames_left > 0)


def with_margin_in_pixels(cells: Box, height: int, width: int) -> Box:
    """A cell wider all round, as that is how well the network places an edge."""
    left, top = (cells.x - 1) * width // GRID, (cells.y - 1) * height // GRID
    right = math.ceil((cells.x + cells.width + 1) * width / GRID)
    bottom = math.ceil((cells.y + cells.height + 1) * height / GRID)
    return Box(left, top, right - left, bottom - top).within(width, height)
