"""Makes one frame's masks from a plan, on the CPU. The GPU's kernels do the same."""

from collections.abc import Callable

import cv2
import numpy as np

from ..pixels.arrays import Pixels
from ..pixels.depth import eight_bit
from .plan import Area, Counts, Plan, Reading, luma_of

_SLIVER = np.ones((5, 5), np.uint8)


def without_background(area: Area, luma: Pixels) -> tuple[Pixels, int]:
    """All of the area that is not background or a panel, and how much that was speckled is now plain."""
    from .loops import without_plain

    if area.speckled is None or area.solid is None:
        return area.inside, 0
    tissue = np.empty_like(luma)
    return tissue, without_plain(luma, area.inside, area.solid, area.speckled, tissue)


def read_frame(plan: Plan, stored: Pixels, bits: int, find_graphics: Callable[[Pixels], Pixels]) -> Reading:
    """`find_graphics` maps 8-bit luma to a mask of half its size."""
    from .loops import subtract_graphics

    area, box, deep_luma = plan.area, plan.area.box, luma_of(stored[plan.area.box.slices])
    if not plan.spares_graphics:
        tissue = area.inside if area.chosen is None else area.chosen
        return Reading(box, tissue, Counts(), deep_luma, np.zeros_like(tissue))
    frame = eight_bit(stored, bits)
    luma = deep_luma if stored is frame else luma_of(frame[box.slices])
    (tissue, plain_px), clear, graphics = without_background(area, luma), np.empty_like(luma), np.empty_like(luma)
    coloured = plan.tint.coloured(frame, box, luma) if plan.tint else tissue[:0]
    coloured_px = subtract_graphics(tissue, find_graphics(luma), coloured, clear, graphics)
    # Slivers between letters and ticks are background as often as tissue.
    cv2.morphologyEx(clear, cv2.MORPH_OPEN, _SLIVER, clear)
    if area.chosen is not None:
        clear &= area.chosen
    return Reading(
        box, clear, Counts(plain_px, coloured_px), deep_luma, cv2.bitwise_and(graphics, area.inside, graphics)
    )
