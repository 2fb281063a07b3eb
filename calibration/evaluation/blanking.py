"""What a report may show of a screen: the anatomy, and none of the lettering, which can name a patient."""

import cv2
import numpy as np

from ...engines.pixels.arrays import Pixels

THICKEST_STROKE_PX = 31
TALLEST_LETTER_PX = 62
LEAST_FILL = 0.35  # of its bounding box, by a taller shape that may still be lettering
LEAST_HOLE_PX = 12  # fewer pixels are the tissue's ragged edge, or a dot
BRIGHTEST_FLUID = 32  # grey levels. Lettering is brighter, or lies on something that is.


def anatomy(image: Pixels, tissue: Pixels) -> Pixels:
    """The tissue, and the fluid and shadows within it, which a mask may leave out as they have no speckle."""
    hull = np.zeros(tissue.shape, np.uint8)
    if tissue.any():
        cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(tissue.astype(np.uint8))), 1)
    is_dark = cv2.dilate(image, np.ones((3, 3), np.uint8)) <= BRIGHTEST_FLUID
    return np.asarray(tissue | (is_dark & (hull > 0)))


def _boxed(shapes: Pixels, *, widened: bool) -> Pixels:
    """Each shape as its bounding box. A long slanted one, such as a sector's side, stays as it is."""
    count, parts, statistics, _ = cv2.connectedComponentsWithStats(shapes)
    boxes = np.zeros_like(shapes)
    for part in range(1, count):
        left, top, width, height, area = statistics[part].tolist()
        if height > TALLEST_LETTER_PX and area < LEAST_FILL * width * height:
            boxes[parts == part] = 1
        elif area >= LEAST_HOLE_PX:
            reach = min(height, TALLEST_LETTER_PX) // 2 if widened else 0
            boxes[top : top + height, max(0, left - reach) : left + width + reach] = 1
    return boxes


def showable(image: Pixels, tissue: Pixels) -> Pixels:
    """Lettering that is cut out of a picture can still be read from its holes, so each line of it becomes a box."""
    kept = anatomy(image, tissue)
    # Beyond the border is no tissue, so that a margin is not taken for a stroke.
    side = THICKEST_STROKE_PX
    stroke = np.ones((side, side), np.uint8)
    padded = np.pad(kept.astype(np.uint8), side)
    holes = cv2.morphologyEx(padded, cv2.MORPH_BLACKHAT, stroke)[side:-side, side:-side]
    # Letters are widened to reach their neighbours, as the gaps tell the length of each word.
    lines = _boxed(_boxed(np.ascontiguousarray(holes), widened=True), widened=False)
    # This fills in the letters that touch a slanted shape.
    blanked = cv2.morphologyEx(np.pad(lines, side), cv2.MORPH_CLOSE, stroke)[side:-side, side:-side]
    return np.asarray((kept | (holes > 0)) & (blanked == 0))
