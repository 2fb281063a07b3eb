"""Optimised Bayesian non-local means (Coupé, Hellier, Kervrann and Barillot, IEEE Trans. Image Processing 18, 2009).

Each block becomes a weighted mean of the blocks around it, and each pixel the mean of the blocks that cover it.
"""

import cv2
import numpy as np
from numba import float32, int64, void

from ....engines.compute.compiling import compiled
from ....engines.pixels.arrays import Floats, Pixels

# The sizes and the offset are those of the authors' own program.
BLOCK_PX = 7
SEARCH_PX = 15
GREY_OFFSET = 100  # as the Pearson distance divides by the grey
SPACING_PX = 2  # between blocks
LEAST_MEAN_RATIO = 0.9  # the paper's μ1: blocks whose means differ more are not compared
_REACH_PX = SEARCH_PX // 2
_FAINTEST_EXPONENT = 60  # beyond it a weight would be a denormal number, which is slow


@compiled(void(float32[:, ::1], float32[:, ::1], float32[:, ::1], int64, float32[:, ::1]))
def _distances(image: Floats, inverse: Floats, means: Floats, top: int, distances: Floats) -> None:
    """Pearson distances for γ = 0.5, by shift and block, for the row of blocks that starts at `top`."""
    width = image.shape[1] - 2 * _REACH_PX
    sums = np.empty(width, np.float32)
    own_means = means[top + _REACH_PX, _REACH_PX:]
    for shift in range(SEARCH_PX * SEARCH_PX):
        down, across = divmod(shift, SEARCH_PX)
        sums[:] = 0
        for row in range(top, top + BLOCK_PX):
            own = image[row + _REACH_PX, _REACH_PX:]
            other, scale = image[row + down, across:], inverse[row + down, across:]
            for column in range(width):
                sums[column] += (own[column] - other[column]) * (own[column] - other[column]) * scale[column]
        other_means = means[top + down, across:]
        for block in range(distances.shape[1]):
            left = SPACING_PX * block
            distance = np.float32(0)
            for column in range(BLOCK_PX):
                distance += sums[left + column]
            lower, higher = min(own_means[left], other_means[left]), max(own_means[left], other_means[left])
            distances[shift, block] = distance if lower > np.float32(LEAST_MEAN_RATIO) * higher else np.float32(1e20)


@compiled(void(float32[:, ::1], float32[:, ::1], int64, float32[:, ::1]))
def _add_blocks(image: Floats, weights: Floats, top: int, total: Floats) -> None:
    """Adds the restored blocks of that row to the pixels that they cover."""
    width = total.shape[1]
    at_left_edges = np.zeros(width + BLOCK_PX - 1, np.float32)
    by_column = np.empty(width, np.float32)
    for shift in range(SEARCH_PX * SEARCH_PX):
        down, across = divmod(shift, SEARCH_PX)
        for block in range(weights.shape[1]):
            at_left_edges[BLOCK_PX - 1 + SPACING_PX * block] = weights[shift, block]
        for column in range(width):
            weight = np.float32(0)
            for step in range(BLOCK_PX):
                weight += at_left_edges[column + step]
            by_column[column] = weight
        for row in range(top, top + BLOCK_PX):
            other, sums = image[row + down, across:], total[row]
            for column in range(width):
                sums[column] += by_column[column] * other[column]


def _covering(side_px: int) -> Floats:
    """How many blocks cover each place along one side."""
    starts = np.arange(side_px - BLOCK_PX + 1) % SPACING_PX == 0
    return np.convolve(starts, np.ones(BLOCK_PX)).astype(np.float32)


def obnlm(image: Pixels, h: float) -> Floats:
    """A block's weight is exp(−d / h²), where d is the Pearson distance, summed over its pixels."""
    margin = BLOCK_PX // 2 + _REACH_PX
    padded = np.pad(image.astype(np.float32) + GREY_OFFSET, margin, "symmetric")
    inverse = 1 / padded
    means = cv2.blur(padded, (BLOCK_PX, BLOCK_PX), anchor=(0, 0))  # of the block whose corner is at each place
    height, width = (side + BLOCK_PX - 1 for side in image.shape)
    total = np.zeros((height, width), np.float32)
    distances = np.empty((SEARCH_PX**2, len(range(0, image.shape[1], SPACING_PX))), np.float32)
    for top in range(0, len(image), SPACING_PX):
        _distances(padded, inverse, means, top, distances)
        weights = np.exp(np.maximum(distances * np.float32(-1 / h**2), -_FAINTEST_EXPONENT))
        weights /= weights.sum(0)
        _add_blocks(padded, weights, top, total)
    inside = np.s_[BLOCK_PX // 2 : -(BLOCK_PX // 2)]
    counts = np.outer(_covering(height)[inside], _covering(width)[inside])
    return np.asarray(total[inside, inside] / counts - GREY_OFFSET)
