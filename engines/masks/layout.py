"""What is known of a screen between searches."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from ..pixels.arrays import Pixels
from .colour import Tint
from .regions import Box


@dataclass(frozen=True, eq=False)
class Area:
    """The image area. Its planes of pixels cover `box`, and hold 0 or 255."""

    box: Box
    inside: Pixels
    chosen: Pixels | None = None  # by the user, to the pixel, if that is not the whole box

    @classmethod
    def given(cls, plane: Pixels) -> Self:
        box = Box(*cv2.boundingRect(plane))
        chosen = np.ascontiguousarray(plane[box.slices])
        return cls(box, np.full_like(chosen, 255), chosen=None if chosen.all() else chosen)

    @property
    def tissue(self) -> Pixels:
        """With any graphics on it."""
        return self.inside if self.chosen is None else self.chosen


@dataclass(frozen=True, eq=False)
class ScreenLayout:
    """All that a session needs to make a frame's masks."""

    area: Area
    tint: Tint | None = None  # None for a grey frame
    spares_graphics: bool = True


def with_tint_of(frame: Pixels, bits: int, layout: ScreenLayout) -> ScreenLayout:
    """The same layout for as long as its tint suits the frames."""
    if frame.ndim == 2 or not layout.spares_graphics:
        return layout if layout.tint is None else replace(layout, tint=None)
    picture = frame[layout.area.box.slices]
    if layout.tint and layout.tint.suits(picture, bits):
        return layout
    return replace(layout, tint=Tint(picture, bits, layout.area.tissue))
