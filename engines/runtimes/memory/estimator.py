"""A network with memory on the CPU: from the scan to the estimate, with one cine's past."""

from typing import NamedTuple

import cv2
import numpy as np

from ...pixels.arrays import Floats, Pixels
from ...pixels.scale import shrunk
from ..contract import EndStage, Geometry, Scan, untimed
from .contract import MOST_MEMORY, GatesFirst, Judgement, NetworkWithMemory, mean_grain_share
from .loops import recall, remember_mean, remember_result, widened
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
        return estimate.copy()

    def judge(self, image: Floats, past: Floats) -> Judgement:
        estimate, gates = self._network(image, past)
        return Judgement(gates, lambda mean, news: estimate)


class _Still(NamedTuple):
    """All that is kept of a frame that had no past, as most such frames have no sequel either."""

    scan: Scan
    result: Floats


class _Remembered(NamedTuple):
    """Of the last frame. All are padded."""

    pyramid: Pyramid
    tissue: Pixels
    result: Floats
    mean: Floats


class MemoryEstimator:
    def __init__(self, network: GatesFirst, geometry: Geometry) -> None:
        self._network = network
        self._geometry = geometry
        self._before: _Still | _Remembered | None = None
        # Only buffers to reuse. They take no memory until they are written to, which for a still is never.
        self._past, self._news = (np.empty((2, *geometry.padded_size), np.float32) for _ in range(2))
        self._known = np.empty(geometry.padded_size, np.uint8)
        self._shown = np.empty(geometry.working_size, np.float32)

    def estimate(self, scan: Scan, may_use_past: bool, end_stage: EndStage = untimed) -> Floats:
        if may_use_past and self._before:
            before = self._remembered(self._before) if isinstance(self._before, _Still) else self._before
            return self._with_past(before, scan, end_stage)
        image = scan.image()
        end_stage("pre")
        result = self._network.still(image)
        end_stage("inference")
        self._before = _Still(scan, result)
        height, width = scan.pixels.shape
        shown = np.ascontiguousarray(result[:height, :width])
        end_stage("temporal")
        return shown

    def _remembered(self, still: _Still) -> _Remembered:
        image, tissue = still.scan.image(), padded_tissue(still.scan, self._geometry)
        return _Remembered(Pyramid.of(image, tissue), tissue, still.result.copy(), mean=image)

    def _with_past(self, before: _Remembered, scan: Scan, end_stage: EndStage) -> Floats:
        """The new result and mean take the places of the old ones."""
        image, tissue = scan.image(), padded_tissue(scan, self._geometry)
        pyramid, result, mean, past = Pyramid.of(image, tissue), before.result, before.mean, self._past
        motion = widened(find_motion(pyramid, before.pyramid), image.shape[1])
        recall(image, tissue, motion, result, mean, before.tissue, past, self._known)
        end_stage("pre")

        judgement = self._network.judge(image, past)
        shares = widened(np.float32(MOST_MEMORY) * judgement.gates.clip(0, 1), image.shape[1])
        remember_mean(image, shares[1], past, mean, self._news)
        estimate = judgement.estimate_from(mean, self._news)
        end_stage("inference")

        grain_share = mean_grain_share(scan.strength)
        remember_result(image, estimate, shares[0], past[0], self._known, mean, grain_share, result, self._shown)
        self._before = _Remembered(pyramid, tissue, result, mean)
        end_stage("temporal")
        return self._shown
