"""The filters' inner loops. Each works on a band of rows."""

from typing import Any

import numpy as np
from numba import float32

from ..compute.compiling import compiled
from ..pixels.arrays import Floats

LANES = 8  # strips of the image that lie side by side in memory, so that a running sum along rows vectorises


@compiled("f4(f4)")
def decay(distance: Any) -> Any:
    """exp(−distance) to within 0.0003, in a form that vectorises."""
    small = min(distance * float32(1 / 32), float32(1))
    value = float32(1) - small * (float32(1) - float32(0.5) * small)
    squared = value * value
    fourth = squared * squared
    eighth = fourth * fourth
    sixteenth = eighth * eighth
    return sixteenth * sixteenth


@compiled("void(f4[:, ::1], f4[:, ::1], i8, i8, f4[:, ::1], i8, i8)")
def pearson_means(strips: Floats, scales: Floats, patch: int, search: int, out: Floats, top: int, bottom: int) -> None:
    """Each pixel's mean of b², weighted by exp(−Σ (a − b)² · scale(b)) over its patch and that of b.

    `strips` and `scales` have a margin of `patch` + `search` all round. The patch sums are running sums, down and
    then across, so the cost does not depend on the patch's size.
    """
    side = 2 * patch + 1
    offsets = 2 * search + 1
    length = out.shape[1]
    wide = length + 2 * patch * LANES  # a row with the patches' margins
    own = search * LANES  # where that starts
    totals = out[top:bottom]
    weights = np.zeros((bottom - top, length), np.float32)
    totals[:] = 0
    columns, sums = np.empty((offsets, wide + LANES), np.float32), np.empty(length + LANES, np.float32)
    for down in range(offsets):
        columns[:] = 0
        for row in range(top - 2 * patch, bottom):
            new, old = row + 2 * patch, max(row - 1, 0)
            leaving = float32(row > top)
            a_new, a_old = strips[new + search, own:], strips[old + search, own:]
            for across in range(offsets):
                column, at = columns[across], across * LANES
                b_new, b_old = strips[new + down, at:], strips[old + down, at:]
                scale_new, scale_old = scales[new + down, at:], scales[old + down, at:]
                for x in range(wide):
                    gained, lost = a_new[x] - b_new[x], a_old[x] - b_old[x]
                    column[x] += gained * gained * scale_new[x] - leaving * lost * lost * scale_old[x]
                if row < top:
                    continue
                sums[:LANES] = 0
                for place in range(side):
                    part = column[place * LANES :]
                    for x in range(LANES):
                        sums[x] += part[x]
                ahead = column[side * LANES :]
                values = strips[row + patch + down, at + patch * LANES :]
                total, weight = totals[row - top], weights[row - top]
                for x in range(length):
                    distance = sums[x]
                    sums[x + LANES] = distance + (ahead[x] - column[x])
                    share = decay(distance)
                    weight[x] += share
                    total[x] += share * values[x] * values[x]
    totals /= weights


@compiled("void(f4[:, ::1], f4[:, ::1], f4[:, ::1], f4[:, ::1], f4[:, ::1], i8, i8)")
def guided_means(values: Floats, one: Floats, other: Floats, near: Floats, out: Floats, top: int, bottom: int) -> None:
    """Means of `values` over a window, weighted by `near` and by exp(−squared distance) in two guide images.

    The three images have a margin of the window's radius.
    """
    radius, width = len(near) // 2, out.shape[1]
    weight = np.empty(width, np.float32)
    for row in range(top, bottom):
        total, own_one, own_other = out[row], one[row + radius, radius:], other[row + radius, radius:]
        total[:], weight[:] = 0, 0
        for down in range(len(near)):
            for across in range(len(near)):
                nearness = near[down, across]
                if nearness == 0:
                    continue
                its_one, its_other = one[row + down, across:], other[row + down, across:]
                its_values = values[row + down, across:]
                for x in range(width):
                    first, second = own_one[x] - its_one[x], own_other[x] - its_other[x]
                    share = nearness * decay(first * first + second * second)
                    weight[x] += share
                    total[x] += share * its_values[x]
        for x in range(width):
            total[x] /= weight[x]
