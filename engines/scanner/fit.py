"""Tells whether frames come from the scanner, and the settings, that a scanner file was made for."""

import numpy as np

from ..filters.noise import estimate_noise
from ..masks.mask import Mask
from ..pixels.arrays import Pixels
from ..pixels.depth import eight_bit
from .file import Measurements

CHECK_EVERY_FRAMES = 45
LEAST_INSIDE = 0.7  # of the tissue, within the known image area
GRAIN_SLACK = 1.3
FAINTEST = 2.0  # grey levels of speckle: with the probe in air there is nothing to go by
_SAMPLED_PX = 384


def roughness(image: Pixels, tissue: Pixels) -> tuple[float, float] | None:
    """The grain's fineness down and across, whatever the gain."""
    middle = tuple(slice(max(0, side - _SAMPLED_PX) // 2, (side + _SAMPLED_PX) // 2) for side in tissue.shape)
    noise = estimate_noise(image[middle].astype(np.float32), tissue[middle])
    return (noise.step_down, noise.step_across) if noise.sigma > FAINTEST else None


def misfit(measured: Measurements, frame: Pixels, bits: int, mask: Mask, found_area: bool) -> str | None:
    height, width = frame.shape[:2]
    if (width, height) != (measured.width, measured.height):
        return f"it was made for {measured.width}×{measured.height} frames, and these are {width}×{height}"
    tissue = mask.on_frame(frame)
    if found_area and np.count_nonzero(tissue[measured.image_area.slices]) < LEAST_INSIDE * np.count_nonzero(tissue):
        return "the image lies elsewhere on the screen"
    image = np.atleast_3d(frame[mask.box.slices])
    found = roughness(eight_bit(image[..., image.shape[2] // 2], bits), mask.tissue)
    for now, (least, most) in zip(found or (), measured.roughness, strict=False):
        if not least / GRAIN_SLACK <= now <= most * GRAIN_SLACK:
            return f"the speckle is {'finer' if now > most else 'coarser'} than it was"
    return None


class FitTracker:
    """For one cine at one size. It changes only when two checks running agree, so that the picture does not flip."""

    def __init__(self) -> None:
        self.misfit: str | None = None
        self._last_found: str | None = None
        self._frames = 0

    def follow(self, measured: Measurements, frame: Pixels, bits: int, mask: Mask, found_area: bool) -> None:
        if self._frames % CHECK_EVERY_FRAMES == 0:
            found = misfit(measured, frame, bits, mask, found_area)
            if not self._frames or (found is None) == (self._last_found is None):
                self.misfit = found
            self._last_found = found
        self._frames += 1
