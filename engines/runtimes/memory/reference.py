"""The formulas of `contract.py`, written for reading and not for speed, to check the CPU and the GPU against."""

import cv2
import numpy as np

from ...pixels.arrays import Floats, Pixels
from ..contract import EndStage, Geometry, Scan, untimed
from .contract import MOST_MEMORY, NetworkWithMemory, mean_grain_share
from .estimator import padded_tissue
from .motion import Pyramid, find_motion


def _enlarged(planes: Floats, like: Floats) -> Floats:
    return np.stack([cv2.resize(plane, like.shape[::-1], interpolation=cv2.INTER_LINEAR) for plane in planes])


def moved(planes: Floats, was_tissue: Pixels, motion: Floats) -> tuple[Floats, Pixels]:
    """The planes of the frame before, where their tissue is now; and whether each pixel came from tissue."""
    height, width = was_tissue.shape
    across, down = _enlarged(motion, planes[0])
    wanted_y, wanted_x = np.indices((height, width), np.float32) + np.stack([down, across])
    y, x = wanted_y.clip(0, height - 1), wanted_x.clip(0, width - 1)
    top, left = np.minimum(y, height - 2).astype(int), np.minimum(x, width - 2).astype(int)
    high = planes[:, top, left] + (x - left) * (planes[:, top, left + 1] - planes[:, top, left])
    low = planes[:, top + 1, left] + (x - left) * (planes[:, top + 1, left + 1] - planes[:, top + 1, left])
    is_inside = (abs(wanted_y - y) < 0.5) & (abs(wanted_x - x) < 0.5)
    came_from_tissue = was_tissue[(y + 0.5).astype(int), (x + 0.5).astype(int)] > 0
    return high + (y - top) * (low - high), is_inside & came_from_tissue


class ReferenceMemoryEstimator:
    def __init__(self, network: NetworkWithMemory, geometry: Geometry) -> None:
        self._network = network
        self._geometry = geometry
        self._before: tuple[Floats, Pixels, Floats] | None = None
        # Of the last frame:
        self.motion: Floats | None = None
        self.past: Floats = np.zeros(0)

    def estimate(self, scan: Scan, may_use_past: bool, end_stage: EndStage = untimed) -> Floats:
        image = scan.image()
        tissue = padded_tissue(scan, self._geometry)
        recalled, known = np.stack([image, image]), np.zeros(image.shape, bool)
        self.motion = None
        if may_use_past and self._before:
            image_before, was_tissue, kept = self._before
            self.motion = find_motion(Pyramid.of(image, tissue), Pyramid.of(image_before, was_tissue))
            recalled, came_from_tissue = moved(kept, was_tissue, self.motion)
            known = came_from_tissue & (tissue > 0)
        self.past = ((recalled - image) * known).astype(np.float32)

        estimate, gates = self._network(image, self.past)
        shares = MOST_MEMORY * _enlarged(gates.astype(np.float32).clip(0, 1), image) * known
        own = np.stack([estimate, image])
        result, mean = kept = own + shares * (recalled - own)
        self._before = (image, tissue, kept)
        height, width = scan.pixels.shape
        return np.asarray(result + mean_grain_share(scan.strength) * (mean - image))[:height, :width]
