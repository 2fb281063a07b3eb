"""The masks' inner loops. Each goes row by row, in short steps that the compiler can vectorise.

It will not if the rows go upwards, or if a step reads one row of a plane and writes another.
"""

import numpy as np
from numba import int16, int32, int64, uint8, void

from ..compute.compiling import compiled, given
from ..pixels.arrays import Pixels

# The loops are unrolled for RUN_PX and BAND_REACH. The check of the kernels, which take any, holds them to that.
RUN_PX = 17
EDGE_PX, EDGE_STEP = 28, 12
SAMPLE_DOWN, SAMPLE_ACROSS = 2, 4  # pixels between the samples in which edges are looked for
BAND_ROWS, BAND_REACH = 4, 2  # the darkest run is noted for bands of rows, and looked for so many bands up and down
RED_WEIGHT, BLUE_WEIGHT = 91, 72  # in 128ths: Cr and Cb are these shares of R − Y and B − Y
_REACH = RUN_PX // 2
_PLANE, _ROW = uint8[:, ::1], uint8[::1]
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


@compiled(void(_ROW, _ROW))
def _least_of_sixteen(values: Pixels, scratch: Pixels) -> None:
    """In place: each value and the 15 after it."""
    for x in range(len(values) - 3):
        scratch[x] = min(values[x], values[x + 1], values[x + 2], values[x + 3])
    for x in range(len(values) - 15):
        values[x] = min(scratch[x], scratch[x + 4], scratch[x + 8], scratch[x + 12])


@compiled(void(given(uint8), _PLANE))
def _outside_runs(luma: Pixels, out: Pixels) -> None:
    """0 in a run of one grey across or down, and else 255. The picture's edge counts as half a run."""
    height, width = luma.shape
    # The steps of the upright run that ends 16 rows down, and the rows that one which is here still has.
    length, to_go = np.zeros(width, np.uint8), np.zeros(width, np.uint8)
    line, scratch = np.empty(width + 2 * RUN_PX, np.uint8), np.empty(width + 2 * RUN_PX, np.uint8)
    for y in range(-_REACH - RUN_PX + 2, height):
        ahead = y + RUN_PX - 1
        row, above = luma[min(max(ahead, 0), height - 1)], luma[min(max(ahead - 1, 0), height - 1)]
        is_within = uint8(255 * (ahead < height + _REACH))
        for x in range(width):
            length[x] = uint8(min(length[x], uint8(RUN_PX)) + 1) & 255 * (row[x] == above[x]) & is_within
        for x in range(width):
            to_go[x] = max(uint8(max(to_go[x], uint8(1)) - 1), uint8(RUN_PX * (length[x] >= RUN_PX - 1)))
        if y < 0:
            continue
        # Across, a run is where 16 neighbours in a row are the same. Two passes of the least find and widen it.
        row, result, same_as_next = luma[y], out[y], line[RUN_PX - 1 :]
        line[:_REACH], line[_REACH : RUN_PX - 1] = 0, 255
        same_as_next[width - 1 : width - 1 + _REACH], same_as_next[width - 1 + _REACH :] = 255, 0
        for x in range(width - 1):
            same_as_next[x] = 255 * (row[x] == row[x + 1])
        _least_of_sixteen(line, scratch)
        for x in range(len(line)):
            line[x] ^= 255
        _least_of_sixteen(line, scratch)
        for x in range(width):
            result[x] = line[x] & line[x + 1] & 255 * (to_go[x] == 0)


@compiled(int64(given(uint8), given(uint8), given(uint8), given(uint8), _PLANE))
def without_plain(luma: Pixels, inside: Pixels, solid: Pixels, watched: Pixels, out: Pixels) -> int:
    """`inside` less its background and panels, except where it is `solid`. Returns how many plain pixels are `watched`.

    Plain are long runs of one grey, which gives the area's edge to the pixel on any background. So is the same grey
    close by, where lettering or a corner cuts the runs short.
    """
    height, width = luma.shape
    _outside_runs(luma, out)
    # The darkest run in each band of rows, with a margin of empty bands above and below.
    bands = np.full(((height - 1) // BAND_ROWS + 2 * BAND_REACH + 1, width), 255, np.uint8)
    for y in range(height):
        band, row, free = bands[y // BAND_ROWS + BAND_REACH], luma[y], out[y]
        for x in range(width):
            band[x] = min(band[x], uint8(row[x] | free[x]))
    darkest, scratch = np.empty(width + RUN_PX, np.uint8), np.empty(width + RUN_PX, np.uint8)
    count = 0
    for y in range(height):
        if y % BAND_ROWS == 0:
            at, own = y // BAND_ROWS, darkest[_REACH:]
            darkest[:_REACH], own[width:] = 255, 255
            a, b, c, d, e = bands[at], bands[at + 1], bands[at + 2], bands[at + 3], bands[at + 4]
            for x in range(width):
                own[x] = min(a[x], b[x], c[x], d[x], e[x])
            _least_of_sixteen(darkest, scratch)
        row, free = luma[y], out[y]
        area, kept, counted = inside[y], solid[y], watched[y]
        in_row = np.uint16(0)
        # A pixel with the grey of the darkest run near it is plain too. 255 stands for no run.
        for x in range(width):
            free[x] &= 255 * ((row[x] != min(darkest[x], darkest[x + 1])) | (row[x] == 255))
        for x in range(width):
            in_row = np.uint16(in_row + (counted[x] & (free[x] ^ 255) & 1))
        for x in range(width):
            free[x] = area[x] & (free[x] | kept[x])
        count += int(in_row)
    return count


@compiled(void(given(uint8).copy(layout="A"), given(uint8), int64, _PLANE))
def panel_edges(samples: Pixels, cells: Pixels, cell: int, out: Pixels) -> None:
    """Marks those of `cells` where a band of one grey has a step all along it. `samples` may be a strided view.

    The runs that tissue has by chance lie on gentle slopes, and a drawn line is too thin.
    """
    height, width = samples.shape
    rows, columns = cell // SAMPLE_DOWN, cell // SAMPLE_ACROSS  # of samples in a cell
    for y in range(1, height - 1):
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
                    out[y // rows, column] = 1


@compiled(int64(given(uint8), given(uint8), given(uint8), _PLANE, _PLANE))
def subtract_graphics(tissue: Pixels, halved: Pixels, coloured: Pixels, clear: Pixels, graphics: Pixels) -> int:
    """Graphics are those found at half size, what is coloured, and what touches coloured tissue.

    `coloured` may be empty. Returns how much of the tissue it covers.
    """
    height, width = tissue.shape
    doubled = np.empty(halved.shape[1], np.uint16)
    near = np.zeros(width + 2, np.uint8)  # coloured tissue in this row or the next ones, with a margin
    count = 0
    for y in range(height):
        half, found, own, left = halved[y // 2], graphics[y], tissue[y], clear[y]
        for x in range(len(half)):
            doubled[x] = half[x] * 257  # the same byte twice
        drawn = doubled.view(np.uint8)
        if len(coloured):
            up, down = max(y - 1, 0), min(y + 1, height - 1)
            in_row = np.uint16(0)
            colour_above, colour, colour_below = coloured[up], coloured[y], coloured[down]
            above, below = tissue[up], tissue[down]
            for x in range(width):
                near[x + 1] = (colour_above[x] & above[x]) | (colour[x] & own[x]) | (colour_below[x] & below[x])
            for x in range(width):
                drawn[x] |= colour[x] | near[x] | near[x + 1] | near[x + 2]
            for x in range(width):
                in_row = np.uint16(in_row + (colour[x] & own[x] & 1))
            count += int(in_row)
        for x in range(width):
            found[x], left[x] = drawn[x], own[x] & (drawn[x] ^ 255)
    return count
