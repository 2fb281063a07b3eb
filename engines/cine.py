"""A frame's way through an engine. The library, `live` and `replay` all take this one step."""

import copy
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np

from .loading.engine import LoadedEngine
from .masks.mask import Mask, Reading
from .masks.reading import MaskReader
from .masks.regions import Box, DeclaredRegion, Region
from .masks.screen import LayoutTracker
from .pixels.arrays import Pixels, same_pixels
from .pixels.depth import BitDepth, check_bits
from .pixels.floats import as_integers, like
from .pixels.luma import luma_of
from .pixels.scale import ScaleTracker
from .runtimes.backend import Backend
from .runtimes.contract import Geometry, Job, Session
from .runtimes.cpu import CpuSession
from .scanner.fit import FitTracker
from .step import Step

# People measure on a frozen picture, so once the tissue has not changed for this many frames, it has no past.
FROZEN_AFTER_FRAMES = 30
CALIPER_SHARE = 0.02  # of the tissue, which calipers and labels may change in a frozen picture
SAMPLE_EVERY_PX = 7  # odd, so that the samples keep neither to one field nor to one place in a codec's blocks


class EngineWithSettings(Protocol):
    """What a cine needs of a `Despeckler`."""

    region: Region
    temporal: bool

    @property
    def loaded(self) -> LoadedEngine | None: ...

    @property
    def runtime(self) -> str: ...

    @property
    def strength(self) -> float: ...


@dataclass
class _Trackers:
    """What a cine has learnt of its frames. It all starts afresh when their size changes."""

    size: tuple[int, ...]
    screen: LayoutTracker
    masks: MaskReader = field(default_factory=MaskReader)
    depth: BitDepth = field(default_factory=BitDepth)
    scale: ScaleTracker = field(default_factory=ScaleTracker)
    fit: FitTracker = field(default_factory=FitTracker)

    def copy(self) -> "_Trackers":
        return _Trackers(self.size, self.screen.copy(), *copy.deepcopy((self.masks, self.depth, self.scale, self.fit)))


class _SessionKey(NamedTuple):
    """A session, and the past that it holds, serve for as long as all this stays the same."""

    backend: Backend
    geometry: Geometry
    box: Box
    bits: int


class _Input(NamedTuple):
    """A frame, and what else decides its result."""

    frame: Pixels
    bits: int | None
    despeckler: EngineWithSettings
    strength: float

    def repeats(self, other: "_Input") -> bool:
        if (self.bits, self.despeckler, self.strength) != (other.bits, other.despeckler, other.strength):
            return False
        return same_pixels(self.frame, other.frame)


def _shows_same_tissue(frame: Pixels, before: Pixels, mask: Mask) -> bool:
    """`mask` is that of the frame `before`. Black does not count, as it stays black in a moving picture too."""
    if (frame.shape, frame.dtype) != (before.shape, before.dtype):
        return False
    samples = np.s_[::SAMPLE_EVERY_PX, ::SAMPLE_EVERY_PX]
    new, old = (each[mask.box.slices][samples] for each in (frame, before))
    if frame.ndim == 3:
        new, old = new[..., 1], old[..., 1]  # green is most of the luma
    counts = (mask.tissue[samples] > 0) & (old > 0)
    return bool(np.count_nonzero(counts & (new != old)) < CALIPER_SHARE * np.count_nonzero(counts))


class Cine:
    """Owns all that carries over between the frames of one cine. `despeckler` may be replaced between frames.

    A `live` cine never waits for a new size to compile.
    """

    def __init__(
        self, despeckler: EngineWithSettings, declared: Sequence[DeclaredRegion] = (), *, live: bool = False
    ) -> None:
        self.despeckler = despeckler
        self.declared = declared
        self.last: Step | None = None  # None before the first frame, and after one that failed
        self._live = live
        self._last_input: _Input | None = None
        self._unchanged_frames = 0  # in a row, whose tissue was that of the frame before
        self._trackers = _Trackers((), LayoutTracker((1, 1), Region(), ()))  # until the first frame
        self._session: tuple[_SessionKey, Session] | None = None

    def __call__(self, frame: Pixels, *, bits: int | None = None) -> Pixels:
        """The next frame, despeckled. This is all of a cine that the library's users may rely on."""
        # Both make copies, as callers reuse their buffers and draw on results, and the cine remembers both.
        pixels, used_bits = as_integers(frame, check_bits(bits))
        return like(frame, pixels, self.step(pixels, used_bits).pixels)

    def step(self, frame: Pixels, bits: int | None = None) -> Step:
        """`bits` is the declared depth, if any. Neither the frame nor the result may be written to afterwards."""
        before, given = self.last, _Input(frame, bits, self.despeckler, self.despeckler.strength)
        is_repeat = before is not None and self._last_input is not None and given.repeats(self._last_input)
        is_unchanged = is_repeat or self._has_last_tissue(frame)
        self._unchanged_frames = self._unchanged_frames + 1 if is_unchanged else 0
        if before and is_repeat and self._unchanged_frames != FROZEN_AFTER_FRAMES:  # grabbers outrun scanners
            self.last = replace(before, is_repeat=True, stamps_ns={})
            return self.last

        self.last = None  # so that a failure leaves no half-written past
        follows_filtered_frame = before is not None and before.mask is not None
        is_frozen = self._unchanged_frames >= FROZEN_AFTER_FRAMES
        may_use_past = self.despeckler.temporal and follows_filtered_frame and not is_frozen
        step = None
        strips: tuple[Box, ...] = ()
        if (engine := self.despeckler.loaded) and given.strength:
            with engine.lock:
                step = self._despeckle(given, engine, may_use_past)
            strips = self._trackers.screen.strips
        step = step or Step(frame, self.despeckler.runtime)
        self._last_input = given
        self.last = replace(step, misfit=self._trackers.fit.misfit, strips=strips, is_repeat=is_repeat)
        return self.last

    def find_tissue(self, frame: Pixels, declared_bits: int | None, engine: LoadedEngine) -> Reading | None:
        """The masks alone, for a caller that holds the engine's lock or does not share it."""
        if (job := self._job_for(frame, declared_bits, engine)) is None:
            return None
        masks_only = CpuSession(self._trackers.masks, engine.overlays, None, job.geometry(), wait=True)
        self._trackers.screen.search_if_due(frame, job.bits, engine.layouts, in_parallel=False)
        return masks_only.read(job)

    def fork(self, despeckler: EngineWithSettings) -> "Cine":
        """For a trial on another thread, which leaves this cine as it is."""
        fork = Cine(despeckler, self.declared)
        fork._trackers = self._trackers.copy()
        return fork

    def _has_last_tissue(self, frame: Pixels) -> bool:
        """A frozen screen is seldom a repeat for long: its clock ticks, and calipers move over it."""
        if self.last is None or self.last.mask is None or self._last_input is None:
            return False
        return _shows_same_tissue(frame, self._last_input.frame, self.last.mask)

    def _despeckle(self, given: _Input, engine: LoadedEngine, may_use_past: bool) -> Step | None:
        """None if the frame has no tissue."""
        if (job := self._job_for(given.frame, given.bits, engine)) is None:
            return None
        stamps_ns: dict[str, int] = {}

        def end_stage(stage: str) -> None:
            stamps_ns.pop(stage, None)  # a frame that is started again keeps its stages in order
            stamps_ns[stage] = time.monotonic_ns()

        job = replace(job, strength=given.strength, may_use_past=may_use_past and not job.is_cut, end_stage=end_stage)
        first_key = self._key_for(job, engine)
        draft = self._session_for(first_key, engine).start(job)
        job = replace(job, mask=draft.mask)
        self._check_scale_and_scanner(job, draft.mask, engine)
        key = self._key_for(job, engine)
        if key != first_key:
            draft = self._session_for(key, engine).start(job)
        result = draft.finish()
        self._trackers.screen.search_if_due(job.frame, job.bits, engine.layouts, in_parallel=engine.threads != 1)
        return Step(result.pixels, result.runtime, result.mask, key.geometry, stamps_ns=stamps_ns)

    def _job_for(self, frame: Pixels, declared_bits: int | None, engine: LoadedEngine) -> Job | None:
        """Follows the frame's size, depth and layout. None if it has no tissue."""
        size = frame.shape[:2]
        if size != self._trackers.size:
            self._trackers = _Trackers(size, LayoutTracker(size, self.despeckler.region, self.declared))
            self._session = None
        bits = self._trackers.depth.follow(frame, declared_bits)
        layout = self._trackers.screen.follow(frame, bits, engine.layouts)
        if layout is None:
            self._trackers.masks.forget()
            return None
        return Job(frame, layout, bits, is_cut=self._trackers.screen.is_cut)

    def _check_scale_and_scanner(self, job: Job, mask: Mask, engine: LoadedEngine) -> None:
        """Both look only now and then. Either may call for another session."""
        trackers = self._trackers
        if trackers.screen.is_newly_searched:
            luma = mask.luma if isinstance(mask, Reading) else luma_of(job.frame[mask.box.slices])
            trackers.scale.check(luma, mask.tissue, job.white, min(trackers.size), after_cut=job.is_cut)
        if engine.scanner:
            found_area = self.despeckler.region.is_automatic
            trackers.fit.follow(engine.scanner.measured, job.frame, job.bits, mask, found_area)
            engine.report_misfit(trackers.fit.misfit)

    def _key_for(self, job: Job, engine: LoadedEngine) -> _SessionKey:
        backend = engine.backend_for(self._trackers.fit.misfit)
        scale = self._trackers.scale.scale if engine.rescales(backend) else 1
        return _SessionKey(backend, job.geometry(scale), job.layout.area.box, job.bits)

    def _session_for(self, key: _SessionKey, engine: LoadedEngine) -> Session:
        if self._session is None or self._session[0] != key:
            session = engine.open_session(key.backend, key.geometry, self._trackers.masks, wait=not self._live)
            self._session = (key, session)
        return self._session[1]
