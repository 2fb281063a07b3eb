"""Any frame of any scan, as `replay` would write it, in bounded memory.

A frame depends on those before it. So the cine's state is kept now and then, and a seek goes on from the last
checkpoint before its frame. That state does not depend on the strength, so one pass serves all strengths.
"""

import time
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from ...engines.despeckler import Despeckler
from ...engines.pixels.arrays import same_pixels
from ...engines.pixels.depth import BitDepth
from ...engines.settings import Settings
from ...engines.step import Step
from ...stream.files.contract import Picture, damaged
from ...stream.frame import Facts, FilteredArea, FilterStatus, Frame, Tally
from ..replay.filtering import RecordingFilter
from .checkpoints import Checkpoint, Checkpoints
from .scans import Scan

DECODED_BYTES = 384 << 20
RESULT_BYTES = 128 << 20  # for each track
TRACKS_KEPT = 3
ENGINES_KEPT = 4
CHECKPOINT_EVERY_S = 0.5  # of filtering

T = TypeVar("T")


class Setting(NamedTuple):
    scan: Scan
    engine: str
    strength: float


@dataclass(frozen=True)
class Reviewed:
    index: int
    frame: Frame
    bits: int


class _Recent(Generic[T]):
    """The frames that were added last, by their index."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._kept: OrderedDict[int, tuple[T, int]] = OrderedDict()
        self._bytes = 0

    def get(self, index: int) -> T | None:
        return self._kept[index][0] if index in self._kept else None

    def add(self, index: int, item: T, size: int) -> None:
        if index in self._kept:
            self._bytes -= self._kept.pop(index)[1]
        self._kept[index] = (item, size)
        self._bytes += size
        while self._bytes > self._most_bytes and len(self._kept) > 2:
            self._bytes -= self._kept.popitem(last=False)[1][1]


class _Reader:
    """A scan's stored frames, for all its tracks."""

    def __init__(self, scan: Scan) -> None:
        self.scan = scan
        self.recording = scan.open()
        self.count: int | None = None  # once its end has been met
        self.recent = _Recent[Picture](DECODED_BYTES)
        self._pictures: Iterator[Picture] | None = None
        self.read = 0  # frames so far, on this way through

    def read_towards(self, index: int) -> None:
        """Decodes one frame, on the way to that one."""
        if self._pictures is None or self.read > index:
            self._pictures = self.recording.pictures()
            self.read = 0
        try:
            picture = next(self._pictures, None)
        except BaseException:
            self._pictures = None  # or the damage would pass for the file's end next time
            raise
        if picture is not None:
            self.recent.add(self.read, picture, picture.pixels.nbytes)
            self.read += 1
        elif self.read:
            self.count = self.read
        else:
            raise damaged(self.recording.path, "it has no frames")


class _Track:
    """One setting's way through a scan."""

    def __init__(self, reader: _Reader, despeckler: Despeckler, deinterlace: bool, checkpoints: Checkpoints) -> None:
        self._reader = reader
        self._recent = _Recent[Reviewed](RESULT_BYTES)
        self._done = 0  # the index of the next frame
        self._despeckler = despeckler
        self._deinterlace = deinterlace
        self._checkpoints = checkpoints
        self._key = (reader.scan, despeckler.loaded if despeckler.strength else None)
        self._last: Picture | None = None
        self._unsaved_s = 0.0  # of filtering, since the last checkpoint
        self._restore(None)

    def seek(self, index: int, deadline: float) -> Reviewed | int:
        reader = self._reader
        if reader.count:
            index = min(index, reader.count - 1)
        if found := self._recent.get(index):
            return found
        checkpoint = self._checkpoints.latest(self._key, index)
        if not (checkpoint.index if checkpoint else 0) <= self._done <= index:
            self._restore(checkpoint)
        is_jump = self._done < index  # where one ends, the user is likely to try other strengths
        while self._done <= index and self._done != reader.count:
            if stored := reader.recent.get(self._done):
                self._step(stored, keep_state=is_jump and self._done == index)
            else:
                reader.read_towards(self._done)
            if time.monotonic() > deadline and self._done <= index:
                return min(self._done, reader.read)
        return self.seek(index, deadline)  # which now finds it, or the last frame

    def _step(self, stored: Picture, *, keep_state: bool) -> None:
        """Filters the next frame. The state before it is kept if that is asked for, or due."""
        checkpoint = None
        if (keep_state or self._unsaved_s > CHECKPOINT_EVERY_S) and self._may_be_saved_before(stored):
            checkpoint = Checkpoint.of(
                (self._filter, self._depth), self._done, self._despeckler, self._reader.recording
            )
            self._unsaved_s = 0.0
        started = time.monotonic()
        picture, step = self._filter.step(stored)
        self._unsaved_s += time.monotonic() - started
        if checkpoint and not step.is_repeat:
            self._checkpoints.add(self._key, checkpoint)
        reviewed = Reviewed(self._done, self._frame(picture, step), self._depth.follow(picture.pixels, picture.bits))
        self._recent.add(self._done, reviewed, 2 * picture.pixels.nbytes)
        self._last = stored
        self._done += 1

    def _may_be_saved_before(self, stored: Picture) -> bool:
        """A repeat gets the result before it, which holds for one strength only."""
        return self._last is not None and not same_pixels(self._last.pixels, stored.pixels)

    def _restore(self, checkpoint: Checkpoint | None) -> None:
        recording = self._reader.recording
        if checkpoint:
            self._filter, self._depth = checkpoint.restore(self._despeckler, recording)
        else:
            self._filter = RecordingFilter(recording, self._despeckler, self._deinterlace)
            self._depth = BitDepth()
        self._done = checkpoint.index if checkpoint else 0
        self._last = None
        self._unsaved_s = 0.0

    def _frame(self, picture: Picture, step: Step) -> Frame:
        engine = self._despeckler
        mask = step.mask
        area = FilteredArea(mask.box, picture.pixels[mask.box.slices], np.packbits(mask.tissue)) if mask else None
        status = FilterStatus(
            engine.engine,
            engine.strength,
            step.runtime,
            filtered=bool(mask),
            chosen=engine.engine,
            provenance=engine.provenance,
            strips=step.strips,
        )
        facts = Facts(
            Tally(0, self._done),
            0,
            source_time_s=picture.source_time_s,
            elapsed_ns=round(picture.time_s * 1e9),
            filter_status=status,
            pixel_aspect=picture.pixel_aspect,
            spacing=picture.spacing,
        )
        return Frame(step.pixels, facts, area)


class Frames:
    """For one thread."""

    def __init__(self, settings: Settings, deinterlace: bool) -> None:
        self._deinterlace = deinterlace
        self._engine = lru_cache(ENGINES_KEPT)(lambda name: replace(settings, engine=name).despeckler())
        self._checkpoints = Checkpoints()
        self._reader: _Reader | None = None
        self._tracks: OrderedDict[Setting, _Track] = OrderedDict()

    def despeckler(self, engine: str, strength: float) -> Despeckler:
        loaded = self._engine(engine)
        despeckler = loaded.running_on(loaded.loaded)
        despeckler.strength = strength
        return despeckler

    def seek(self, setting: Setting, index: int, patience_s: float) -> Reviewed | int:
        """That frame, or the last one if there are fewer. If time runs out, which frame it has reached."""
        track = self._tracks.pop(setting, None) or self._new_track(setting)  # one that fails is not put back
        found = track.seek(index, time.monotonic() + patience_s)
        self._tracks[setting] = track
        if len(self._tracks) > TRACKS_KEPT:
            self._tracks.popitem(last=False)
        return found

    def forget_scans(self) -> None:
        """Frees all but the engines."""
        self._tracks.clear()
        self._reader = None
        self._checkpoints = Checkpoints()

    def _new_track(self, setting: Setting) -> _Track:
        if self._reader is None or self._reader.scan != setting.scan:
            self._tracks.clear()
            self._reader = _Reader(setting.scan)
        despeckler = self.despeckler(setting.engine, setting.strength)
        return _Track(self._reader, despeckler, self._deinterlace, self._checkpoints)
