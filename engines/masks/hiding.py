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
    top, left = (max(0, start - start % CELL - _MARGIN_PX) for start in (y, x))
    near, result = np.s_[top : y + height + _MARGIN_PX, left : x + width + _MARGIN_PX], luma.copy()
    patch, hidden = result[near], graphics[near]
    seen = (hidden[::2, ::2] == 0).astype(np.float32)

    def spread(samples: Floats) -> Floats:
        """Close neighbours where there are some, else wider ones."""
        whole = cv2.copyMakeBorder(samples, 0, len(samples) % 2, 0, samples.shape[1] % 2, cv2.BORDER_CONSTANT)
        cells = cv2.resize(whole, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        close, wide = (cv2.blur(cells, (side, side), borderType=cv2.BORDER_CONSTANT) for side in (NEAR, FAR))
        return np.asarray(close + FAR_WEIGHT * wide)

    means = (spread(patch[::2, ::2] * seen) + OWN_WEIGHT * patch[::CELL, ::CELL]) / (spread(seen) + OWN_WEIGHT)
    smooth = cv2.resize(np.rint(means).clip(0).astype(luma.dtype), None, fx=CELL, fy=CELL)
    cv2.copyTo(smooth[: len(patch), : patch.shape[1]], hidden, patch)
    return result
