"""The library's way in: an engine and its settings."""

import copy
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from .catalogue import DEFAULT_ENGINE, DEFAULT_STRENGTH, find_engine, with_steps
from .cine import Cine
from .errors import UnspeckleError
from .loading.engine import LoadedEngine
from .loading.provenance import Provenance
from .masks.regions import DeclaredRegion, Rectangle, parse_region
from .pixels.arrays import Pixels
from .pixels.depth import check_bits
from .pixels.floats import as_integers
from .runtimes import RUNTIMES
from .scanner.file import read_scanner
from .step import Step

log = logging.getLogger(__name__)


class _Asked(NamedTuple):
    """What is needed to load the engine again in another process."""

    engine: str
    runtime: str
    threads: int | None
    scanner: Path | None


class Despeckler:
    """Removes speckle from the tissue in frames of any size, (H, W) grey or (H, W, 3) RGB.

    They are uint8, uint16, or floats from 0 to 1. It can be pickled, copied and forked.

    `engine` is a name from `unspeckle engines`, or the path of an ONNX file. `strength` runs from
    0 (unchanged) to 1 and may be set at any time. `threads=None` uses every core. `region` is "auto",
    (x, y, width, height) or a list of them to say where the image area is, or "all" to filter every pixel.
    `mask` says so with an image or an (H, W) array. `steps` is for `ddpm`. `temporal` steadies cines. `scanner`
    is a file from `unspeckle calibrate`.
    """

    def __init__(
        self,
        engine: str | Path = DEFAULT_ENGINE,
        runtime: str = "auto",
        strength: float = DEFAULT_STRENGTH,
        threads: int | None = None,
        region: Rectangle | Sequence[Rectangle] = "auto",
        *,
        steps: int | None = None,
        temporal: bool = True,
        scanner: str | Path | None = None,
        mask: str | Path | Pixels | None = None,
    ) -> None:
        if runtime not in RUNTIMES:
            raise UnspeckleError(f"unknown runtime {runtime!r}; choose {', '.join(RUNTIMES)}")
        if threads is not None and threads < 1:
            raise UnspeckleError(f"threads must be at least 1, not {threads}")
        self.strength = strength
        self.region = parse_region(region, mask)
        self.temporal = temporal
        self._asked = _Asked(with_steps(str(engine), steps), runtime, threads, Path(scanner) if scanner else None)
        self.engine = find_engine(self._asked.engine).name
        # By process, as a forked child cannot use its parent's threads, locks or GPU, and must not free them either.
        self._loaded: dict[int, LoadedEngine | None] = {}
        if loaded := self.loaded:
            log.info("%s runs on %s (%s)", self.engine, loaded.general.name, loaded.general.note)
        elif scanner:
            read_scanner(Path(scanner))  # a wrong name is an error with any engine

    @property
    def loaded(self) -> LoadedEngine | None:
        """None for the engine that does nothing."""
        process = os.getpid()
        if process not in self._loaded:
            found = find_engine(self._asked.engine)
            loaded = None
            if found.file:
                loaded = LoadedEngine(found, found.file, self._asked.runtime, self._asked.threads, self._asked.scanner)
            self._loaded[process] = loaded
        return self._loaded[process]

    def running_on(self, loaded: LoadedEngine | None) -> Self:
        """A copy with settings of its own, that shares the weights."""
        other = copy.copy(self)
        other._loaded = {os.getpid(): loaded}
        return other

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_loaded": {}}

    @property
    def runtime(self) -> str:
        """The runtime that is in use."""
        return loaded.general.name if (loaded := self.loaded) else "none"

    @property
    def runtime_and_precision(self) -> str:
        """As the provenance has it."""
        uses_bfloat16 = self.loaded is not None and self.loaded.general.uses_bfloat16
        return f"{self.runtime} in bfloat16" if uses_bfloat16 else self.runtime

    @property
    def provenance(self) -> str:
        """All that decides the pixels, in the line that outputs carry."""
        return self._provenance.line(self.runtime_and_precision, self.strength, self.temporal)

    @cached_property
    def _provenance(self) -> Provenance:
        return Provenance.of(find_engine(self._asked.engine), self._asked.scanner, self.region)

    @property
    def strength(self) -> float:
        return self._strength

    @strength.setter
    def strength(self, strength: float) -> None:
        if not 0 <= strength <= 1:
            raise UnspeckleError(f"strength must be from 0 to 1, not {strength}")
        self._strength = float(strength)

    def __call__(self, frame: Pixels, *, bits: int | None = None) -> Pixels:
        """Despeckles a still. Calls share no state. `bits` declares how many a uint16 frame uses."""
        return next(self.video([frame], bits=bits))

    def video(self, frames: Iterable[Pixels], *, bits: int | None = None) -> Iterator[Pixels]:
        """Despeckles a cine. The masks and the temporal stage carry from frame to frame."""
        cine = self.cine()
        bits = check_bits(bits)
        if isinstance(frames, np.ndarray) and frames.ndim == 2:
            raise UnspeckleError("that is one frame, and video() takes several; call despeckle(frame)")
        return map(partial(cine, bits=bits), frames)

    def tissue(self, frame: Pixels, *, bits: int | None = None) -> Pixels:
        """An (H, W) bool array of the pixels that a call would filter."""
        frame, bits = as_integers(frame, check_bits(bits))
        mask = None
        if (loaded := self.loaded) and self.strength:
            with loaded.lock:
                mask = self.cine().find_tissue(frame, bits, loaded)
        return mask.on_frame(frame) > 0 if mask else np.zeros(frame.shape[:2], bool)

    def why_not_adapted(self, step: Step) -> str:
        """Why a frame did not get the network of the scanner file. It is empty if it did, or if there is no file."""
        if self._asked.scanner is None:
            return ""
        if not (self.loaded and self.loaded.adapted):
            return f"it holds no network for {self.engine}"
        if step.mask is None:
            return "nothing was filtered"
        return step.misfit or ""

    def cine(self, declared: Sequence[DeclaredRegion] = (), *, live: bool = False) -> Cine:
        """For frames that arrive one by one: call the result with each. The arguments are private."""
        return Cine(self, declared, live=live)
