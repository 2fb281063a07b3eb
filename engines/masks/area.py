"""The image area: a solid shape of cells, whose border is then placed to the pixel."""

import math

import cv2
import numpy as np

from ..pixels.arrays import Floats, Pixels
from .cells import GRID

SURE, SURELY_NOT, GONE = 0.9, 0.1, 0.06  # shares of a cell
GAP_SHARE, GAP_LENGTH = 0.03, 0.4  # a column with so much less B-mode, over such a share of the area's height
FEWEST_CELLS = 30  # in a view
FEWEST_LOST_CELLS = 6  # for the layout to count as changed
BAND_PX = 3  # the least width of the band in which the border is placed
SHORTEST_RUN_PX = 7  # of one grey, beyond a cell's length, that is taken for the ground
DARKEST_LIT, LIT_REACH_PX = 16, 4
# A pixel's depth into the area. It runs evenly from 0 outside to 255 where all is tissue.
_OUTERMOST, _MIDDLE, _SOLID = 64, 128, 234


def solid_cells(b_mode: Floats, before: Pixels) -> Pixels:
    """True in the area. Doubt makes no hole in it and no island beside it, and takes back no cell from `before`."""
    cells = (b_mode > 0.5) | (before & (b_mode > SURELY_NOT))
    cells = _patches_with(cells, (b_mode > SURE) | before, FEWEST_CELLS)
    return np.asarray(~_patches_with(~cells, b_mode < SURELY_NOT, 1))


def _patches_with(cells: Pixels, sure: Pixels, fewest: int) -> Pixels:
    """The patches that hold a sure cell, and at least so many in all."""
    count, labels = cv2.connectedComponents(cells.view(np.uint8), connectivity=4)
    has_sure_cell = np.bincount(labels[cells & sure], minlength=count) > 0
    is_large = np.bincount(labels.ravel(), minlength=count) >= fewest
    return np.asarray((has_sure_cell & is_large).take(np.asarray(labels, np.int32)))


def to_the_pixel(cells: Pixels, b_mode: Floats, luma: Pixels, before: Pixels | None) -> Pixels:
    """255 in the area, on the whole frame. In a band along its border, all is tissue that is not the screen's ground.

    What was tissue there `before` stays so, as dark tissue at times has the ground's own grey.
    """
    height, width = luma.shape
    depth = cv2.resize(_depth_of(cells, b_mode, height, width), (width, height))
    inside = _above(depth, _OUTERMOST)
    run_px = SHORTEST_RUN_PX + max(height, width) // GRID
    near = _around(inside, run_px)
    ground = ground_of(luma[near], ~_above(depth[near], _MIDDLE), run_px) & ~_above(depth[near], _SOLID)
    if before is not None:
        ground &= ~before[near]
    inside[near] &= ~ground
    return inside


def steadied(inside: Pixels, before: Pixels, luma: Pixels) -> Pixels:
    """The area as it was, with what it has gained around lit pixels, and less what it has lost near any.

    Where all is black the network can only guess, and a codec's ripples come and go.
    """
    near = _around(cv2.absdiff(inside, before), LIT_REACH_PX)
    gained, lost = cv2.subtract(inside[near], before[near]), cv2.subtract(before[near], inside[near])
    is_lit, reach = _above(luma[near], DARKEST_LIT), np.ones((2 * LIT_REACH_PX + 1,) * 2, np.uint8)
    result = before.copy()
    result[near] |= cv2.min(gained, cv2.dilate(cv2.min(gained, is_lit), reach))
    result[near] ^= cv2.min(lost, cv2.dilate(is_lit, reach))
    return result


def has_shrunk(before: Pixels, b_mode: Floats) -> bool:
    return bool(np.count_nonzero(before & (b_mode < GONE)) >= FEWEST_LOST_CELLS)


def _around(mask: Pixels, margin: int) -> tuple[slice, slice]:
    x, y, width, height = cv2.boundingRect(mask)
    return np.s_[max(y - margin, 0) : y + height + margin, max(x - margin, 0) : x + width + margin]


def _depth_of(cells: Pixels, b_mode: Floats, height: int, width: int) -> Pixels:
    band = np.ones([2 * math.ceil(BAND_PX * GRID / side) + 1 for side in (height, width)], np.uint8)
    is_clear = cells & ~_gap_columns(b_mode)
    outer, solid = cv2.dilate(cells.view(np.uint8), band), cv2.erode(is_clear.view(np.uint8), band)
    share = np.where(cells, np.maximum(b_mode, 0.6), np.minimum(b_mode, 0.5))
    return np.asarray(85 * outer * (1 + np.where(solid, 2, share)), np.uint8)


def _gap_columns(b_mode: Floats) -> Pixels:
    """True where the gap between two views may lie, if that is narrower than a cell."""
    dips = cv2.morphologyEx(b_mode, cv2.MORPH_BLACKHAT, np.ones((1, 5), np.uint8)) > GAP_SHARE
    return np.asarray(dips.sum(0, keepdims=True) > GAP_LENGTH * (b_mode > 0.5).sum(0).max())


def ground_of(luma: Pixels, outside: Pixels, run_px: int) -> Pixels:
    """255 on runs of one grey that start `outside`, on far longer upright ones, and on the same grey close by."""
    across, down = np.ones((1, run_px | 1), np.uint8), np.ones((run_px | 1, 1), np.uint8)
    runs: Pixels = np.zeros_like(luma)
    for line in (across, down):
        is_level: Pixels = cv2.compare(cv2.erode(luma, line), cv2.dilate(luma, line), cv2.CMP_EQ)
        middles: Pixels = is_level & cv2.dilate(outside, line)
        if line is down:
            middles |= cv2.morphologyEx(is_level, cv2.MORPH_OPEN, np.ones((2 * run_px + 1, 1), np.uint8))
        runs |= cv2.dilate(middles, line)
    # Lettering, traces and corners cut the runs short. 255 stands for no run.
    darkest_nearby = cv2.erode(cv2.max(luma, ~runs), across * down)
    return np.asarray(runs | (cv2.compare(luma, darkest_nearby, cv2.CMP_EQ) & ~_above(luma, 254)))


def _above(plane: Pixels, level: int) -> Pixels:
    return np.asarray(cv2.threshold(plane, level, 255, cv2.THRESH_BINARY)[1])
