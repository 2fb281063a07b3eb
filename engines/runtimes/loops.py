"""The CPU's inner loops after the network: its pixel shuffle, the temporal stage, and the blend into the frame.

They are handed their constants, as numba's cache would not notice a change in another file.
"""

from typing import Any

import numpy as np
from numba import boolean, float32, float64, int32, int64, uint8, uint16, void

from ..compute.compiling import compiled, given
from ..pixels.arrays import Floats, Pixels

_REACH = 4  # of the 9×9 window
_RING = 16  # rows of changes that are kept


@compiled(void(given(float32, 3), given(float32), boolean, float32[:, ::1]))
def shuffle_cells(cells: Floats, image: Floats, is_residual: bool, estimate: Floats) -> None:
    """`cells` has a plane for each of a cell's 4×4 pixels. A residual network's are changes to the `image`."""
    height, width = estimate.shape
    for y in range(height):
        plane, row, out = 4 * (y % 4), y // 4, estimate[y]
        first, second = cells[plane, row], cells[plane + 1, row]
        third, fourth = cells[plane + 2, row], cells[plane + 3, row]
        for x in range(width // 4):
            out[4 * x], out[4 * x + 1], out[4 * x + 2], out[4 * x + 3] = first[x], second[x], third[x], fourth[x]
        if is_residual:
            scan = image[y]
            for x in range(width):
                out[x] += scan[x]


@compiled("i8(i8, i8)")
def _mirrored(index: int, side: int) -> int:
    index = abs(index) % max(1, 2 * (side - 1))
    return index if index < side else 2 * (side - 1) - index


@compiled(float32[::1](float32[:, ::1], int64, int64))
def _row(ring: Floats, y: int, height: int) -> Any:
    return ring[_mirrored(y, height) % _RING]


@compiled(void(given(float32), float32[:, ::1], float32, float64, float64, float64))
def steady(
    current: Floats, estimate: Floats, tolerance: Any, memory: float, shift_gain: float, lone_pixel: float
) -> None:
    """Turns the previous `estimate` into this frame's, by the formula of `temporal.py`, in one pass.

    `current` may be padded below and to the right.
    """
    height, width = estimate.shape
    changes = np.empty((_RING, width), np.float32)
    # For each column, with a mirrored margin: the sum of nine rows' changes, and of five rows' squares.
    sums, squares = np.empty((2, width + 2 * _REACH), np.float32)
    per_tolerance = float32(1) / (tolerance * tolerance)
    per_shift, per_lone_pixel = float32(shift_gain / 81), float32(1 / (lone_pixel * lone_pixel))
    rows_known = 0
    for y in range(height):
        while rows_known < min(y + _REACH + 1, height):
            change, old, new = changes[rows_known % _RING], estimate[rows_known], current[rows_known]
            for x in range(width):
                change[x] = old[x] - new[x]
            rows_known += 1

        # Each row has a name of its own, so that the compiler can vectorise the sums.
        up4, up3 = _row(changes, y - 4, height), _row(changes, y - 3, height)
        up2, up1 = _row(changes, y - 2, height), _row(changes, y - 1, height)
        change = _row(changes, y, height)
        down1, down2 = _row(changes, y + 1, height), _row(changes, y + 2, height)
        down3, down4 = _row(changes, y + 3, height), _row(changes, y + 4, height)
        own_sums, own_squares = sums[_REACH:], squares[_REACH:]
        for x in range(width):
            own_sums[x] = up4[x] + up3[x] + up2[x] + up1[x] + change[x] + down1[x] + down2[x] + down3[x] + down4[x]
        for x in range(width):
            own_squares[x] = (
                up2[x] * up2[x] + up1[x] * up1[x] + change[x] * change[x] + down1[x] * down1[x] + down2[x] * down2[x]
            )
        for beyond in range(1, _REACH + 1):
            for x in (-beyond, width - 1 + beyond):
                sums[x + _REACH] = own_sums[_mirrored(x, width)]
                squares[x + _REACH] = own_squares[_mirrored(x, width)]

        out, new = estimate[y], current[y]
        for x in range(width):
            shift = around = float32(0)
            for at in range(9):
                shift += sums[x + at]
            for at in range(2, 7):
                around += squares[x + at]
            shift *= per_shift
            unrest = max(around * float32(1 / 25), shift * shift, change[x] * change[x] * per_lone_pixel)
            unrest = min(unrest * per_tolerance, float32(1))
            out[x] = new[x] + change[x] * float32(memory) * (float32(1) - unrest * unrest)


@compiled(
    [
        void(kind[:, ::1], int64, int64, int64, given(kind), given(uint8), given(float32), float32, float32, float32)
        for kind in (uint8, uint16)
    ],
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
    tint_floor: Any,
) -> None:
    """By the formula of `contract.py`, in place. `rows` is the whole frame, with its channels interleaved."""
    height, width = luma.shape
    floor = tint_floor * white
    gains, tripled = np.empty(width, np.float32), np.empty(3 * width, np.float32)
    for y in range(height):
        grey, inside, target, pixels = luma[y], tissue[y], estimate[y], rows[top + y, channels * left :]
        for x in range(width):
            change = (target[x] * white - min(float32(grey[x]), white)) * strength
            gains[x] = (change if inside[x] else float32(0)) / (float32(grey[x]) + floor)
        if channels == 3:
            for x in range(width):
                tripled[3 * x] = tripled[3 * x + 1] = tripled[3 * x + 2] = gains[x]
        gain = tripled if channels == 3 else gains
        for x in range(channels * width):
            value = float32(pixels[x])
            changed = min(max(value + gain[x] * (value + floor), float32(0)), max(white, value))
            pixels[x] = int32(changed + float32(0.5))
