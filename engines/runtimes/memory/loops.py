"""The CPU's inner loops for motion and memory. The CUDA kernels of like names do the same.

They are handed their constants, as numba's cache would not notice a change in another file. Motion and shares come
`widened`: with a row for each row of cells, and a column for each pixel.
"""

import math
from typing import Any

import cv2
import numpy as np
from numba import float32, int32, int64, uint8, uint32, void

from ...compute.compiling import compiled, given
from ...pixels.arrays import Floats, Pixels

_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)
_PLANE, _PLANES, _MASK = given(float32), given(float32, 3), given(uint8)
_OUT_ROW, _OUT_PLANE, _OUT_PLANES = float32[::1], float32[:, ::1], float32[:, :, ::1]


@compiled(void(_PLANE, _PLANE, _MASK, _PLANES, int64, float32, _OUT_PLANES))
def match_cells(
    now: Floats, before: Floats, usable: Pixels, motion: Floats, level: int, noise: Any, equations: Floats
) -> None:
    """Lucas and Kanade's two equations for each cell, as (xx, xy, yy, x, y), about the `motion` found so far.

    The outermost cells are left out, as their slopes would reach beyond the picture.
    """
    height, width = now.shape
    rows, columns = usable.shape
    side = height // rows
    per_pixel = _ONE / float32(1 << level)
    equations[:] = 0
    for row in range(1, rows - 1):
        for column in range(1, columns - 1):
            across, down = motion[0, row, column], motion[1, row, column]
            from_x = float32(column * side) + across * per_pixel
            from_y = float32(row * side) + down * per_pixel
            left, top = math.floor(from_x), math.floor(from_y)
            if not (usable[row, column] and 0 <= left < width - side and 0 <= top < height - side):
                continue
            right_share, lower_share = from_x - float32(left), from_y - float32(top)
            xx = xy = yy = x_error = y_error = squared_error = _ZERO
            for y in range(side):
                start, at = column * side, row * side + y
                above, here, below = now[at - 1, start:], now[at, start - 1 :], now[at + 1, start:]
                upper, lower = before[top + y, left:], before[top + y + 1, left:]
                for x in range(side):
                    high = upper[x] + right_share * (upper[x + 1] - upper[x])
                    low = lower[x] + right_share * (lower[x + 1] - lower[x])
                    error = high + lower_share * (low - high) - here[x + 1]
                    slope_x, slope_y = here[x + 2] - here[x], below[x] - above[x]
                    xx += slope_x * slope_x
                    xy += slope_x * slope_y
                    yy += slope_y * slope_y
                    x_error += slope_x * error
                    y_error += slope_y * error
                    squared_error += error * error
            # A cell that matches badly, such as one that a valve crosses, has little say.
            weight = _ONE / (squared_error + float32(side * side) * noise * noise)
            to_slope = _HALF * per_pixel  # the differences span two pixels of this level
            xx, xy, yy = xx * to_slope * to_slope, xy * to_slope * to_slope, yy * to_slope * to_slope
            equations[row, column, 0] = weight * xx
            equations[row, column, 1] = weight * xy
            equations[row, column, 2] = weight * yy
            equations[row, column, 3] = weight * (xx * across + xy * down - x_error * to_slope)
            equations[row, column, 4] = weight * (xy * across + yy * down - y_error * to_slope)


@compiled(void(_PLANES, float32, float32, _OUT_PLANES))
def solve_cells(equations: Floats, prior: Any, longest_px: Any, motion: Floats) -> None:
    """Improves each cell's `motion` by up to `longest_px`, from the `equations` that were pooled around it."""
    for row in range(equations.shape[0]):
        for column in range(equations.shape[1]):
            across, down, cell = motion[0, row, column], motion[1, row, column], equations[row, column]
            xx, xy, yy = cell[0] + prior, cell[1], cell[2] + prior
            x, y = cell[3] + prior * across, cell[4] + prior * down
            determinant = xx * yy - xy * xy
            new_across, new_down = (yy * x - xy * y) / determinant, (xx * y - xy * x) / determinant
            motion[0, row, column] = min(max(new_across, across - longest_px), across + longest_px)
            motion[1, row, column] = min(max(new_down, down - longest_px), down + longest_px)


def widened(grids: Floats, width: int) -> Floats:
    """(planes, rows, columns) of cells, enlarged bilinearly across but not yet down."""
    planes, rows, columns = grids.shape
    return np.asarray(cv2.resize(grids.reshape(-1, columns), (width, planes * rows))).reshape(planes, rows, width)


@compiled(void(_PLANE, int64, int64, _OUT_ROW))
def _enlarge_row(widened: Floats, y: int, height: int, row: Floats) -> None:
    """Fills in one row of a grid of cells that is enlarged bilinearly. Its rows have their full width already."""
    rows = len(widened)
    place = min(max((float32(y) + _HALF) * float32(rows / height) - _HALF, _ZERO), float32(rows - 1))
    top = int(place)
    upper, lower, lower_share = widened[top], widened[min(top + 1, rows - 1)], place - float32(top)
    for x in range(len(row)):
        row[x] = upper[x] + lower_share * (lower[x] - upper[x])


@compiled(void(_PLANE, _MASK, _PLANES, _PLANE, _PLANE, _MASK, _OUT_PLANES, uint8[:, ::1]))
def recall(
    image: Floats,
    tissue: Pixels,
    motion: Floats,
    result: Floats,
    mean: Floats,
    was_tissue: Pixels,
    past: Floats,
    known: Pixels,
) -> None:
    """Fills in the network's `past` from the last frame's `result` and `mean`, and where a past is `known`."""
    height, width = image.shape
    across, down = np.empty(width, np.float32), np.empty(width, np.float32)
    corners, nearest = np.empty(width, np.uint32), np.empty(width, np.uint32)
    right_shares, lower_shares = np.empty(width, np.float32), np.empty(width, np.float32)
    results, means, was = result.reshape(-1), mean.reshape(-1), was_tissue.reshape(-1)
    last_x, last_y = float32(width - 1), float32(height - 1)
    right, below = uint32(1), uint32(width)  # unsigned, so that numba need not allow for negative indices
    for y in range(height):
        _enlarge_row(motion[0], y, height, across)
        _enlarge_row(motion[1], y, height, down)
        scan, is_tissue, is_known, result_past, mean_past = image[y], tissue[y], known[y], past[0, y], past[1, y]
        # Finding the places in a loop of its own lets that run on whole vectors.
        for x in range(width):
            wanted_x, wanted_y = float32(int32(x)) + across[x], float32(y) + down[x]
            from_x, from_y = min(max(wanted_x, _ZERO), last_x), min(max(wanted_y, _ZERO), last_y)
            left, top = int32(min(from_x, last_x - _ONE)), int32(min(from_y, last_y - _ONE))
            is_known[x] = (is_tissue[x] != 0) & (abs(wanted_x - from_x) < _HALF) & (abs(wanted_y - from_y) < _HALF)
            corners[x] = top * int32(width) + left
            nearest[x] = int32(from_y + _HALF) * int32(width) + int32(from_x + _HALF)
            right_shares[x], lower_shares[x] = from_x - float32(left), from_y - float32(top)
        for x in range(width):
            if is_known[x] and was[nearest[x]]:
                at, right_share, lower_share = corners[x], right_shares[x], lower_shares[x]
                high = results[at] + right_share * (results[at + right] - results[at])
                low = results[at + below] + right_share * (results[at + below + right] - results[at + below])
                result_past[x] = high + lower_share * (low - high) - scan[x]
                high = means[at] + right_share * (means[at + right] - means[at])
                low = means[at + below] + right_share * (means[at + below + right] - means[at + below])
                mean_past[x] = high + lower_share * (low - high) - scan[x]
            else:
                is_known[x] = 0
                result_past[x] = mean_past[x] = _ZERO


@compiled(void(_PLANE, _PLANE, _PLANES, _OUT_PLANE, _OUT_PLANES))
def remember_mean(image: Floats, shares: Floats, past: Floats, means: Floats, news: Floats) -> None:
    """Mixes the mean's `past` into the new `means`, by `shares`. The `news` is how scan and moved result differ."""
    height, width = image.shape
    row_shares = np.empty(width, np.float32)
    for y in range(height):
        _enlarge_row(shares, y, height, row_shares)
        scan, result_past, mean_past = image[y], past[0, y], past[1, y]
        mean, scan_news, result_news = means[y], news[0, y], news[1, y]
        for x in range(width):
            step = row_shares[x] * mean_past[x]
            mean[x], scan_news[x], result_news[x] = scan[x] + step, -step, result_past[x] - step


@compiled(void(_PLANE, _PLANE, _PLANE, _PLANE, _MASK, _PLANE, float32, _OUT_PLANE, _OUT_PLANE))
def remember_result(
    image: Floats,
    estimate: Floats,
    shares: Floats,
    past: Floats,
    known: Pixels,
    means: Floats,
    grain_share: Any,
    results: Floats,
    shown: Floats,
) -> None:
    """Mixes the result's `past` into the new `results`, by `shares`. `shown` is the unpadded output."""
    height, width = image.shape
    row_shares = np.empty(width, np.float32)
    for y in range(height):
        _enlarge_row(shares, y, height, row_shares)
        scan, own, is_known, result_past, result = image[y], estimate[y], known[y], past[y], results[y]
        for x in range(width):
            share = row_shares[x] * float32(is_known[x])
            result[x] = own[x] + share * (result_past[x] + scan[x] - own[x])
        if y < len(shown):
            mean, out = means[y], shown[y]
            for x in range(len(out)):
                out[x] = result[x] + grain_share * (mean[x] - scan[x])
