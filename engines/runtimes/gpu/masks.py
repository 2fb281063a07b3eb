"""The kernels that make a frame's masks, in the order of `masks/reading.py`, and those of `masks/hiding.py`."""

import numpy as np

from ...masks import hiding
from ...masks.features import STRIDE, THIN_PX
from ...masks.layout import ScreenLayout
from ...masks.reading import SLIVER_PX
from ...pixels.arrays import Pixels
from .kernels.shared import CHOSEN, INSIDE
from .work import Address, GpuNetwork, Size, WorkList, divided

TINT_BYTES = 256 * 4  # an int for each grey level
FEATURE_PLANES = 4


def pack_layout(layout: ScreenLayout, block: Pixels) -> None:
    """Writes the tint's table, and then the area's planes as the bits of one."""
    area = layout.area
    block[:TINT_BYTES].view(np.int32)[:] = layout.tint.table if layout.tint else 0
    flags = block[TINT_BYTES:].reshape(area.inside.shape)
    flags[:] = area.inside & INSIDE
    flags |= CHOSEN if area.chosen is None else area.chosen & CHOSEN


def add_masks(
    work: WorkList, overlays: GpuNetwork, size: Size, header: Address, flags: Address, grey: Address, coloured: Address
) -> tuple[Address, Address]:
    """Gives the tissue, which is still eroded, and the graphics."""
    found = _add_overlays(work, overlays, size, header, grey)
    clear, graphics, eroded = work.buffer("clear", size), work.buffer("graphics", size), work.buffer("eroded", size)
    work.launch("drop_graphics", size, flags, found, coloured, clear, graphics, *size)
    work.launch("erode", size, clear, eroded, *size, *size, SLIVER_PX // 2)
    return eroded, graphics


def _add_overlays(work: WorkList, network: GpuNetwork, size: Size, header: Address, grey: Address) -> Address:
    """Gives the graphics that the overlay network finds, at half size."""
    height, width = size
    padded = (height + -height % STRIDE, width + -width % STRIDE)
    half, padded_half = divided(size, 2, 2), divided(padded, 2, 2)
    real_bytes = network.real_bits // 8
    darkest = work.buffer("darkest_nearby", padded)
    features = work.buffer("features", padded_half, FEATURE_PLANES * real_bytes)
    logits = work.buffer("logits", padded_half, real_bytes)
    grades, found = work.buffer("grades", half), work.buffer("found", half)
    work.launch("erode", padded, grey, darkest, *size, *padded, THIN_PX // 2)
    work.launch("overlay_features", padded_half, grey, darkest, features, *size, *padded, network.real_bits)
    work.add("overlay_network", work.bind(network, padded_half, [features], [logits]))
    work.launch("grade_graphics", half, header, logits, found, grades, *half, padded_half[1], network.real_bits)
    work.launch("keep_graphics", half, grades, found, *half)
    return found


def add_hiding(work: WorkList, working: Size, scan: Address, hidden: Address, bits: int) -> None:
    """Paints over the scan where it is `hidden`, in place."""
    grid = divided(working, hiding.CELL, hiding.CELL)
    cells = work.buffer("cells", grid, 8)  # a sum and a count, as floats
    means = work.buffer("means", grid, 4)
    work.launch("pool_tissue", grid, scan, hidden, cells, *working, bits)
    work.launch("spread_tissue", grid, scan, cells, means, *grid, working[1], bits)
    work.launch("hide_graphics", working, hidden, means, scan, *working, bits)
