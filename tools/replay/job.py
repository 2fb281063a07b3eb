"""Despeckles one recording, the same way on any machine."""

import shutil
import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from queue import Queue
from statistics import fmean

import msgspec
import numpy as np

from ...engines.catalogue import find_engine
from ...engines.despeckler import Despeckler
from ...engines.errors import UnspeckleError
from ...engines.loading.provenance import Provenance
from ...engines.masks.mask import Mask
from ...engines.masks.regions import parse_region
from ...engines.pixels.arrays import Pixels
from ...engines.pixels.depth import BitDepth
from ...engines.settings import Settings
from ...engines.storage.cache import digest
from ...stream.files import open_recording, write_recording
from ...stream.files.contract import ASSUMED_FPS, DEFAULT_SYNTAX, Origin, Picture, Recording, TransferSyntax
from ...stream.files.kinds import WRITERS
from .filtering import RecordingFilter, side_by_side
from .own_outputs import OwnOutputs, check_not_own_output, with_history

FRAMES_AHEAD = 3


@dataclass(frozen=True)
class ReplaySettings:
    """What is to be done to each file."""

    settings: Settings
    compare: bool = False
    deinterlace: bool = True
    transfer_syntax: TransferSyntax = DEFAULT_SYNTAX
    other_engines: tuple[str, ...] = ()  # to compare with
    frames: slice | None = None
    own_outputs: OwnOutputs = "again"
    echoes: bool = False

    def open(self, path: Path) -> Recording:
        return open_recording(path, echoes=self.echoes)

    def description(self, runtime: str) -> str:
        """All that decides the pixels. It goes into outputs and manifests."""
        settings = self.settings
        scanner = Path(settings.scanner) if settings.scanner else None
        known = Provenance.of(find_engine(settings.engine), scanner, parse_region(settings.region, settings.mask))
        return ", ".join([known.line(runtime, settings.strength, settings.temporal), *self.remarks()])

    def remarks(self) -> list[str]:
        """What the description adds to the engine's own provenance."""
        parts = []
        if not self.deinterlace:
            parts.append("not deinterlaced")
        if self.echoes:
            parts.append("arrays as echoes")
        if self.compare:
            parts.append("original and result side by side")
        for other in map(find_engine, self.other_engines):
            weights = f" sha256 {digest(other.file.read_bytes())}" if other.file else ""
            parts.append(f"then {other.name}{weights}")
        if self.frames:
            last = self.frames.stop - 1 if self.frames.stop else "the last"
            parts.append(f"frames {self.frames.start} to {last}")
        return parts


class ReplayResult(msgspec.Struct, frozen=True):
    frames: int
    found_tissue: bool
    note: str
    misfit_frames: int
    share_filtered: float  # of all pixels
    tissue: Pixels | None  # 255 where any frame was filtered, if that was asked for


def own_suffix(recording: Recording) -> str:
    """The kind of file that a recording is. Among videos, the name knows better than the content."""
    named = recording.path.suffix.lower()
    return named if WRITERS.get(named) == WRITERS[recording.suffix] == "video_writer" else recording.suffix


class Replayer:
    """Loads the engine once, for any number of recordings."""

    def __init__(self, order: ReplaySettings, *, keep_tissue: bool = False) -> None:
        self._order = order
        self._keep_tissue = keep_tissue
        engines = (order.settings.engine, *order.other_engines)
        self._despecklers = [replace(order.settings, engine=name).despeckler() for name in engines]
        self._remarks = order.remarks()

    @property
    def description(self) -> str:
        """Of the files as they were loaded. Weights, a scanner file or a mask may be replaced while a node runs."""
        return ", ".join([self._despecklers[0].provenance, *self._remarks])

    def origin(self, recording: Recording) -> Origin:
        order = self._order
        description = self.description
        check_not_own_output(recording, description, order.own_outputs)
        chosen = None
        if order.frames:
            count = recording.count_frames()
            chosen = range(count)[order.frames]
            if not chosen:
                raise UnspeckleError(f"{recording.path} has frames 0 to {count - 1} only; give --frames within those")
        return Origin(recording, with_history(recording, description), order.compare, order.transfer_syntax, chosen)

    def to_file(
        self, recording: Recording, path: Path, suffix: str, advance: Callable[[], None] = lambda: None
    ) -> ReplayResult:
        origin = self.origin(recording)
        done = self.through(origin, lambda pictures: write_recording(path, suffix, pictures, origin), advance)
        is_whole_file = recording.path.is_file() and not (self._order.compare or self._order.frames)
        if not done.found_tissue and is_whole_file and suffix == own_suffix(recording) and not recording.holds_echoes:
            shutil.copyfile(recording.path, path)  # not even encoded again
        return done

    def through(
        self, origin: Origin, write: Callable[[Iterator[Picture]], None], advance: Callable[[], None]
    ) -> ReplayResult:
        """Decoding, filtering and `write` each get a thread."""
        recording = origin.recording
        order = self._order
        filters = [RecordingFilter(recording, each, order.deinterlace) for each in self._despecklers]
        labels = ["original", *map(_label_of, self._despecklers)] if order.other_engines else []
        depth = BitDepth()
        shares: list[float] = []  # of each frame that was filtered
        misfits: Counter[str] = Counter()  # frames for each reason that the scanner file did not fit
        tissue = None

        def filtered() -> Iterator[Picture]:
            nonlocal tissue
            with closing(_ahead(recording.pictures())) as pictures:
                # The frames before the first are filtered too, so that the rest come out as in the whole cine.
                for index, stored in enumerate(islice(pictures, origin.frames.stop if origin.frames else None)):
                    filtered_by_each = [each.step(stored) for each in filters]
                    advance()
                    if origin.frames and index < origin.frames.start:
                        continue
                    picture, step = filtered_by_each[0]
                    results = [each.pixels for _, each in filtered_by_each]
                    shares.append(step.share_filtered)
                    if step.misfit:
                        misfits[step.misfit] += 1
                    if self._keep_tissue:
                        tissue = _with_tissue(tissue, step.mask, picture.pixels)
                    if order.compare:
                        yield side_by_side(picture, results, labels, depth.follow(picture.pixels, picture.bits))
                    else:
                        yield replace(picture, pixels=results[0])

        with closing(_ahead(filtered())) as results:
            write(results)
        first = self._despecklers[0]
        looks_for_tissue = bool(first.loaded and first.strength)
        found_tissue = any(shares) or not looks_for_tissue
        note = _note(origin, len(shares), found_tissue, misfits)
        return ReplayResult(len(shares), found_tissue, note, misfits.total(), fmean(shares or [0]), tissue)


def _label_of(despeckler: Despeckler) -> str:
    is_filtering = despeckler.loaded and despeckler.strength
    return f"{despeckler.engine} {despeckler.strength:.0%}" if is_filtering else "unfiltered"


def _note(origin: Origin, frames: int, found_tissue: bool, misfits: Counter[str]) -> str:
    recording = origin.recording
    notes = [*recording.notes(), *origin.notes]
    if not found_tissue:
        notes.append(f"no tissue found, so it is {'not filtered' if recording.holds_echoes else 'unchanged'}")
    if frames > 1 and not recording.fps and not recording.is_volume:
        notes.append(f"no timing stated, so {ASSUMED_FPS:g} frames a second are assumed")
    for why, count in misfits.items():
        notes.append(f"the scanner file was not applied to {count} frame(s), as {why}")
    return "; ".join(notes)


def _with_tissue(so_far: Pixels | None, mask: Mask | None, frame: Pixels) -> Pixels:
    tissue = mask.on_frame(frame) if mask else np.zeros(frame.shape[:2], np.uint8)
    if so_far is not None and so_far.shape != tissue.shape:
        raise UnspeckleError("the frames change in size, so they have no one mask; leave out --save-mask")
    return tissue if so_far is None else tissue | so_far


def _ahead(pictures: Iterable[Picture]) -> Generator[Picture]:
    """The same pictures, made on another thread a few ahead of their use."""
    queue: Queue[Picture | BaseException | None] = Queue(FRAMES_AHEAD)
    abandoned = threading.Event()

    def produce() -> None:
        try:
            for picture in pictures:
                queue.put(picture)
                if abandoned.is_set():
                    break
            queue.put(None)
        except BaseException as error:
            queue.put(error)

    threading.Thread(target=produce, name="replay", daemon=True).start()
    item: Picture | BaseException | None = None
    try:
        item = queue.get()
        while isinstance(item, Picture):
            yield item
            item = queue.get()
    finally:
        abandoned.set()
        while isinstance(item, Picture):  # until the producer, which may be waiting for room, has stopped
            item = queue.get()
    if item:
        raise item
