"""Shows 16-bit frames on 8-bit screens."""

import numpy as np

from ...engines.arrays import Pixels


class ScreenDepth:
    """Scales by the most bits seen in use, so that 12-bit scans are not black and brightness does not pump."""

    def __init__(self) -> None:
        self._bits = 8

    def follow(self, unfiltered: Pixels) -> None:
        if unfiltered.dtype == np.uint16:
            self._bits = max(self._bits, int(unfiltered.max()).bit_length())

    def eight_bit(self, pixels: Pixels) -> Pixels:
        if pixels.dtype == np.uint8:
            return pixels
        return np.asarray(np.minimum(pixels >> (self._bits - 8), 255), np.uint8)
