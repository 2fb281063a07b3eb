"""The masks' inner loops. Each goes row by row, in short steps that the compiler can vectorise.

It will not if the rows go upwards, or if a step reads one row of a plane and writes another.
"""

import numpy as np
from numba import boolean, int16, int32, int64, uint8, void

from ..compute.compiling import compiled, given
from ..pixels.arrays import Pixels

EDGE_PX, EDGE_STEP = 28, 12
SAMPLE_DOWN, SAMPLE_ACROSS = 2, 4  # pixels between the samples in which edges are looked for
RED_WEIGHT, BLUE_WEIGHT = 91, 72  # in 128ths: Cr and Cb are these shares of R − Y and B − Y
_PLANE = uint8[:, ::1]
_GREY = 128 + 256 * 128


@compiled(void(given(uint8), int64, int64, given(uint8), given(int32, 1), int16, _PLANE))
def off_tint(rows: Pixels, left: int, top: int, luma: Pixels, tint: Pixels, limit: int, out: Pixels) -> None:
    """255 where Cr or Cb is more than `limit` from the tint's. `rows` is the whole frame, with RGB interleaved.

    `tint` holds both for each luma, plus 128, as Cr + 256 · Cb.
    """
    height, width = luma.shape
    expected = np.full(width, _GREY, np.uint16)
    is_grey = (tint == _GREY).all()
    reds, blues = np.empty(width, np.uint8), np.empty(width, np.uint8)
    for y in range(height):
        pixels, grey, found = rows[top + y, 3 * left :], luma[y], out[y]
        for x in range(width):
            reds[x], blues[x] = pixels[np.uint64(3 * x)], pixels[np.uint64(3 * x + 2)]
        if not is_grey:
            for x in range(width):
                expected[x] = tint[grey[x]]
        # The casts keep each step in 16 bits, so that a vector holds more pixels.
        for x in range(width):
            red = int16(int16(int16(int16(reds[x]) - int16(grey[x])) * int16(RED_WEIGHT)) >> 7)
            blue = int16(int16(int16(int16(blues[x]) - int16(grey[x])) * int16(BLUE_WEIGHT)) >> 7)
            red, blue = int16(red + 128 - (expected[x] & 255)), int16(blue + 128 - (expected[x] >> 8))
            found[x] = 255 * ((max(red, blue) > limit) | (min(red, blue) < int16(-limit)))


@compiled(void(given(uint8), _PLANE, int64, _PLANE))
def sharpness_change(luma: Pixels, sharpness: Pixels, cell: int, out: Pixels) -> None:
    """Brings `sharpness` up to date, and gives its largest change in each column of each row of cells.

    A pixel's sharpness is how far it stands above the mean of its two neighbours, across or down.
    """
    height, width = luma.shape
    out[:] = 0
    for y in range(1, height - 1):
        above, below, before, after = luma[y - 1, 1:], luma[y + 1, 1:], luma[y], luma[y, 2:]
        own, known, most = luma[y, 1:], sharpness[y, 1:], out[y // cell, 1:]
        for x in range(width - 2):
            around = min(uint8((before[x] + after[x] + 1) >> 1), uint8((above[x] + below[x] + 1) >> 1))
            now = uint8(max(own[x], around) - around)
            most[x] = max(most[x], uint8(max(now, known[x]) - min(now, known[x])))
            known[x] = now


@compiled(boolean(given(uint8).copy(layout="A"), given(uint8), int64))
def has_plain_edge(samples: Pixels, cells: Pixels, cell: int) -> bool:
    """Whether a band of one grey has a step all along it, within `cells`. `samples` may be a strided view.

    The runs that tissue has by chance lie on gentle slopes, and a drawn line is too thin.
    """
    height, width = samples.shape
    rows, columns = cell // SAMPLE_DOWN, cell // SAMPLE_ACROSS  # of samples in a cell
    for y in range(1, min(height - 1, len(cells) * rows)):
        chosen = cells[y // rows]
        above, row, below = samples[y - 1], samples[y], samples[y + 1]
        top = bottom = 0  # how far a panel's top or bottom edge has run so far, in pixels
        for column in range(min(len(chosen), (width - 1) // columns)):
            if not chosen[column]:
                top = bottom = 0
                continue
            for x in range(column * columns, (column + 1) * columns):
                grey = int64(row[x])
                up, down = grey - above[x], grey - below[x]
                is_level = grey == row[x + 1]
                top = (top + SAMPLE_ACROSS) * (is_level & (abs(up) > EDGE_STEP) & (down == 0))
                bottom = (bottom + SAMPLE_ACROSS) * (is_level & (abs(down) > EDGE_STEP) & (up == 0))
                if max(top, bottom) >= EDGE_PX:
                    return True
    return False


@compiled(void(given(uint8), given(uint8), given(uint8), _PLANE, _PLANE))
def subtract_graphics(tissue: Pixels, halved: Pixels, coloured: Pixels, clear: Pixels, graphics: Pixels) -> None:
    """Graphics are those found at half size, what is `coloured`, which may be empty, and what touches that."""
    height, width = tissue.shape
    doubled = np.empty(halved.shape[1], np.uint16)
    near = np.zeros(width + 2, np.uint8)  # coloured tissue in this row or the next ones, with a margin
    for y in range(height):
        half, found, own, left = halved[y // 2], graphics[y], tissue[y], clear[y]
        for x in range(len(half)):
            doubled[x] = half[x] * 257  # the same byte twice
        drawn = doubled.view(np.uint8)
        if len(coloured):
            up, down = max(y - 1, 0), min(y + 1, height - 1)
            colour_above, colour, colour_below = coloured[up], coloured[y], coloured[down]
            above, below = tissue[up], tissue[down]
            for x in range(width):
                near[x + 1] = (colour_above[x] & above[x]) | (colour[x] & own[x]) | (colour_below[x] & below[x])
            for x in range(width):
                drawn[x] |= colour[x] | near[x] | near[x + 1] | near[x + 2]
        for x in range(width):
            found[x], left[x] = own[x] & drawn[x], own[x] & (drawn[x] ^ 255)
