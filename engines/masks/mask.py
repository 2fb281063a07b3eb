"""Which pixels of one frame are tissue."""

from dataclasses import dataclass

import numpy as np

from ..pixels.arrays import Pixels
from .regions import Box


@dataclass(frozen=True)
class Mask:
    """Nothing outside the box is tissue."""

    box: Box
    tissue: Pixels  # 0 or 255, over the box

    def on_frame(self, frame: Pixels) -> Pixels:
        tissue = np.zeros(frame.shape[:2], np.uint8)
        tissue[self.box.slices] = self.tissue
        return tissue


@dataclass(frozen=True)
class Reading(Mask):
    """A mask that was made on the CPU, with the planes that an engine there goes on from."""

    luma: Pixels  # of the frame's type
    graphics: Pixels  # 255 on what is to be hidden from the engine
