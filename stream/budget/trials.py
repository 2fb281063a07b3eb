"""Warms engines up and times them on a feed's own frames, apart from the feed."""

import time
from collections.abc import Callable

import numpy as np

from ...engines.cine import Cine
from ...engines.despeckler import Despeckler
from ...engines.pixels.arrays import Layout, Pixels
from ...engines.runtimes.contract import CpuRuntime, Geometry, Scan

Clock = Callable[[], float]  # in milliseconds

SECOND_OPINION_MS = 80.0  # a step that is quicker than this is timed twice, as one may have been interrupted
SMALL_CROP_PX = 64
LARGE_CROP_PX = 128


def now_ms() -> float:
    return time.monotonic() * 1000


class Trial:
    """A copy of the cine as it stands, with its last two frames. Any thread may then use it.

    Each engine is timed on a further copy with a session of its own, so the feed's past is neither used nor changed.
    Making the copy waits for a search of the screen that is under way.
    """

    def __init__(self, cine: Cine, frame: Pixels, frame_before: Pixels | None, bits: int | None) -> None:
        self._cine = cine.fork(cine.despeckler)
        self._frame = frame
        self._frame_before = frame_before
        self._bits = bits
        self._tissue_box = cine.last.mask.box if cine.last and cine.last.mask else None

    def step_ms(self, engine: Despeckler) -> float:
        """The whole step, as in the middle of a cine: compiled, and with the temporal stage."""
        if engine.loaded:
            engine.loaded.prepare_for_any_shape()
        cine = self._cine.fork(engine)
        other_frame = self._other_frame()
        for frame in (self._frame, other_frame):  # a cine's second frame compiles its size
            cine.step(frame, self._bits)
        first_ms = _duration_ms(lambda: cine.step(self._frame, self._bits))
        if first_ms > SECOND_OPINION_MS:
            return first_ms
        return min(first_ms, _duration_ms(lambda: cine.step(other_frame, self._bits)))

    def estimate_ms(self, engine: Despeckler) -> float:
        """From two crops so small that even a very slow engine answers at once. On a GPU it is 0."""
        loaded = engine.loaded
        if loaded is None or loaded.general.gpu or loaded.general.cpu is None:
            return 0
        with loaded.lock:
            small_ms = _crop_ms(loaded.general.cpu, SMALL_CROP_PX)
            large_ms = _crop_ms(loaded.general.cpu, LARGE_CROP_PX)
            box = self._tissue_box
            if box is None and (mask := self._cine.fork(engine).find_tissue(self._frame, self._bits, loaded)):
                box = mask.box
        pixels = box.area if box else self._frame.shape[0] * self._frame.shape[1]
        ms_per_pixel = max(large_ms - small_ms, 0) / (LARGE_CROP_PX**2 - SMALL_CROP_PX**2)
        return pixels * ms_per_pixel

    def _other_frame(self) -> Pixels:
        """One that is like the last frame but not equal to it, as a repeat would cost nothing."""
        before = self._frame_before
        if before is None or before.shape != self._frame.shape or np.array_equal(before, self._frame):
            return self._frame ^ 1
        return before


def _crop_ms(runtime: CpuRuntime, side_px: int) -> float:
    crop = np.random.default_rng(0).integers(64, 192, (side_px, side_px), np.uint8)
    estimator = runtime.open(Geometry(Layout.of(crop)))
    scan = Scan(crop, tissue=np.full_like(crop, 255), white=255)
    return min(_duration_ms(lambda: estimator.estimate(scan, may_use_past=False)) for _ in range(3))


def _duration_ms(task: Callable[[], object]) -> float:
    start_ms = now_ms()
    task()
    return now_ms() - start_ms
