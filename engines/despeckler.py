"""The one processing step that the library, `live` and `replay` share."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from .arrays import Layout, Pixels, checked, same_pixels
from .catalogue import DEFAULT_ENGINE, find_engine
from .cine import Cine
from .errors import UnspeckleError
from .masks.hiding import without_graphics
from .masks.overlays import OverlayFinder
from .masks.regions import Box, parse_region
from .masks.screen import Mask, ScreenReader
from .runtimes import RUNTIMES, open_runtime

log = logging.getLogger(__name__)


class Despeckler:
    """Removes speckle from the tissue in frames of any size: uint8 or uint16, (H, W) grey or (H, W, 3) RGB.

    `engine` is a name from `unspeckle engines`, or the path of an ONNX file. `strength` runs from
    0 (unchanged) to 1 and may be set at any time. `threads=None` uses every core. `region` is "auto",
    (x, y, width, height) to say where the image area is, or "all" to filter every pixel.
    """

    def __init__(
        self,
        engine: str | Path = DEFAULT_ENGINE,
        runtime: str = "auto",
        strength: float = 1.0,
        threads: int | None = None,
        region: str | tuple[int, int, int, int] = "auto",
    ) -> None:
        if runtime not in RUNTIMES:
            raise UnspeckleError(f"unknown runtime {runtime!r}; choose {', '.join(RUNTIMES)}")
        if threads is not None and threads < 1:
            raise UnspeckleError(f"threads must be at least 1, not {threads}")
        self.strength = strength
        self._region = parse_region(region)
        found = find_engine(engine)
        self.engine = found.name
        self._runtime = open_runtime(runtime, found.network, threads) if found.network else None
        self._overlays = OverlayFinder(threads) if self._runtime and self._region != "all" else None
        if self._runtime:
            log.info("%s runs on %s (%s)", self.engine, self._runtime.name, self._runtime.note)
        self._lock = threading.Lock()  # the networks reuse their buffers

    @property
    def runtime(self) -> str:
        """The runtime that was taken."""
        return self._runtime.name if self._runtime else "none"

    @property
    def strength(self) -> float:
        return self._strength

    @strength.setter
    def strength(self, strength: float) -> None:
        if not 0 <= strength <= 1:
            raise UnspeckleError(f"strength must be from 0 to 1, not {strength}")
        self._strength = float(strength)

    def __call__(self, frame: Pixels) -> Pixels:
        """Despeckles a still. Calls share no state."""
        result = self._despeckle(frame := checked(frame), Cine())
        return result.copy() if result is frame else result

    def video(self, frames: Iterable[Pixels]) -> Iterator[Pixels]:
        """Despeckles a cine. The masks carry from frame to frame."""
        cine = Cine()
        # Copies, as callers reuse their buffers and draw on results, and the cine remembers both.
        return (self.step(checked(frame).copy(), cine).copy() for frame in frames)

    def tissue(self, frame: Pixels) -> Pixels:
        """An (H, W) bool array of the pixels that a call would filter."""
        frame, cine = checked(frame), Cine()
        self._despeckle(frame, cine)
        return cine.mask.on_frame(frame) > 0 if cine.mask else np.zeros(frame.shape[:2], bool)

    def step(self, frame: Pixels, cine: Cine) -> Pixels:
        """The next frame of a cine. Neither the frame nor the result may be written to afterwards."""
        how, last = (self, self.strength), cine.last
        cine.stamps_ns, cine.compiled = {}, False
        if last and last[1] == how and same_pixels(last[0], frame):  # grabbers run faster than scanners
            return last[2]
        cine.last = (frame, how, self._despeckle(frame, cine))
        return cine.last[2]

    def ms_per_pixel(self) -> float:
        """The engine's cost, from two scraps so small that even a very slow one answers at once."""
        times_ms = []
        for side in (64, 128):
            runs_ms = []
            for _ in range(3):
                start = time.perf_counter()
                with self._lock:
                    if self._runtime:
                        self._runtime.run(np.zeros((side, side), np.uint8), 1, None)
                runs_ms.append(1000 * (time.perf_counter() - start))
            times_ms.append(min(runs_ms))
        return max(times_ms[1] - times_ms[0], 1e-6) / (128**2 - 64**2)

    def _despeckle(self, frame: Pixels, cine: Cine) -> Pixels:
        strength = self.strength
        with self._lock:
            mask = cine.mask = self._mask(frame, cine) if self._runtime and strength else None
            if self._runtime is None or mask is None:
                return frame
            cine.stamp("masks")
            # Grey in RGB gives the same values as one plane, for a third of the traffic.
            image = cv2.extractChannel(frame[mask.box.slices], 1) if mask.grey else frame[mask.box.slices]
            image = without_graphics(image, mask.graphics)
            cine.stamp("pre")
            cine.compiled = not self._runtime.is_ready_for(Layout.of(image))
            filtered = self._runtime.run(image, strength, mask.tissue)
            cine.stamp("inference")
        result = frame.copy()
        cv2.copyTo(
            cv2.cvtColor(filtered, cv2.COLOR_GRAY2RGB) if mask.grey else filtered, mask.tissue, result[mask.box.slices]
        )
        return result

    def _mask(self, frame: Pixels, cine: Cine) -> Mask | None:
        if self._overlays is None:
            return Mask.everything(Layout.of(frame))
        if cine.reader is None or cine.reader.size != frame.shape[:2]:
            fixed = self._region if isinstance(self._region, Box) else None
            cine.reader = ScreenReader(frame.shape[:2], fixed, cine.hints)
        return cine.reader.read(frame, self._overlays)
