"""Lettering that is cut out of a picture can still be read from its holes, so each line of it becomes a box."""

import cv2
import numpy as np

from ...engines.pixels.arrays import Pixels

THICKEST_STROKE_PX = 31
LEAST_HOLE_PX = 12  # fewer pixels are the tissue's ragged edge, or a dot


def without_outlines(tissue: Pixels) -> Pixels:
    kept = tissue.astype(np.uint8)
    # Beyond the border is no tissue, so that a margin is not taken for a stroke.
    side = THICKEST_STROKE_PX
    padded = np.pad(kept, side)
    holes = cv2.morphologyEx(padded, cv2.MORPH_BLACKHAT, np.ones((side, side), np.uint8))[side:-side, side:-side]
    letters = np.zeros_like(kept)
    for left, top, width, height, area in cv2.connectedComponentsWithStats(holes)[2][1:].tolist():
        if area >= LEAST_HOLE_PX:  # widened to reach its neighbours, as the gaps tell the length of each word
            reach = min(height, 2 * THICKEST_STROKE_PX) // 2
            letters[top : top + height, max(0, left - reach) : left + width + reach] = 1
    for left, top, width, height, _ in cv2.connectedComponentsWithStats(letters)[2][1:].tolist():
        kept[top : top + height, left : left + width] = 0
    return kept > 0
