"""What became of one frame."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import cv2

from .masks.mask import Mask
from .masks.regions import Box
from .pixels.arrays import Pixels
from .runtimes.contract import Geometry


@dataclass(frozen=True, eq=False)
class Step:
    pixels: Pixels
    runtime: str  # the one that made these pixels
    mask: Mask | None = None  # None if nothing was filtered
    geometry: Geometry | None = None  # None if nothing was filtered. A new one may take time to compile.
    misfit: str | None = None  # why the scanner file was not applied, if it was not
    strips: tuple[Box, ...] = ()  # the M-mode and spectra that were found, on which calipers must not measure
    stamps_ns: Mapping[str, int] = field(default_factory=dict)  # when each stage ended, by time.monotonic_ns
    is_repeat: bool = False  # the frame equals the one before, so its time says nothing of what a new one costs

    @property
    def share_filtered(self) -> float:
        """Of all the frame's pixels."""
        if self.mask is None:
            return 0.0
        height, width = self.pixels.shape[:2]
        return float(cv2.countNonZero(self.mask.tissue) / (height * width))
