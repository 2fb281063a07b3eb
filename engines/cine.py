"""A frame's way through an engine. The library, `live` and `replay` all take this one step."""

import copy
import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from .loading.engine import LoadedEngine
from .masks.plan import Mask, Reading, luma_of
from .masks.regions import Box, DeclaredRegion, Region
from .masks.screen import ScreenReader
from .pixels.arrays import Layout, Pixels, same_pixels
from .pixels.depth import BitDepth
from .pixels.scale import ScaleTracker
from .runtimes import Backend
from .runtimes.contract import GPU_RUNTIME, Blend, DeviceSession, Geometry
from .runtimes.gpu.drivers.contract import GpuError
from .runtimes.host import HostSession
from .scanner.fit import FitTracker
from .step import Step

if TYPE_CHECKING:
    from .despeckler import Despeckler

FROZEN_AFTER_REPEATS = 30


class _SessionKey(NamedTuple):
    """A session, and the past that it holds, serve for as long as all this stays the same."""

    backend: Backend
    geometry: Geometry
    box: Box
    bits: int


class Cine:
    """Owns all that carries over between the frames of one cine. `despeckler` may be replaced between frames.

    A `live` cine never waits for a new shape to compile.
    """

    def __init__(
        self, despeckler: "Despeckler", declared: Sequence[DeclaredRegion] = (), *, live: bool = False
    ) -> None:
        self.despeckler, self.declared, self._live = despeckler, declared, live
        self._size: tuple[int, ...] = ()
        self._depth, self._scale, self._fit = BitDepth(), ScaleTracker(), FitTracker()
        self._screen = ScreenReader((1, 1), Region(), ())
        self._key: _SessionKey | None = None
        self._host: HostSession | None = None
        self._device: Future[DeviceSession] | None = None
        self._last_input: tuple[Pixels, object] | None = None  # a frame, and how it was filtered
        self._repeats = 0
        self.last: Step | None = None  # of the last frame
        self._mask: Mask | None = None
        self._runtime = "none"
        self._stamps_ns: dict[str, int] = {}

    def step(self, frame: Pixels, bits: int | None = None) -> Step:
        """`bits` is the declared depth, if any. Neither the frame nor the result may be written to afterwards."""
        how, before = (self.despeckler, self.despeckler.strength, bits), self._last_input
        is_repeat = before is not None and before[1] == how and same_pixels(before[0], frame)
        self._repeats = self._repeats + 1 if is_repeat else 0
        # People measure on a frozen picture, so it keeps nothing of earlier frames.
        if self.last and is_repeat and self._repeats != FROZEN_AFTER_REPEATS:
            self.last = replace(self.last, stamps_ns={}, is_repeat=True)
            return self.last
        blend = Blend(self.despeckler.strength, self.despeckler.temporal and bool(self._mask) and not is_repeat)
        self._last_input, self._mask, self._runtime, result = None, None, self.despeckler.runtime, frame
        self._stamps_ns = {}
        if (engine := self.despeckler.loaded) and blend.strength:
            with engine.lock:
                result = self._despeckled(frame, bits, engine, blend)
        self._last_input = (frame, how)
        geometry = self._key.geometry if self._key and self._mask else None
        self.last = Step(result, self._runtime, self._mask, geometry, self._fit.misfit, self._stamps_ns, is_repeat)
        return self.last

    def _despeckled(self, frame: Pixels, declared_bits: int | None, engine: LoadedEngine, blend: Blend) -> Pixels:
        if not self._follow(frame, declared_bits, engine):
            return frame
        # Once a GPU is under way, it does all the rest.
        is_under_way = self._device is not None and self._key == self._key_for(frame, engine)
        if not is_under_way or (result := self._on_device(frame, engine, blend, review=True)) is None:
            reading = self._screen.read(frame, self._depth.bits, engine.overlays)
            self._review(frame, reading, engine)
            self._stamp("masks")
            self._open_for(self._key_for(frame, engine))
            if (result := self._on_device(frame, engine, blend._replace(steadies=False), review=False)) is None:
                result = self._on_host(frame, reading, blend)
        self._screen.after_frame(frame, self._depth.bits, engine.strips, aside=engine.threads != 1)
        return result

    def find_tissue(self, frame: Pixels, declared_bits: int | None, engine: LoadedEngine) -> Reading | None:
        """The masks alone, for a caller that holds the engine's lock or does not share it."""
        if not self._follow(frame, declared_bits, engine):
            return None
        reading = self._screen.read(frame, self._depth.bits, engine.overlays)
        self._screen.after_frame(frame, self._depth.bits, engine.strips, aside=False)
        return reading

    def _follow(self, frame: Pixels, declared_bits: int | None, engine: LoadedEngine) -> bool:
        """False if there is no tissue."""
        if frame.shape[:2] != self._size:
            self._screen = ScreenReader(frame.shape[:2], self.despeckler.region, self.declared)
            self._size, self._depth, self._scale, self._fit = frame.shape[:2], BitDepth(), ScaleTracker(), FitTracker()
            self._key = None
        self._screen.follow(frame, self._depth.follow(frame, declared_bits), engine.strips)
        return self._screen.plan is not None

    def _review(self, frame: Pixels, mask: Mask, engine: LoadedEngine) -> None:
        """Now and then, checks the working scale and the fit of the scanner file."""
        bits, screen = self._depth.bits, self._screen
        if screen.searched:
            luma = mask.luma if isinstance(mask, Reading) else luma_of(frame[mask.box.slices])
            self._scale.check(luma, mask.tissue, (1 << bits) - 1, min(self._size), after_cut=screen.is_cut)
            screen.searched = False
        if engine.scanner:
            self._fit.follow(engine.scanner.measured, frame, bits, mask, self.despeckler.region.is_automatic)

    def _key_for(self, frame: Pixels, engine: LoadedEngine) -> _SessionKey:
        assert self._screen.plan
        backend, box = engine.backend_for(self._fit.misfit), self._screen.plan.area.box
        scale = self._scale.scale if engine.rescales(backend) else 1
        geometry = Geometry(Layout.of(frame[box.slices]), scale, self._screen.plan.spares_graphics)
        return _SessionKey(backend, geometry, box, self._depth.bits)

    def _open_for(self, key: _SessionKey) -> None:
        if key != self._key:
            self._key, self._host, self._device = key, None, None  # which frees their buffers for the next
        if not self._device and (gpu := key.backend.gpu):
            self._device = gpu.open(key.geometry)

    def _on_device(self, frame: Pixels, engine: LoadedEngine, blend: Blend, *, review: bool) -> Pixels | None:
        """None if no GPU is ready, or if the frame turns out to need another plan or session."""
        if not (self._device and (key := self._key) and (plan := self._screen.plan)):
            return None
        if self._live and key.backend.cpu and not self._device.done():
            return None
        try:
            result, mask = self._device.result().run(plan, frame, key.bits, blend, self._stamp)
        except GpuError as error:
            self._device = None
            key.backend.give_up_gpu(error)
            return None
        if review and not self._screen.holds(mask.counts, frame, key.bits):
            return None
        if review:
            self._review(frame, mask, engine)
            if self._key_for(frame, engine) != key:
                return None
        self._screen.forget_graphics()
        self._mask, self._runtime, self._host = mask, GPU_RUNTIME, None
        return result

    def _on_host(self, frame: Pixels, reading: Reading, blend: Blend) -> Pixels:
        assert self._key
        cpu = self._key.backend.cpu
        assert cpu  # a backend without one never gives up its GPU
        self._host = self._host or HostSession(cpu, self._key.geometry, wait=not self._live)
        result = self._host.run(reading, frame, self._key.bits, blend, self._stamp)
        self._mask, self._runtime = reading, cpu.name  # only now, so that a failure leaves no half-written past
        return result

    def _stamp(self, stage: str) -> None:
        self._stamps_ns.pop(stage, None)  # a frame that is done again keeps its stages in order
        self._stamps_ns[stage] = time.monotonic_ns()

    def fork(self, despeckler: "Despeckler") -> "Cine":
        """For a trial on another thread, which leaves this cine as it is."""
        fork = Cine(despeckler, self.declared)
        fork._size, fork._screen = self._size, self._screen.copy()
        fork._depth, fork._scale, fork._fit = copy.deepcopy((self._depth, self._scale, self._fit))
        return fork
