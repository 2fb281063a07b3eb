"""Any frame of any file, as `replay` would write it, in bounded memory.

A frame depends on those before it. So going back beyond the cache, or changing a setting, filters the file again from
frame 0.
"""

import time
from collections import OrderedDict
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...engines.despeckler import Despeckler
from ...engines.pixels.depth import BitDepth
from ...engines.settings import Settings
from ...stream.files import open_recording
from ...stream.frame import Facts, FilteredArea, FilterStatus, Frame, Tally
from ..replay.filtering import RecordingFilter

KEPT_BYTES = 256 << 20
TRACKS_KEPT = 3


class Setting(NamedTuple):
    path: Path
    engine: str
    strength: float


@dataclass(frozen=True)
class Reviewed:
    frame: Frame
    bits: int

    @property
    def nbytes(self) -> int:
        return 2 * self.frame.pixels.nbytes


class _Track:
    """One pass through a file."""

    def __init__(self, path: Path, despeckler: Despeckler, deinterlace: bool, echoes: bool) -> None:
        recording = open_recording(path, echoes=echoes)
        self._despeckler = despeckler
        self._depth = BitDepth()
        self._pictures = recording.pictures()
        self._filter = RecordingFilter(recording, despeckler, deinterlace)
        self.done = 0

    def step(self) -> Reviewed | None:
        stored = next(self._pictures, None)
        if stored is None:
            return None
        picture, step = self._filter.step(stored)
        index = self.done
        self.done += 1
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
        )
        facts = Facts(
            Tally(0, index),
            0,
            source_time_s=picture.time_s,
            filter_status=status,
            pixel_aspect=picture.pixel_aspect,
            spacing=picture.spacing,
        )
        return Reviewed(Frame(step.pixels, facts, area), self._depth.follow(picture.pixels, picture.bits))


class Frames:
    """For one thread."""

    def __init__(self, settings: Settings, deinterlace: bool, echoes: bool = False) -> None:
        self._deinterlace = deinterlace
        self._echoes = echoes
        self._engine = lru_cache(TRACKS_KEPT)(lambda name: replace(settings, engine=name).despeckler())
        self._tracks: OrderedDict[Setting, _Track] = OrderedDict()
        self._kept: OrderedDict[tuple[Setting, int], Reviewed] = OrderedDict()
        self._kept_bytes = 0

    def despeckler(self, engine: str, strength: float) -> Despeckler:
        loaded = self._engine(engine)
        despeckler = loaded.running_on(loaded.loaded)
        despeckler.strength = strength
        return despeckler

    def seek(self, setting: Setting, index: int, patience_s: float) -> Reviewed | int:
        """That frame, or the last one if there are fewer. If time runs out, how many frames are filtered so far."""
        if found := self._kept.get((setting, index)):
            self._kept.move_to_end((setting, index))
            return found
        deadline = time.monotonic() + patience_s
        track = self._tracks.pop(setting, None)
        if track is None or track.done > index:
            despeckler = self.despeckler(setting.engine, setting.strength)
            track = _Track(setting.path, despeckler, self._deinterlace, self._echoes)
        while track.done <= index:
            reviewed = track.step()
            if reviewed is None:
                break
            self._keep((setting, track.done - 1), reviewed)
            if time.monotonic() > deadline and track.done <= index:
                self._keep_track(setting, track)
                return track.done
        self._keep_track(setting, track)
        return self.seek(setting, min(index, track.done - 1), patience_s)  # which is now in the cache

    def _keep_track(self, setting: Setting, track: _Track) -> None:
        self._tracks[setting] = track
        if len(self._tracks) > TRACKS_KEPT:
            self._tracks.popitem(last=False)

    def _keep(self, key: tuple[Setting, int], reviewed: Reviewed) -> None:
        if key in self._kept:
            self._kept_bytes -= self._kept.pop(key).nbytes
        self._kept[key] = reviewed
        self._kept_bytes += reviewed.nbytes
        while self._kept_bytes > KEPT_BYTES and len(self._kept) > 1:
            _, oldest = self._kept.popitem(last=False)
            self._kept_bytes -= oldest.nbytes
