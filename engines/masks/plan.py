"""What is known of a screen between searches, and what a frame's masks come to."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

from ..pixels.arrays import Pixels
from .colour import Tint
from .regions import Box


@dataclass(frozen=True, eq=False)
class Area:
    """Its planes of pixels cover `box`, and hold 0 or 255."""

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
class Plan:
    """All that a runtime needs to make a frame's masks."""

    area: Area
    tint: Tint | None  # None for a grey frame
    spares_graphics: bool


class Counts(NamedTuple):
    """They tell whether the plan still fits."""

    plain_px: int = 0  # where the area was speckled
    coloured_px: int = 0


@dataclass(frozen=True)
class Mask:
    """Nothing outside the box is tissue."""

    box: Box
    tissue: Pixels  # 0 or 255, over the box
    counts: Counts

    def on_frame(self, frame: Pixels) -> Pixels:
        tissue = np.zeros(frame.shape[:2], np.uint8)
        tissue[self.box.slices] = self.tissue
        return tissue


@dataclass(frozen=True)
class Reading(Mask):
    """A mask that was made on the CPU, with the planes that an engine there goes on from."""

    luma: Pixels  # of the frame's type
    graphics: Pixels  # 255 on what is to be hidden from the engine


def luma_of(pixels: Pixels) -> Pixels:
    return np.ascontiguousarray(pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
