"""The one processing step that the library, `live` and `replay` share."""

import logging
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

from .arrays import Layout, Pixels, checked
from .catalogue import DEFAULT_ENGINE, find_engine
from .errors import UnspeckleError
from .runtimes import RUNTIMES, open_runtime

log = logging.getLogger(__name__)


class Despeckler:
    """Removes speckle from frames of any size: uint8 or uint16, (H, W) grey or (H, W, 3) RGB.

    `engine` is a name from `unspeckle engines`, or the path of an ONNX file. `strength` runs from
    0 (unchanged) to 1 and may be set at any time. `threads=None` uses every core.
    """

    def __init__(
        self,
        engine: str | Path = DEFAULT_ENGINE,
        runtime: str = "auto",
        strength: float = 1.0,
        threads: int | None = None,
    ) -> None:
        if runtime not in RUNTIMES:
            raise UnspeckleError(f"unknown runtime {runtime!r}; choose {', '.join(RUNTIMES)}")
        if threads is not None and threads < 1:
            raise UnspeckleError(f"threads must be at least 1, not {threads}")
        self.strength = strength
        found = find_engine(engine)
        self.engine = found.name
        self._runtime = open_runtime(runtime, found.network, threads) if found.network else None
        if self._runtime:
            log.info("%s runs on %s (%s)", self.engine, self._runtime.name, self._runtime.note)
        self._lock = threading.Lock()  # a runtime reuses its buffers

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

    def warm_up(self, frame: Pixels) -> None:
        """Compiles for frames like this one, which the first call would otherwise stop to do."""
        if self._runtime:
            with self._lock:
                self._runtime.prepare(Layout.of(checked(frame)))

    def __call__(self, frame: Pixels) -> Pixels:
        frame = checked(frame)
        if self._runtime is None or self.strength == 0:
            return frame.copy()
        with self._lock:
            return self._runtime.run(frame, self.strength, None)

    def video(self, frames: Iterable[Pixels]) -> Iterator[Pixels]:
        """Despeckles a cine, one frame at a time."""
        return map(self, frames)
