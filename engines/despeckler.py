"""The one processing step that the library, `live` and `replay` share."""

import logging
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from .arrays import Layout, Pixels, checked, same_pixels
from .catalogue import DEFAULT_ENGINE, find_engine
from .errors import UnspeckleError
from .masks.hiding import without_graphics
from .masks.overlays import OverlayFinder
from .masks.regions import Box, Hint, parse_region
from .masks.screen import Mask, ScreenReader
from .runtimes import RUNTIMES, open_runtime

log = logging.getLogger(__name__)


class Cine:
    """What carries over between the frames of one cine."""

    def __init__(self, hints: Sequence[Hint] = ()) -> None:
        self.hints = hints
        self.mask: Mask | None = None  # of the last frame; None if nothing in it was filtered
        self.reader: ScreenReader | None = None
        self.last: tuple[Pixels, object, Pixels] | None = None  # a frame, how it was filtered, and the result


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
        return self._despeckle(checked(frame), Cine())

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
        if last and last[1] == how and same_pixels(last[0], frame):  # grabbers run faster than scanners
            return last[2]
        cine.last = (frame, how, self._despeckle(frame, cine))
        return cine.last[2]

    def _despeckle(self, frame: Pixels, cine: Cine) -> Pixels:
        strength, result = self.strength, frame.copy()
        with self._lock:
            mask = cine.mask = self._mask(frame, cine) if self._runtime and strength else None
            if self._runtime and mask:
                if mask.grey:  # the same values, for a third of the traffic
                    image = without_graphics(cv2.extractChannel(frame[mask.box.slices], 1), mask.graphics)
                    filtered = cv2.cvtColor(self._runtime.run(image, strength, mask.tissue), cv2.COLOR_GRAY2RGB)
                else:
                    image = without_graphics(frame[mask.box.slices], mask.graphics)
                    filtered = self._runtime.run(image, strength, mask.tissue)
                cv2.copyTo(filtered, mask.tissue, result[mask.box.slices])
        return result

    def _mask(self, frame: Pixels, cine: Cine) -> Mask | None:
        if self._overlays is None:
            return Mask.everything(Layout.of(frame))
        if cine.reader is None or cine.reader.size != frame.shape[:2]:
            fixed = self._region if isinstance(self._region, Box) else None
            cine.reader = ScreenReader(frame.shape[:2], fixed, cine.hints)
        return cine.reader.read(frame, self._overlays)
