"""Undoes interlacing, which grabbers seldom declare and a despeckler would take for texture."""

import cv2
import numpy as np

from ...engines.pixels.arrays import Pixels, same_pixels
from ..files.contract import Fields

COMB_RATIO = 1.04  # white noise gives 1, and a progressive scan about 0.7
HOLD_FRAMES = 150


def is_combed(frame: Pixels) -> bool:
    """In a progressive picture a row is more like the next one than the one after."""
    columns = (frame if frame.ndim == 2 else frame[..., 1])[:, ::8].astype(np.float32)
    if len(columns) < 8:
        return False
    # Tile by tile, so that still lettering cannot outweigh moving tissue.
    tiles = (max(1, columns.shape[1] // 16), max(1, len(columns) // 32))
    steps = (np.abs(columns[step:][: len(columns) - 2] - columns[:-2]) for step in (1, 2))
    near, far = (cv2.resize(each, tiles, interpolation=cv2.INTER_AREA) for each in steps)
    return bool(near[near > COMB_RATIO * far + 0.05].sum() > 0.5 * near.sum())


class Deinterlacer:
    """Where the picture moves, odd rows are rebuilt from even ones. Still text keeps both, and nothing is delayed."""

    def __init__(self) -> None:
        self._previous: Pixels | None = None
        self._result: Pixels = np.empty(0)
        self._hold = 0

    def __call__(self, frame: Pixels, fields: Fields) -> Pixels:
        if fields == "progressive":
            return frame
        previous, self._previous = self._previous, frame
        if previous is None or not same_pixels(previous, frame):  # a repeat must come out as a repeat
            self._result = self._progressive(frame, previous, fields == "interlaced")
        return self._result

    def _progressive(self, frame: Pixels, previous: Pixels | None, declared: bool) -> Pixels:
        self._hold = HOLD_FRAMES if declared or is_combed(frame) else max(0, self._hold - 1)
        if not self._hold or len(frame) < 3:
            return frame
        odd, between = frame[1:-1:2], cv2.addWeighted(frame[:-2:2], 0.5, frame[2::2], 0.5, 0)
        if previous is not None and (previous.shape, previous.dtype) == (frame.shape, frame.dtype):
            change = cv2.absdiff(frame, previous)
            change = change if change.ndim == 2 else change[..., 1]
            change = np.maximum(change[1:-1:2], np.minimum(change[:-2:2], change[2::2]))  # in either field
            moved = (change > 3 * (1 if frame.dtype == np.uint8 else 256)).astype(np.uint8)
            between = cv2.copyTo(
                between, cv2.morphologyEx(moved, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)), odd.copy()
            )
        result = frame.copy()
        result[1:-1:2] = between
        return result
