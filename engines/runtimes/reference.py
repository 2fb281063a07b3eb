"""The formulas of `contract.py` and `temporal.py`, written for reading and not for speed, to check runtimes against."""

from collections.abc import Callable

import cv2
import numpy as np

from ..masks.regions import Box
from ..pixels.arrays import Floats, Pixels
from ..pixels.scale import enlarged, shrunk
from .contract import TINT_FLOOR, Geometry, Session, Stamp, Work, padded
from .temporal import LONE_PIXEL, MEMORY, SHIFT_GAIN


def steadied(current: Floats, previous: Floats, tolerance: float) -> Floats:
    step = previous - current
    changes = (cv2.blur(step**2, (5, 5)), (SHIFT_GAIN * cv2.blur(step, (9, 9))) ** 2, (step / LONE_PIXEL) ** 2)
    unrest = np.max(changes, 0) / tolerance**2
    return np.asarray(current + step * MEMORY * (1 - unrest**2).clip(0))


class ReferenceSession:
    """`network` maps (H, W) to (H, W)."""

    def __init__(self, network: Callable[[Floats], Floats], geometry: Geometry) -> None:
        self._network, self._scale = network, geometry.scale
        self._estimate: Floats = np.zeros(geometry.working_size)

    def run(self, work: Work, frame: Pixels, stamp: Stamp) -> None:
        height, width = work.scan.shape
        image = np.pad(work.scan, ((0, padded(height) - height), (0, padded(width) - width)), "reflect") / work.white
        current = self._network(image.clip(0, 1).astype(np.float32))[:height, :width].astype(np.float64)
        self._estimate = steadied(current, self._estimate, work.tolerance) if work.tolerance else current
        estimate = enlarged(self._estimate, self._scale)[: work.box.height, : work.box.width] * work.white
        change = (estimate - np.minimum(work.luma, work.white)) * work.strength * (work.tissue > 0)
        planes, floor = np.atleast_3d(frame[work.box.slices]), TINT_FLOOR * work.white
        result = planes + (change / (work.luma + floor))[..., None] * (planes + floor)
        planes[:] = np.rint(result).clip(0, np.maximum(planes, work.white))


def run_whole(
    session: Session,
    geometry: Geometry,
    frame: Pixels,
    strength: float = 1.0,
    tissue: Pixels | None = None,
    tolerance: float = 0.0,
) -> Pixels:
    """Takes a frame through a session with no masks but `tissue`."""
    luma = np.ascontiguousarray(frame if frame.ndim == 2 else cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY))
    tissue, result = np.full(luma.shape, 255, np.uint8) if tissue is None else tissue, frame.copy()
    box, scan = Box(0, 0, geometry.area.width, geometry.area.height), shrunk(luma, geometry.scale)
    session.run(Work(box, luma, tissue, scan, geometry.area.white, strength, tolerance), result, lambda _: None)
    return result
