"""Hides graphics from an engine, which would smear them into the tissue around as a halo."""

import cv2
import numpy as np

from ..pixels.arrays import Floats, Pixels

CELL = 4
NEAR, FAR = 3, 11  # cells
FAR_WEIGHT, OWN_WEIGHT = 0.02, 1e-4
_MARGIN_PX = CELL * (FAR // 2 + 2)


def without_graphics(luma: Pixels, graphics: Pixels) -> Pixels:
    """`luma` with each pixel that `graphics` touches replaced by the mean of what is near it."""
    x, y, width, height = cv2.boundingRect(graphics)
    if not width:
        return luma
    top = max(0, y - y % CELL - _MARGIN_PX)
    left = max(0, x - x % CELL - _MARGIN_PX)
    around_graphics = np.s_[top : y + height + _MARGIN_PX, left : x + width + _MARGIN_PX]
    result = luma.copy()
    patch, hidden = result[around_graphics], graphics[around_graphics]

    is_seen = (hidden[::2, ::2] == 0).astype(np.float32)  # every other row and column is enough
    # A cell's own grey counts a little, for where nothing near it is seen.
    sums = _spread(patch[::2, ::2] * is_seen) + OWN_WEIGHT * patch[::CELL, ::CELL]
    weights = _spread(is_seen) + OWN_WEIGHT
    means = np.rint(sums / weights).clip(0).astype(luma.dtype)
    smooth = cv2.resize(means, None, fx=CELL, fy=CELL)
    cv2.copyTo(smooth[: patch.shape[0], : patch.shape[1]], hidden, patch)
    return result


def _spread(samples: Floats) -> Floats:
    """For each cell, the mean of its close neighbours, and a little of the wider ones for where those are hidden."""
    rows, columns = samples.shape
    even = cv2.copyMakeBorder(samples, 0, rows % 2, 0, columns % 2, cv2.BORDER_CONSTANT)
    cells = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    close = cv2.blur(cells, (NEAR, NEAR), borderType=cv2.BORDER_CONSTANT)
    wide = cv2.blur(cells, (FAR, FAR), borderType=cv2.BORDER_CONSTANT)
    return np.asarray(close + FAR_WEIGHT * wide)
