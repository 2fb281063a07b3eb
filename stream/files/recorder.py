"""Records frames with their timing, into files that stay playable after a crash."""

import csv
import logging
import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from enum import Enum, auto
from itertools import chain, groupby
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

import av

from ... import __version__
from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import Layout
from ...engines.storage.atomic import check_writable, create_next
from ..frame import Facts, Frame
from .contract import ASSUMED_FPS, Fields, Picture
from .frame_table import COLUMNS, MENTION, row_of, table_of
from .video_encoder import Codec, VideoEncoder

log = logging.getLogger(__name__)

BACKLOG_BYTES = 96 << 20
# Each piece is complete in itself and reaches the disk at once. The codecs are quick, and hold no frames back.
_H264 = (
    Codec("libx264", {"qp": "12", "preset": "ultrafast", "tune": "zerolatency"}),
    {"movflags": "empty_moov+default_base_moof", "frag_duration": "250000"},
)
_FORMATS = {
    ".mkv": (Codec("ffv1", {"level": "3", "g": "1"}, keeps_grey=True), {"cluster_time_limit": "250"}),
    ".mp4": _H264,
    ".mov": _H264,
}


class _Queued(NamedTuple):
    picture: Picture
    facts: Facts


class _End(Enum):
    OF_FILE = auto()
    OF_RECORDING = auto()


def _file_form(item: _Queued) -> object:
    """What all the frames of one file have in common."""
    return Layout.of(item.picture.pixels), item.picture.bits, item.picture.pixel_aspect, item.facts.tally.feed


class Recorder:
    """A change of frame size, colour or depth, or a new feed, starts the next file: NAME-2.mkv and so on.

    With `may_number`, so does a name that is taken at the start.
    """

    def __init__(self, path: Path, *, lossless_only: bool = False, may_number: bool = False) -> None:
        suffixes = (".mkv",) if lossless_only else tuple(_FORMATS)
        if path.suffix.lower() not in suffixes:
            raise UnspeckleError(f"cannot record to {path}; end its name in {' or '.join(suffixes)}")
        for name in (path, table_of(path)):
            if os.path.lexists(name) and not may_number:
                raise UnspeckleError(f"{name} exists already; record to a new name, or add --forever to number them")
        check_writable(path)
        self._path = path
        # A sink's first frames may come before the worker's, and that must not make its file pass for a raw one.
        self._without_worker = f"unspeckle {__version__}, {'unfiltered' if lossless_only else 'engine not yet running'}"
        self._first_ns: int | None = None
        self._queue: SimpleQueue[_Queued | _End] = SimpleQueue()
        self._lock = threading.Lock()
        self._waiting_bytes = 0
        self._writing = ThreadPoolExecutor(1, "recorder").submit(self._write_all)

    def add(self, frame: Frame, fields: Fields = "progressive") -> bool:
        """Returns at once, with False if the disk or encoder is too far behind to take the frame."""
        if self._writing.done():
            self._writing.result()
        with self._lock:
            if self._waiting_bytes > BACKLOG_BYTES:
                return False
            self._waiting_bytes += frame.pixels.nbytes
        facts = frame.facts
        if self._first_ns is None:
            self._first_ns = facts.captured_ns
        elapsed_ns = facts.captured_ns - self._first_ns if facts.elapsed_ns is None else facts.elapsed_ns
        picture = Picture(
            frame.pixels, elapsed_ns / 1e9, bits=facts.used_bits, pixel_aspect=facts.pixel_aspect, fields=fields
        )
        self._queue.put(_Queued(picture, facts))
        return True

    def finish_file(self) -> None:
        """Returns at once. The file is completed without waiting for a frame of the next."""
        self._queue.put(_End.OF_FILE)

    def close(self) -> None:
        self._queue.put(_End.OF_RECORDING)
        self._writing.result()

    def _frames(self) -> Iterator[_Queued | None]:
        """None ends a file."""
        while (item := self._queue.get()) is not _End.OF_RECORDING:
            if item is _End.OF_FILE:
                yield None
                continue
            with self._lock:
                self._waiting_bytes -= item.picture.pixels.nbytes
            yield item

    def _write_all(self) -> None:
        number = 0
        for form, frames in groupby(self._frames(), lambda item: item and _file_form(item)):
            if form is None:
                continue
            try:
                path, number = create_next(self._path, number)
                if path != self._path:
                    log.info("Recording on in %s", path)
                self._write(path, filter(None, frames))
            except (OSError, av.FFmpegError) as error:
                raise UnspeckleError(f"cannot record to {self._path}: {error.strerror}", "free some space") from error

    def _write(self, path: Path, frames: Iterator[_Queued]) -> None:
        codec, options = _FORMATS[path.suffix.lower()]
        first = next(frames)
        status = first.facts.filter_status
        start = status.provenance if status else self._without_worker
        with (
            av.open(f"file:{path}", "w", container_options={**options, "flush_packets": "1"}) as container,
            table_of(path).open("w", buffering=1, newline="", encoding="utf-8") as file,
        ):
            description = f"{start}; that is at the start, and {MENTION} has each frame's engine"
            encoder = VideoEncoder(container, codec, first.picture, ASSUMED_FPS, description)
            table = csv.writer(file)
            table.writerow(COLUMNS)
            for index, (picture, facts) in enumerate(chain([first], frames)):
                table.writerow(row_of(index, picture.time_s, facts))  # first, so that each frame that plays has its row
                encoder.add(picture)
            encoder.finish()
