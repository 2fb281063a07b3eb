"""A network with memory on the CPU: from the scan to the estimate, with one cine's past."""

from typing import NamedTuple

import cv2
import numpy as np

from ...pixels.arrays import Floats, Pixels
from ...pixels.scale import shrunk
from ..contract import EndStage, Geometry, Scan, untimed
from .contract import MOST_MEMORY, NetworkWithMemory, mean_grain_share
from .loops import recall, remember
from .motion import Pyramid, find_motion


def padded_tissue(scan: Scan, geometry: Geometry) -> Pixels:
    """The pixels at the working scale that are tissue all over. The padding is none."""
    _, whole = cv2.threshold(shrunk(scan.tissue, geometry.scale), 254, 255, cv2.THRESH_BINARY)
    height, width = geometry.padded_size
    return cv2.copyMakeBorder(whole, 0, height - whole.shape[0], 0, width - whole.shape[1], cv2.BORDER_CONSTANT)


class _Remembered(NamedTuple):
    """Of the last frame. All are padded."""

    pyramid: Pyramid | None  # None after a still, whose mean is its scan
    tissue: Pixels
    result: Floats
    mean: Floats


class MemoryEstimator:
    def __init__(self, network: NetworkWithMemory, geometry: Geometry) -> None:
        self._network = network
        self._geometry = geometry
        self._before: _Remembered | None = None
        # Only buffers to reuse. They take no memory until they are written to, which for a still is never.
        self._past = np.empty((2, *geometry.padded_size), np.float32)
        self._known = np.empty(geometry.padded_size, np.uint8)
        self._shown = np.empty(geometry.working_size, np.float32)

    def estimate(self, scan: Scan, may_use_past: bool, end_stage: EndStage = untimed) -> Floats:
        image = scan.padded() * np.float32(1 / scan.white)
        tissue = padded_tissue(scan, self._geometry)
        before = self._before if may_use_past else None
        pyramid = None
        if before:
            pyramid = Pyramid.of(image, tissue)
            motion = find_motion(pyramid, before.pyramid or Pyramid.of(before.mean, before.tissue))
            recall(image, tissue, motion, before.result, before.mean, before.tissue, self._past, self._known)
        end_stage("pre")

        estimate, gates = self._network(image, self._past if before else np.zeros(self._past.shape, np.float32))
        end_stage("inference")

        if before:
            result, mean, shown = before.result, before.mean, self._shown
            shares = np.float32(MOST_MEMORY) * gates.clip(0, 1)
            grain_share = mean_grain_share(scan.strength)
            remember(image, estimate, shares, self._past, self._known, grain_share, result, mean, shown)
        else:
            result, mean = np.require(estimate, requirements=["OWNDATA"]), image
            height, width = scan.pixels.shape
            shown = np.ascontiguousarray(result[:height, :width])
        self._before = _Remembered(pyramid, tissue, result, mean)
        end_stage("temporal")
        return shown
