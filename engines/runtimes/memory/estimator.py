"""A network with memory on the CPU: from the scan to the estimate, with one cine's past."""

from typing import NamedTuple

import cv2
import numpy as np

from ...pixels.arrays import Floats, Pixels
from ...pixels.scale import shrunk
from ..contract import EndStage, Geometry, Scan, untimed
from .contract import MOST_MEMORY, GatesFirst, Judgement, NetworkWithMemory, mean_grain_share
from .loops import recall, remember_mean, remember_result
from .motion import Pyramid, find_motion


def padded_tissue(scan: Scan, geometry: Geometry) -> Pixels:
    """The pixels at the working scale that are tissue all over. The padding is none."""
    _, whole = cv2.threshold(shrunk(scan.tissue, geometry.scale), 254, 255, cv2.THRESH_BINARY)
    height, width = geometry.padded_size
    return cv2.copyMakeBorder(whole, 0, height - whole.shape[0], 0, width - whole.shape[1], cv2.BORDER_CONSTANT)


class InOneGo:
    """A network that gives its estimate together with its gates."""

    def __init__(self, network: NetworkWithMemory) -> None:
        self._network = network

    def still(self, image: Floats) -> Floats:
        estimate, _ = self._network(image, np.zeros((2, *image.shape), np.float32))
        return estimate

    def judge(self, image: Floats, past: Floats) -> Judgement:
        estimate, gates = self._network(image, past)
        return Judgement(gates, lambda mean: estimate)


class _Remembered(NamedTuple):
    """Of the last frame. All are padded."""

    pyramid: Pyramid | None  # None after a still, whose mean is its scan
    tissue: Pixels
    result: Floats
    mean: Floats


class MemoryEstimator:
    def __init__(self, network: GatesFirst, geometry: Geometry) -> None:
        self._network = network
        self._geometry = geometry
        self._before: _Remembered | None = None
        # Only buffers to reuse. They take no memory until they are written to, which for a still is never.
        self._past = np.empty((2, *geometry.padded_size), np.float32)
        self._known = np.empty(geometry.padded_size, np.uint8)
        self._shown = np.empty(geometry.working_size, np.float32)

    def estimate(self, scan: Scan, may_use_past: bool, end_stage: EndStage = untimed) -> Floats:
        image, tissue = scan.image(), padded_tissue(scan, self._geometry)
        if may_use_past and self._before:
            return self._with_past(self._before, image, tissue, scan.strength, end_stage)
        end_stage("pre")
        result = self._network.still(image).copy()
        end_stage("inference")
        self._before = _Remembered(None, tissue, result, mean=image)
        height, width = scan.pixels.shape
        shown = np.ascontiguousarray(result[:height, :width])
        end_stage("temporal")
        return shown

    def _with_past(
        self, before: _Remembered, image: Floats, tissue: Pixels, strength: float, end_stage: EndStage
    ) -> Floats:
        """The new result and mean take the places of the old ones."""
        pyramid, result, mean, past = Pyramid.of(image, tissue), before.result, before.mean, self._past
        motion = find_motion(pyramid, before.pyramid or Pyramid.of(mean, before.tissue))
        recall(image, tissue, motion, result, mean, before.tissue, past, self._known)
        end_stage("pre")

        judgement = self._network.judge(image, past)
        shares = np.float32(MOST_MEMORY) * judgement.gates.clip(0, 1)
        remember_mean(image, shares[1], past[1], mean)
        estimate = judgement.estimate_from(mean)
        end_stage("inference")

        grain_share = mean_grain_share(strength)
        remember_result(image, estimate, shares[0], past[0], self._known, mean, grain_share, result, self._shown)
        self._before = _Remembered(pyramid, tissue, result, mean)
        end_stage("temporal")
        return self._shown
