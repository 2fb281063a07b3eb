"""Undoes interlacing, which grabbers seldom declare and a despeckler would take for texture."""

import cv2
import numpy as np

from ...engines.pixels.arrays import Pixels, same_pixels
from ..files.contract import Fields

COMB_RATIO = 1.04  # white noise gives 1, and a progressive scan about 0.7
COMB_MARGIN = 0.05  # in grey levels, so that a plain tile never counts as combed
HOLD_FRAMES = 150  # a still picture shows no combing, so the verdict lasts this long
MOTION_LEVELS = 3  # of 256; a smaller change is the grabber's noise


def _brightness(frame: Pixels) -> Pixels:
    """Green stands for it well enough."""
    return frame if frame.ndim == 2 else frame[..., 1]


def is_combed(frame: Pixels) -> bool:
    """In a progressive picture a row is more like the next one than the one after."""
    rows = _brightness(frame)[:, ::8].astype(np.float32)  # every eighth column is enough
    height, width = rows.shape
    if height < 8:
        return False
    # Tile by tile, so that still lettering cannot outweigh moving tissue.
    tiles = (max(1, width // 16), max(1, height // 32))
    to_next = cv2.resize(np.abs(rows[1:-1] - rows[:-2]), tiles, interpolation=cv2.INTER_AREA)
    to_next_but_one = cv2.resize(np.abs(rows[2:] - rows[:-2]), tiles, interpolation=cv2.INTER_AREA)
    combed = to_next > COMB_RATIO * to_next_but_one + COMB_MARGIN
    return bool(to_next[combed].sum() > 0.5 * to_next.sum())


def _moved_in_odd_rows(frame: Pixels, previous: Pixels) -> Pixels:
    """A mask of the odd rows' pixels that have changed, or whose neighbours above and below both have."""
    change = _brightness(cv2.absdiff(frame, previous))
    in_even_field = np.minimum(change[:-2:2], change[2::2])
    in_either_field = np.maximum(change[1:-1:2], in_even_field)
    limit = MOTION_LEVELS if frame.dtype == np.uint8 else 256 * MOTION_LEVELS
    moved = (in_either_field > limit).astype(np.uint8)
    return cv2.morphologyEx(moved, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))


class Deinterlacer:
    """Where the picture moves, odd rows are rebuilt from even ones. Still text keeps both, and nothing is delayed."""

    def __init__(self) -> None:
        self._previous: Pixels | None = None
        self._result: Pixels = np.empty(0)
        self._hold = 0

    def __call__(self, frame: Pixels, fields: Fields) -> Pixels:
        if fields == "progressive":
            return frame
        previous = self._previous
        self._previous = frame
        if previous is not None and same_pixels(previous, frame):  # a repeat must come out as a repeat
            return self._result
        if fields == "interlaced" or is_combed(frame):
            self._hold = HOLD_FRAMES
        elif self._hold:
            self._hold -= 1
        self._result = _progressive(frame, previous) if self._hold and len(frame) >= 3 else frame
        return self._result


def _progressive(frame: Pixels, previous: Pixels | None) -> Pixels:
    odd_rows = cv2.addWeighted(frame[:-2:2], 0.5, frame[2::2], 0.5, 0)  # the mean of the even rows around each
    if previous is not None and previous.shape == frame.shape and previous.dtype == frame.dtype:
        odd_rows = cv2.copyTo(odd_rows, _moved_in_odd_rows(frame, previous), frame[1:-1:2].copy())
    result = frame.copy()
    result[1:-1:2] = odd_rows
    return result
