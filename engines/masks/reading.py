"""Makes one frame's masks from the screen's layout, on the CPU. The GPU's kernels do the same."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from ..pixels.arrays import Pixels
from ..pixels.depth import eight_bit
from ..pixels.luma import luma_of
from .layout import ScreenLayout
from .mask import Reading
from .overlays import OverlayNetwork, OverlayTracker
from .regions import Box

SLIVER_PX = 5  # tissue that is narrower, as between letters and ticks, is background as often as not
_SLIVER = np.ones((SLIVER_PX, SLIVER_PX), np.uint8)


class MaskReader:
    """For one cine. It remembers the graphics, so that it need only look where the picture has changed."""

    def __init__(self) -> None:
        self._box: Box | None = None
        self._graphics: OverlayTracker | None = None

    def read(self, layout: ScreenLayout, frame: Pixels, bits: int, network: OverlayNetwork, *, is_cut: bool) -> Reading:
        box = layout.area.box
        if self._graphics is None or box != self._box:
            self._box = box
            self._graphics = OverlayTracker(box.height, box.width)
        return read_frame(layout, frame, bits, partial(self._graphics.follow, network=network, everywhere=is_cut))

    def forget(self) -> None:
        """For when it has missed a frame."""
        self._graphics = None


def read_frame(layout: ScreenLayout, frame: Pixels, bits: int, find_graphics: Callable[[Pixels], Pixels]) -> Reading:
    """`find_graphics` maps 8-bit luma to a mask of half its size."""
    from .loops import subtract_graphics

    area, box = layout.area, layout.area.box
    luma = luma_of(frame[box.slices])
    if not layout.spares_graphics:
        return Reading(box, area.tissue, luma, graphics=np.zeros_like(area.tissue))

    shown = eight_bit(frame, bits)
    grey = luma if shown is frame else luma_of(shown[box.slices])
    coloured = layout.tint.coloured(shown, box, grey) if layout.tint else np.empty((0, 0), np.uint8)
    tissue, graphics = np.empty_like(grey), np.empty_like(grey)
    subtract_graphics(area.inside, find_graphics(grey), coloured, tissue, graphics)
    cv2.morphologyEx(tissue, cv2.MORPH_OPEN, _SLIVER, tissue)
    if area.chosen is not None:
        tissue &= area.chosen
    return Reading(box, tissue, luma, graphics)
