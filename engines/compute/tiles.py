"""Takes a very large frame through a network piece by piece, so that memory does not grow with it."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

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


class Tile(NamedTuple):
    """`place` is of `tile_size`. What lies before its own part's corner belongs to earlier tiles."""

    place: Place
    own_top: int
    own_left: int

    def paste(self, part: Floats, whole: Floats, cell_px: int = 1) -> None:
        """Copies the own part of this tile's result, in which one value may stand for a cell of pixels."""
        top, left = (side.start // cell_px for side in self.place)
        own_top, own_left = self.own_top // cell_px, self.own_left // cell_px
        own = part[..., own_top - top :, own_left - left :]
        whole[..., own_top : own_top + own.shape[-2], own_left : own_left + own.shape[-1]] = own


def tiles_of(height: int, width: int) -> Iterator[Tile]:
    down, across = tile_size(height, width)
    for (top, own_top), (left, own_left) in product(_spans(height, down), _spans(width, across)):
        yield Tile(np.s_[top : top + down, left : left + across], own_top, own_left)


def in_tiles(work: Callable[[Place], Floats], size: tuple[int, ...]) -> Floats:
    """`work` gives the result for a place that is of `tile_size`."""
    if tile_size(*size) == size:
        return work(np.s_[:, :])
    result = np.empty(size, np.float32)
    for tile in tiles_of(*size):
        tile.paste(work(tile.place), result)
    return result
