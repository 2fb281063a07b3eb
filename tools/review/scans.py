"""What can be reviewed: a file, or the last seconds of a feed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

from ...engines.catalogue import UNFILTERED
from ...engines.pixels.arrays import Pixels
from ...stream.files import open_recording
from ...stream.files.contract import Picture, Recording, rate_of
from ...stream.frame import Frame


class Scan(Protocol):
    """Two that are equal hold the same frames."""

    def __hash__(self) -> int: ...

    def open(self) -> Recording: ...


@dataclass(frozen=True)
class ScanFile:
    path: Path
    modified_ns: int  # so that nothing that was cached of an earlier file is shown under this name
    echoes: bool

    @classmethod
    def at(cls, path: Path, echoes: bool = False) -> Self:
        return cls(path, path.stat().st_mtime_ns if path.exists() else 0, echoes)  # a pattern is no file

    def open(self) -> Recording:
        return open_recording(self.path, echoes=self.echoes)


class Clip(Recording):
    """Live frames. As a recording, it holds their originals."""

    path = Path("the frozen feed")  # for messages
    suffix = ".mkv"

    def __init__(self, frames: Sequence[Frame]) -> None:
        self.frames = frames
        self.frame_count = len(frames)
        self.times_s = [(frame.facts.captured_ns - frames[0].facts.captured_ns) / 1e9 for frame in frames]
        self.fps = rate_of(self.times_s)
        self.hints = frames[-1].facts.hints

    def open(self) -> Self:
        return self

    def pictures(self) -> Iterator[Picture]:
        return (self._picture(index, frame.original) for index, frame in enumerate(self.frames))

    def results(self, indices: range) -> Iterator[Picture]:
        """As they were shown live."""
        return (self._picture(index, self.frames[index].pixels) for index in indices)

    def was_shown_with(self, index: int, engine: str, strength: float) -> bool:
        status = self.frames[index].facts.filter_status
        if status is None:
            return engine == UNFILTERED
        return (status.engine, status.strength) == (engine, strength)

    def _picture(self, index: int, pixels: Pixels) -> Picture:
        facts = self.frames[index].facts
        return Picture(
            pixels,
            self.times_s[index],
            bits=facts.used_bits,
            pixel_aspect=facts.pixel_aspect,
            spacing=facts.spacing,
            source_time_s=facts.scanner_time_s,
        )
