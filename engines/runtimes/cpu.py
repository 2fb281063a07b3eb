"""A frame's way on the CPU."""

from functools import partial

from ..masks.hiding import without_graphics
from ..masks.mask import Reading
from ..masks.overlays import OverlayNetwork
from ..masks.reading import MaskReader
from ..pixels.arrays import Floats, Pixels
from ..pixels.scale import enlarged, shrunk
from .contract import TINT_FLOOR, CpuRuntime, Draft, Estimator, Geometry, Job, Result, Scan


def scan_of(reading: Reading, scale: float, white: int, strength: float = 1.0) -> Scan:
    pixels = without_graphics(shrunk(reading.luma, scale), shrunk(reading.graphics, scale))
    return Scan(pixels, reading.tissue, white, strength)


def blended(job: Job, reading: Reading, estimate: Floats) -> Pixels:
    """A new frame. The estimate is at the frame's own scale."""
    from .loops import blend

    result = job.frame.copy()
    rows = result.reshape(len(result), -1)
    channels = 1 if result.ndim == 2 else 3
    left, top = reading.box.x, reading.box.y
    blend(rows, channels, left, top, reading.luma, reading.tissue, estimate, job.white, job.strength, TINT_FLOOR)
    return result


class CpuSession:
    """Without a runtime it only makes masks, and its drafts cannot be finished."""

    def __init__(
        self, masks: MaskReader, overlays: OverlayNetwork, runtime: CpuRuntime | None, geometry: Geometry, *, wait: bool
    ) -> None:
        self._masks = masks
        self._overlays = overlays
        self._runtime = runtime
        self._geometry = geometry
        self._wait = wait
        self._estimator: Estimator | None = None  # opened late, as a draft that is dropped should compile nothing
        self._enlarged: Floats | None = None  # only a buffer to reuse

    def read(self, job: Job) -> Reading:
        if isinstance(job.mask, Reading):
            return job.mask
        return self._masks.read(job.layout, job.frame, job.bits, self._overlays, is_cut=job.is_cut)

    def start(self, job: Job) -> Draft:
        reading = self.read(job)
        return Draft(reading, partial(self.finish, job, reading))

    def finish(self, job: Job, reading: Reading) -> Result:
        assert self._runtime
        job.end_stage("masks")
        if self._estimator is None:
            self._estimator = self._runtime.open(self._geometry, wait=self._wait)
        scan = scan_of(reading, self._geometry.scale, job.white, job.strength)
        job.end_stage("pre")
        estimate = self._estimator.estimate(scan, job.may_use_past, job.end_stage)
        self._enlarged = enlarged(estimate, self._geometry.scale, self._enlarged)
        return Result(blended(job, reading, self._enlarged), reading, self._runtime.name)

    def forget(self) -> None:
        self._masks.forget()
        self._estimator = None
        self._enlarged = None
