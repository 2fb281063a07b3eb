"""The formulas of `contract.py` and `temporal.py`, written for reading and not for speed, to check sessions against."""

from collections.abc import Callable

import cv2
import numpy as np

from ..masks.mask import Reading
from ..masks.regions import Box
from ..pixels.arrays import Floats, Pixels
from ..pixels.luma import luma_of
from ..pixels.scale import enlarged, shrunk
from . import temporal
from .contract import TINT_FLOOR, EndStage, Estimator, Geometry, Scan, untimed


def steadied(current: Floats, previous: Floats, tolerance: float) -> Floats:
    change = previous - current
    around = cv2.blur(change**2, (temporal.UNREST_WINDOW, temporal.UNREST_WINDOW))
    shift = temporal.SHIFT_GAIN * cv2.blur(change, (temporal.SHIFT_WINDOW, temporal.SHIFT_WINDOW))
    unrest = np.max([around, shift**2, (change / temporal.LONE_PIXEL) ** 2], 0) / tolerance**2
    return np.asarray(current + change * temporal.MEMORY * (1 - unrest**2).clip(0))


class ReferenceEstimator:
    """`network` maps (H, W) to (H, W)."""

    def __init__(self, network: Callable[[Floats], Floats]) -> None:
        self._network = network
        self._noise = temporal.NoiseTracker()
        self._previous: Floats = np.zeros(0)

    def estimate(self, scan: Scan, may_use_past: bool, end_stage: EndStage = untimed) -> Floats:
        height, width = scan.pixels.shape
        image = scan.padded() / scan.white
        current: Floats = self._network(image.astype(np.float32))[:height, :width].astype(np.float64)
        tolerance = self._noise.follow(scan)
        self._previous = steadied(current, self._previous, tolerance) if may_use_past and tolerance else current
        return self._previous


def blended(frame: Pixels, reading: Reading, estimate: Floats, scale: float, white: int, strength: float) -> Pixels:
    """A new frame. The estimate is at the working scale."""
    box, floor, result = reading.box, TINT_FLOOR * white, frame.copy()
    target = enlarged(estimate, scale)[: box.height, : box.width] * white
    change = (target - np.minimum(reading.luma, white)) * strength * (reading.tissue > 0)
    planes = np.atleast_3d(result[box.slices])
    changed = planes + (change / (reading.luma + floor))[..., None] * (planes + floor)
    planes[:] = np.rint(changed).clip(0, np.maximum(planes, white))
    return result


def run_whole(estimator: Estimator, geometry: Geometry, frame: Pixels) -> Pixels:
    """Takes the next frame through an estimator, at full strength and with every pixel as tissue."""
    area, luma = geometry.area, luma_of(frame)
    tissue = np.full(luma.shape, 255, np.uint8)
    reading = Reading(Box(0, 0, area.width, area.height), tissue, luma, graphics=np.zeros_like(tissue))
    estimate = estimator.estimate(Scan(shrunk(luma, geometry.scale), tissue, area.white), may_use_past=True)
    return blended(frame, reading, estimate, geometry.scale, area.white, strength=1)
