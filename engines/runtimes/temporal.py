"""Steadies a cine: where the picture has barely changed, it leans on the previous estimate.

With d = previous − current at the working scale, and T the tolerance:

    unrest = max(mean of d² over 5×5, (SHIFT_GAIN · mean of d over 9×9)², d² / LONE_PIXEL²) / T²
    result = current + d · MEMORY · max(0, 1 − unrest²)

So a patch that shifts by 0.3·T, such as a new cyst or a moving needle, shows in full at once and leaves nothing
behind. No pixel is ever further than 0.6·T from what the engine gave for its own frame.
"""

from collections.abc import Callable

import cv2
import numpy as np

from ..pixels.arrays import Floats
from .contract import EndStage, Geometry, Scan, untimed

MEMORY = 0.72
LONE_PIXEL = 1.5
SHIFT_GAIN = 3.4
UNREST_WINDOW, SHIFT_WINDOW = 5, 9  # the CPU's loop is unrolled for these, and a test holds it to them
LEAST_TOLERANCE, MOST_TOLERANCE = 3.0, 12.0  # grey levels of 255
TOLERANCE_PER_NOISE = 1.8
NOISE_QUANTILE = 0.84  # with Gaussian noise, this share of the changes between two frames is under twice its sigma
NOISE_SAMPLES = 64  # each way, at least


def sampling_strides(size: tuple[int, ...]) -> list[int]:
    """Down and across."""
    return [max(1, side // NOISE_SAMPLES) for side in size]


class NoiseTracker:
    """The tolerance follows the noise between two scans of the same size."""

    def __init__(self) -> None:
        self._before: Floats | None = None

    def follow(self, scan: Scan) -> float:
        """Gives the tolerance as a share of white, or 0 if there is nothing to compare."""
        down, across = sampling_strides(scan.pixels.shape)
        samples = scan.pixels[::down, ::across] * np.float32(255 / scan.white)
        inside = cv2.resize(scan.tissue, samples.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0
        before = self._before
        self._before = samples
        if before is None or not inside.any():
            return 0
        changes = np.abs(samples - before)[inside]
        rank = int(NOISE_QUANTILE * len(changes))
        noise = int(np.partition(changes, rank)[rank] + 0.5) / 2  # from whole grey levels, as the GPU counts them
        return min(max(TOLERANCE_PER_NOISE * noise, LEAST_TOLERANCE), MOST_TOLERANCE) / 255


class SteadiedEstimator:
    """An engine that sees one scan at a time, and then the temporal stage.

    `infer` gives the scan's estimate from 0 to 1, in row order. It may be padded, and need not last.
    """

    def __init__(self, infer: Callable[[Scan], Floats], geometry: Geometry) -> None:
        self._infer = infer
        self._noise = NoiseTracker()
        self._estimate = np.empty(geometry.working_size, np.float32)

    def estimate(self, scan: Scan, may_use_past: bool, end_stage: EndStage = untimed) -> Floats:
        from .loops import steady

        current = self._infer(scan)
        end_stage("inference")
        tolerance = self._noise.follow(scan)
        if may_use_past and tolerance:
            steady(current, self._estimate, tolerance, MEMORY, SHIFT_GAIN, LONE_PIXEL)
        else:
            height, width = self._estimate.shape
            self._estimate[:] = current[:height, :width]
        end_stage("temporal")
        return self._estimate
