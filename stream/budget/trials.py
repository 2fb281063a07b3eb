"""Warms engines up and times them on a feed's own frames, apart from the feed."""

import time
from collections.abc import Callable

import numpy as np

from ...engines.cine import Cine
from ...engines.despeckler import Despeckler
from ...engines.pixels.arrays import Layout, Pixels
from ...engines.runtimes.contract import Geometry
from ...engines.runtimes.reference import run_whole

Clock = Callable[[], float]  # in milliseconds

SECOND_OPINION_MS = 80.0  # a step that is quicker than this is timed twice, as one may have been interrupted


def now_ms() -> float:
    return time.monotonic() * 1000


class Trial:
    """A copy of the cine as it stands, with its last two frames. Any thread may then use it."""

    def __init__(self, cine: Cine, frame: Pixels, frame_before: Pixels | None, bits: int | None) -> None:
        self._cine, self._frame, self._before, self._bits = cine.fork(cine.despeckler), frame, frame_before, bits
        self._pixels = cine.last.mask.box.area if cine.last and cine.last.mask else 0

    def step_ms(self, engine: Despeckler) -> float:
        """The whole step, as in the middle of a cine: compiled, and with the temporal stage."""
        frame, before, cine = self._frame, self._before, self._cine.fork(engine)
        if before is None or before.shape != frame.shape or np.array_equal(before, frame):
            before = frame ^ 1  # a repeat would cost nothing
        if engine.loaded:
            engine.loaded.prepare_for_any_shape()
        cine.step(before, self._bits)
        times_ms = []
        for each in (frame, before):
            start_ms = now_ms()
            cine.step(each, self._bits)
            times_ms.append(now_ms() - start_ms)
            if times_ms[0] > SECOND_OPINION_MS:
                break
        return min(times_ms)

    def estimate_ms(self, engine: Despeckler) -> float:
        """From two scraps so small that even a very slow engine answers at once."""
        if not (loaded := engine.loaded) or loaded.general.gpu or not (cpu := loaded.general.cpu):
            return 0
        times_ms = []
        with loaded.lock:
            for side in (64, 128):
                scrap, runs_ms = np.zeros((side, side), np.uint8), []
                session = cpu.open(geometry := Geometry(Layout.of(scrap)))
                for _ in range(3):
                    start_ms = now_ms()
                    run_whole(session, geometry, scrap)
                    runs_ms.append(now_ms() - start_ms)
                times_ms.append(min(runs_ms))
            mask = None if self._pixels else self._cine.fork(engine).find_tissue(self._frame, self._bits, loaded)
        pixels = self._pixels or (mask.box.area if mask else self._frame.shape[0] * self._frame.shape[1])
        return pixels * max(times_ms[1] - times_ms[0], 0) / (128**2 - 64**2)
