"""Proves a GPU session against the CPU. TensorRT-RTX compiles other kernels for each size, so each needs a proof."""

import threading
from dataclasses import replace

import numpy as np

from ..masks.mask import Reading
from ..pixels.arrays import Pixels
from ..pixels.scale import enlarged
from .contract import CpuRuntime, Geometry, Job, Result, Session, untimed
from .cpu import blended, scan_of
from .gpu.drivers.contract import GpuError

MOST_LEVELS = 4  # of 255. FP16 costs up to two.
MOST_WRONG_SHARE = 0.01  # of the tissue, as rounding can tip a pixel of a graphic's rim
# The CPU follows graphics from frame to frame, and the GPU looks afresh, so they may differ on a doubtful one.
MOST_MASK_SHARE, MOST_MASK_PX = 0.02, 256


class WrongPictureError(GpuError):
    def __init__(self, cause: str) -> None:
        super().__init__(cause, "update the driver, or use --runtime openvino")


class GpuProver:
    """It has a CPU runtime to itself, so that a proof can run in the background and never holds up a frame."""

    def __init__(self, cpu: CpuRuntime) -> None:
        self._cpu = cpu
        self._lock = threading.Lock()  # the runtime reuses its buffers
        self.proven: set[Geometry] = set()

    def prove(self, session: Session, geometry: Geometry, job: Job, reading: Reading) -> None:
        """Despeckles the frame on both, as a still at full strength. `reading` holds the CPU's masks of it."""
        job = replace(job, strength=1.0, may_use_past=False, end_stage=untimed)
        result = session.start(job).finish()
        session.forget()
        with self._lock:
            scan = scan_of(reading, geometry.scale, job.white)
            estimate = self._cpu.open(geometry).estimate(scan, may_use_past=False)
        _compare(result, blended(job, reading, enlarged(estimate, geometry.scale)), reading, job.white)
        if reading.tissue.any():
            self.proven.add(geometry)


def _compare(result: Result, expected: Pixels, reading: Reading, white: int) -> None:
    disputed_px = np.count_nonzero(result.mask.tissue != reading.tissue)
    if disputed_px > MOST_MASK_SHARE * reading.box.area + MOST_MASK_PX:
        raise WrongPictureError(f"the GPU's mask differs from the CPU's in {disputed_px} pixels")
    box = reading.box.slices
    levels = np.atleast_3d(np.abs(result.pixels[box].astype(np.int32) - expected[box])).max(2) * (255 / white)
    errors = levels[(result.mask.tissue > 0) & (reading.tissue > 0)]
    if np.count_nonzero(errors > MOST_LEVELS) > MOST_WRONG_SHARE * errors.size:
        raise WrongPictureError(f"the GPU's picture differs from the CPU's by up to {errors.max():.0f} grey levels")
