"""Takes a very large frame through a network piece by piece, so that memory does not grow with it."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from ..pixels.arrays import Floats

MOST_WHOLE_PX = 2048 * 2560
SIDE_PX, MARGIN_PX = 1536, 192  # the margin is wider than any shipped engine sees

Place = tuple[slice, slice]


def tile_size(height: int, width: int) -> tuple[int, int]:
    return (height, width) if height * width <= MOST_WHOLE_PX else (min(height, SIDE_PX), min(width, SIDE_PX))


def _spans(length: int, side: int) -> Iterator[tuple[int, int]]:
    """Where each tile starts, and where its own part does."""
    stride = SIDE_PX - 2 * MARGIN_PX
    for start in range(0, length - side + stride, stride):
        own_start = start + MARGIN_PX if start else 0
        yield min(start, length - side), own_start


def in_tiles(work: Callable[[Place], Floats], size: tuple[int, int]) -> Floats:
    """`work` gives the result for a place that is of `tile_size`."""
    height, width = size
    down, across = tile_size(height, width)
    if (down, across) == size:
        return work(np.s_[:, :])
    result = np.empty(size, np.float32)
    for (top, own_top), (left, own_left) in product(_spans(height, down), _spans(width, across)):
        part = work(np.s_[top : top + down, left : left + across])
        own = part[own_top - top :, own_left - left :]
        result[own_top:, own_left:][: len(own), : own.shape[1]] = own
    return result
