"""The kernels that make a frame's masks, in the order of `masks/reading.py`."""

import numpy as np

from ...masks.features import STRIDE
from ...masks.plan import Plan
from ...pixels.arrays import Pixels
from .steps import Address, Network, Size, Steps

TINT_BYTES = 256 * 4
NOTHING = Address(0)
_INSIDE, _SOLID, _SPECKLED, _CHOSEN = 1, 2, 4, 8  # as in pixels.cuh


def pack_plan(plan: Plan, block: Pixels) -> None:
    """The tint's table, and then the area's planes as the bits of one."""
    block[:TINT_BYTES].view(np.int32)[:] = plan.tint.table if plan.tint else 0
    area, flags = plan.area, block[TINT_BYTES:].reshape(plan.area.inside.shape)
    flags[:] = _SOLID * (area.solid is None) + _CHOSEN * (area.chosen is None)
    for plane, bit in (
        (area.inside, _INSIDE),
        (area.solid, _SOLID),
        (area.speckled, _SPECKLED),
        (area.chosen, _CHOSEN),
    ):
        if plane is not None:
            flags |= plane & bit


def add_masks(steps: Steps, size: Size, header: Address, plan: Address, network: Network) -> tuple[Address, Address]:
    """Goes on from the buffers `grey` and `coloured`. Gives the eroded tissue, and the graphics."""
    (height, width), grey = size, steps.buffers["grey"]
    in_run, unplain, clear, graphics = (steps.buffer(name, size) for name in ("in_run", "unplain", "clear", "graphics"))
    darkest = steps.buffer("darkest", bands := (-(-height // 4), width))
    steps.launch("find_runs", size, grey, in_run, *size)
    steps.launch("darkest_runs", bands, grey, in_run, darkest, *size)
    steps.launch("drop_plain", size, header, plan, grey, in_run, darkest, unplain, *size)

    padded, half = (height + -height % STRIDE, width + -width % STRIDE), (-(-height // 2), -(-width // 2))
    seen, real_bits = (padded[0] // 2, padded[1] // 2), network.real_bits
    eroded, grades, found = steps.buffer("eroded", padded), steps.buffer("grades", half), steps.buffer("found", half)
    features, logits = steps.buffer("features", seen, real_bits // 2), steps.buffer("logits", seen, real_bits // 8)
    steps.launch("erode", padded, grey, eroded, *size, *padded)
    steps.launch("overlay_features", seen, grey, eroded, features, *size, *padded, real_bits)
    steps.work.append(("overlay_network", steps.bind(network, seen, [features], logits)))
    steps.launch("grade_graphics", half, header, logits, found, grades, *half, seen[1], real_bits)
    steps.launch("keep_graphics", half, grades, found, *half)

    steps.launch("drop_graphics", size, header, plan, unplain, found, steps.buffers["coloured"], clear, graphics, *size)
    steps.launch("erode", size, clear, eroded, *size, *size)
    return eroded, graphics


def add_hiding(steps: Steps, working: Size, scan: Address, hidden: Address, bits: int) -> None:
    grid = (-(-working[0] // 4), -(-working[1] // 4))
    cells, means = steps.buffer("cells", grid, 8), steps.buffer("means", grid, 4)
    steps.launch("pool_tissue", grid, scan, hidden, cells, *working, bits)
    steps.launch("spread_tissue", grid, scan, cells, means, *grid, working[1], bits)
    steps.launch("hide_graphics", working, hidden, means, scan, *working, bits)
