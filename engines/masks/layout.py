"""What is known of a screen between searches, and how to mend that when a frame does not fit it."""

import math
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from ..pixels.arrays import Pixels
from ..pixels.depth import eight_bit
from .colour import Tint
from .mask import Counts
from .regions import Box

MOST_MENDINGS = 2  # one for a new panel and one for a new tint. Neither can be needed twice for a frame.


@dataclass(frozen=True, eq=False)
class Area:
    """The image area. Its planes of pixels cover `box`, and hold 0 or 255."""

    box: Box
    inside: Pixels
    speckled: Pixels | None = None  # None if even plain pixels are tissue
    solid: Pixels | None = None  # tissue even where it is plain
    chosen: Pixels | None = None  # by the user, to the pixel, if that is not the whole box
    smooth_cells: Pixels | None = None  # of the whole frame: 1 where it is solid until a panel comes over it

    @classmethod
    def given(cls, plane: Pixels) -> Self:
        box = Box(*cv2.boundingRect(plane))
        chosen = np.ascontiguousarray(plane[box.slices])
        return cls(box, np.full_like(chosen, 255), chosen=None if chosen.all() else chosen)


@dataclass(frozen=True, eq=False)
class ScreenLayout:
    """All that a session needs to make a frame's masks."""

    area: Area
    tint: Tint | None = None  # None for a grey frame
    spares_graphics: bool = True
    most_plain_px: float = math.inf  # with more, a panel has come over the speckle, or the area has shrunk
    most_coloured_px: float = math.inf  # with more, the tint may have changed


def with_tint_of(frame: Pixels, bits: int, layout: ScreenLayout) -> ScreenLayout:
    """The layout with this frame's tint, and no limit yet on how much may be coloured."""
    area = layout.area
    tint = None
    if frame.ndim == 3 and layout.spares_graphics:
        tissue = area.inside if area.chosen is None else area.chosen
        tint = Tint(eight_bit(frame[area.box.slices], bits), tissue)
    return replace(layout, tint=tint, most_coloured_px=math.inf)


def mended(layout: ScreenLayout, counts: Counts, frame: Pixels, bits: int) -> ScreenLayout:
    """The same layout if it fits the frame that gave these counts. Else a better one, to make the masks again with."""
    area = layout.area
    if counts.plain_px > layout.most_plain_px and area.solid is not None and area.speckled is not None:
        # From now on, what is plain amid the speckle is spared.
        area = replace(area, solid=area.solid & ~area.speckled, speckled=np.zeros_like(area.speckled))
        return replace(layout, area=area)
    if counts.coloured_px > layout.most_coloured_px:
        return with_tint_of(frame, bits, layout)
    return layout
