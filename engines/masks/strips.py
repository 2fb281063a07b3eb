"""Finds M-mode and Doppler spectra, with a small network that sees the whole screen. People measure on them."""

import os
import threading
from functools import cache
from typing import Any

import cv2
import numpy as np

from ..catalogue import WEIGHTS
from ..pixels.arrays import Floats, Pixels
from .regions import Box

GRID = (72, 96)  # rows and columns of logits, whatever the screen's shape
SURE, SURE_IF_LOW, STILL_THERE, GONE = 3.3, 1.6, -1.5, -4.0  # logits. Most strips lie low, under the B-mode picture.
SMALLEST_SHARE = 0.02  # of the screen
MEMORY_FRAMES = 150
PLANES = 10
_LAGS = ((0, 1), (1, 0), (0, 4), (4, 0), (1, 2), (-1, 2))  # down and across
_REACH = 4


def strip_features(luma: Pixels) -> Pixels:
    """For each place on the grid: the brightness of its quarters, and how much the picture varies in each direction."""
    rows, columns = GRID
    small = cv2.resize(luma, (4 * columns, 4 * rows))  # not averaged, so that the direction of the grain still shows
    padded = cv2.copyMakeBorder(small, _REACH, _REACH, _REACH, _REACH, cv2.BORDER_REFLECT_101)
    halved = cv2.resize(small, (2 * columns, 2 * rows), interpolation=cv2.INTER_AREA)
    planes = [halved[y::2, x::2] for y in (0, 1) for x in (0, 1)]
    for down, across in _LAGS:
        steps = cv2.absdiff(small, padded[_REACH + down :, _REACH + across :][: 4 * rows, : 4 * columns])
        steps = cv2.resize(cv2.convertScaleAbs(steps, alpha=4), (2 * columns, 2 * rows), interpolation=cv2.INTER_AREA)
        planes.append(cv2.resize(steps, (columns, rows), interpolation=cv2.INTER_AREA))
    return np.stack(planes)


@cache
def _compiled(process: int) -> Any:
    from ..runtimes.openvino_core import compile_options, core

    return core().compile_model(core().read_model(WEIGHTS / "strips.onnx"), "CPU", compile_options(1))


class StripNetwork:
    def __init__(self) -> None:
        self._lock = threading.Lock()  # searches run on threads of their own
        self._request = _compiled(os.getpid()).create_infer_request()

    def logits(self, luma: Pixels) -> Floats:
        planes = strip_features(luma)[None].astype(np.float32)
        with self._lock:
            return np.asarray(self._request.infer(planes)[0][0, 0])


def _rectangles(cells: Pixels) -> list[Box]:
    """One for each patch that is large enough."""
    count, labels, statistics, _ = cv2.connectedComponentsWithStats(cells.astype(np.uint8), connectivity=4)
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
    filled = np.flatnonzero(counts > counts.max() / 3)
    return int(filled[0]), int(filled[-1] - filled[0]) + 1


class StripTracker:
    """For one cine. A strip stays through moments of doubt, as when its trace is weak or its sweep starts afresh."""

    def __init__(self) -> None:
        self._frames_left = np.zeros(GRID, np.int32)  # for which each cell is still taken for a strip

    def find(self, luma: Pixels, network: StripNetwork, frames_since: int) -> list[Box]:
        logits = network.logits(luma)
        frames_left = np.maximum(self._frames_left - frames_since, 0)
        for box in _rectangles(frames_left > 0):
            if np.median(logits[box.slices]) < GONE:
                frames_left[box.slices] = 0
        for box in _rectangles(logits > np.where(frames_left > 0, STILL_THERE, 0)):
            is_known = frames_left[box.slices].any()
            lies_low = box.y > GRID[0] / 4
            if is_known or np.median(logits[box.slices]) > (SURE_IF_LOW if lies_low else SURE):
                frames_left[box.slices] = MEMORY_FRAMES
        self._frames_left = frames_left
        return [_on_screen(box, *luma.shape) for box in _rectangles(frames_left > 0)]


def _on_screen(cells: Box, height: int, width: int) -> Box:
    """A cell wider all round, as that is how well the network places an edge."""
    across, down = width / GRID[1], height / GRID[0]
    sides = ((cells.x - 1) * across, (cells.y - 1) * down, (cells.width + 2) * across, (cells.height + 2) * down)
    return Box(*map(round, sides)).within(width, height)
