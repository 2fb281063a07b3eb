"""Steadies a cine: where the picture has barely changed, it leans on the previous estimate.

With d = previous − current at the working scale, and T the tolerance:

    unrest = max(mean of d² over 5×5, (SHIFT_GAIN · mean of d over 9×9)², d² / LONE_PIXEL²) / T²
    result = current + d · MEMORY · max(0, 1 − unrest²)

So a patch that shifts by 0.4·T, such as a new cyst or a moving needle, shows in full at once and leaves nothing
behind. No pixel is ever further than 0.6·T from what the engine gave for its own frame.
"""

import cv2
import numpy as np

from ..pixels.arrays import Floats, Pixels

MEMORY = 0.72
LONE_PIXEL, SHIFT_GAIN = 1.5, 2.5
TOLERANCE_LEVELS = (3.0, 12.0)  # of 255
TOLERANCE_PER_NOISE = 1.8
CUT_LEVELS = 14.0
_SAMPLES, _COARSE = 64, 12  # each way


def sampling_steps(size: tuple[int, ...]) -> list[int]:
    return [max(1, side // _SAMPLES) for side in size]


class NoiseTracker:
    """The tolerance follows the noise between two inputs of the same size."""

    def __init__(self) -> None:
        self._before: Floats | None = None

    def tolerance(self, scan: Pixels, tissue: Pixels, white: int) -> float:
        """As a share of white. It is 0 for the first frame and after a cut. `tissue` may be at any scale."""
        now = scan[tuple(slice(None, None, step) for step in sampling_steps(scan.shape))] * np.float32(255 / white)
        inside = cv2.resize(tissue, now.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0
        before, self._before = self._before, now
        if before is None or not inside.any():
            return 0
        step = (now - before) * inside
        coarse = cv2.resize(step, (_COARSE, _COARSE), interpolation=cv2.INTER_AREA)  # in which speckle averages out
        if np.abs(coarse).mean() > CUT_LEVELS * inside.mean():
            return 0
        steps = np.abs(step[inside])
        noise = float(np.partition(steps, rank := int(0.84 * len(steps)))[rank]) / 2  # as for a Gaussian
        return min(max(TOLERANCE_PER_NOISE * noise, TOLERANCE_LEVELS[0]), TOLERANCE_LEVELS[1]) / 255
