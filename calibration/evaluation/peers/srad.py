"""Speckle reducing anisotropic diffusion (Yu and Acton, IEEE Transactions on Image Processing 11, 2002)."""

import math

import numpy as np
from numba import float32, void
from numpy.lib.stride_tricks import sliding_window_view

from ....engines.compute.compiling import compiled
from ....engines.pixels.arrays import Floats, Pixels

LONGEST_STEP = 0.5  # of diffusion time. The scheme is stable up to 1.
BLOCK_PX = 8
MOST_BLOCKS = 400
FLAT_SPREAD = 0.5  # grey levels: a block with less is background


@compiled(void(float32[:, ::1], float32, float32[:, ::1]))
def _conductance(image: Floats, speckle_q2: float, conductance: Floats) -> None:
    """Equation 33, from the instantaneous coefficient of variation q of equation 35. Both planes have a rim of 1 px."""
    one = np.float32(1)
    for row in range(1, image.shape[0] - 1):
        above, here, below = image[row - 1], image[row], image[row + 1]
        for column in range(image.shape[1] - 2):
            middle = here[column + 1]
            up, down = above[column + 1] - middle, below[column + 1] - middle
            left, right = here[column] - middle, here[column + 2] - middle
            gradient2 = up * up + down * down + left * left + right * right
            laplacian = (up + down + left + right) / np.float32(4)
            q2 = (gradient2 / np.float32(2) - laplacian * laplacian) / ((middle + laplacian) * (middle + laplacian))
            excess = max(q2 - speckle_q2, np.float32(0)) / (speckle_q2 * (one + speckle_q2))
            conductance[row, column + 1] = one / (one + excess)


@compiled(void(float32[:, ::1], float32[:, ::1], float32, float32[:, ::1]))
def _diffuse(image: Floats, conductance: Floats, step: float, result: Floats) -> None:
    """Equations 58 and 61."""
    for row in range(1, image.shape[0] - 1):
        above, here, below = image[row - 1], image[row], image[row + 1]
        for column in range(image.shape[1] - 2):
            middle = here[column + 1]
            flow = conductance[row, column + 1] * (above[column + 1] - middle + here[column] - middle)
            flow += conductance[row + 1, column + 1] * (below[column + 1] - middle)
            flow += conductance[row, column + 2] * (here[column + 2] - middle)
            result[row, column + 1] = middle + step / np.float32(4) * flow


def _repeat_edges(padded: Floats) -> None:
    """So that nothing flows across the picture's border."""
    padded[0], padded[-1] = padded[1], padded[-2]
    padded[:, 0], padded[:, -1] = padded[:, 1], padded[:, -2]


def _blocks(image: Floats) -> Floats:
    side = min(BLOCK_PX, *image.shape)
    return np.asarray(sliding_window_view(image, (side, side))[::side, ::side])


def srad(image: Pixels, time: float) -> Floats:
    """Diffuses for so long. The paper's 300 steps of 0.05 are a time of 15.

    The paper has its user draw a region of even speckle, which gives the speckle's scale q0 in each step. Here that is
    the median over small blocks all across the picture.
    """
    rows, columns = np.nonzero(_blocks(image).std((2, 3)) > FLAT_SPREAD)
    if not len(rows):
        return image.astype(np.float32)
    spacing = math.ceil(len(rows) / MOST_BLOCKS)
    speckled = rows[::spacing], columns[::spacing]

    # The method is for echoes before their logarithm is taken, and its authors undo that in this way.
    echoes = np.pad(np.exp(image / np.float32(255)), 1, "edge")
    following = np.empty_like(echoes)
    conductance = np.zeros_like(echoes)
    steps = math.ceil(time / LONGEST_STEP)
    for _ in range(steps):
        blocks = _blocks(echoes[1:-1, 1:-1])[speckled]
        speckle_q2 = max(np.median(blocks.var((1, 2)) / blocks.mean((1, 2)) ** 2), 1e-12)
        _conductance(echoes, speckle_q2, conductance)
        _diffuse(echoes, conductance, time / steps, following)
        echoes, following = following, echoes
        _repeat_edges(echoes)
    return np.asarray(255 * np.log(echoes[1:-1, 1:-1]))
