"""The CPU's inner loops after the network: the temporal stage, and the blend into the frame."""

from typing import Any

import numpy as np
from numba import float32, int32, int64, njit, uint8, uint16, void

from ..compute.compiling import OPTIONS, given
from ..pixels.arrays import Floats, Pixels
from .contract import TINT_FLOOR
from .temporal import LONE_PIXEL, MEMORY, SHIFT_GAIN

_REACH, _RING = 4, 16  # the wider window's, and the rows of differences that are kept


@njit("i8(i8, i8)", **OPTIONS)
def _mirrored(index: int, side: int) -> int:
    index = abs(index) % max(1, 2 * (side - 1))
    return index if index < side else 2 * (side - 1) - index


@njit(void(given(float32), float32[:, ::1], float32), **OPTIONS)
def steady(current: Floats, estimate: Floats, tolerance: Any) -> None:
    """Turns the previous `estimate` into this frame's, in one pass. `current` may be padded below and to the right."""
    height, width = estimate.shape
    steps, (sums, squares) = np.empty((_RING, width), np.float32), np.empty((2, width + 2 * _REACH), np.float32)
    per_tolerance, known = float32(1) / (tolerance * tolerance), 0
    for y in range(height):
        while known < min(y + _REACH + 1, height):
            step, old, new = steps[known % _RING], estimate[known], current[known]
            for x in range(width):
                step[x] = old[x] - new[x]
            known += 1
        a, b, c = (
            steps[_mirrored(y - 4, height) % _RING],
            steps[_mirrored(y - 3, height) % _RING],
            steps[_mirrored(y - 2, height) % _RING],
        )
        d, step, f = steps[_mirrored(y - 1, height) % _RING], steps[y % _RING], steps[_mirrored(y + 1, height) % _RING]
        g, h, i = (
            steps[_mirrored(y + 2, height) % _RING],
            steps[_mirrored(y + 3, height) % _RING],
            steps[_mirrored(y + 4, height) % _RING],
        )
        own_sums, own_squares = sums[_REACH:], squares[_REACH:]
        for x in range(width):
            own_sums[x] = a[x] + b[x] + c[x] + d[x] + step[x] + f[x] + g[x] + h[x] + i[x]
        for x in range(width):
            own_squares[x] = c[x] * c[x] + d[x] * d[x] + step[x] * step[x] + f[x] * f[x] + g[x] * g[x]
        for beyond in range(1, _REACH + 1):
            for x in (-beyond, width - 1 + beyond):
                sums[x + _REACH], squares[x + _REACH] = own_sums[_mirrored(x, width)], own_squares[_mirrored(x, width)]
        out, new = estimate[y], current[y]
        for x in range(width):
            shift = around = float32(0)
            for at in range(9):
                shift += sums[x + at]
            for at in range(2, 7):
                around += squares[x + at]
            shift *= float32(SHIFT_GAIN / 81)
            unrest = max(around * float32(1 / 25), shift * shift, step[x] * step[x] * float32(LONE_PIXEL**-2))
            unrest = min(unrest * per_tolerance, float32(1))
            out[x] = new[x] + step[x] * float32(MEMORY) * (float32(1) - unrest * unrest)


@njit(
    [
        void(kind[:, ::1], int64, int64, int64, given(kind), given(uint8), given(float32), float32, float32)
        for kind in (uint8, uint16)
    ],
    **OPTIONS,
)
def blend(
    rows: Pixels,
    channels: int,
    left: int,
    top: int,
    luma: Pixels,
    tissue: Pixels,
    estimate: Floats,
    white: Any,
    strength: Any,
) -> None:
    """`rows` is the whole frame, with its channels interleaved."""
    height, width = luma.shape
    floor = float32(TINT_FLOOR) * white
    gains, spread = np.empty(width, np.float32), np.empty(3 * width, np.float32)
    for y in range(height):
        grey, inside, target, pixels = luma[y], tissue[y], estimate[y], rows[top + y, channels * left :]
        for x in range(width):
            change = (target[x] * white - min(float32(grey[x]), white)) * strength
            gains[x] = (change if inside[x] else float32(0)) / (float32(grey[x]) + floor)
        if channels == 3:
            for x in range(width):
                spread[3 * x] = spread[3 * x + 1] = spread[3 * x + 2] = gains[x]
        each = spread if channels == 3 else gains
        for x in range(channels * width):
            value = float32(pixels[x])
            pixels[x] = int32(min(max(value + each[x] * (value + floor), float32(0)), max(white, value)) + float32(0.5))
