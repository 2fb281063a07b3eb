"""What every source of live frames provides."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Protocol

from ...engines.pixels.arrays import Pixels
from ..files.contract import Fields
from ..frame import IgtlEnvelope
from ..spacing import UNKNOWN_SPACING, Spacing


@dataclass(frozen=True)
class Capture:
    pixels: Pixels  # a fresh array, never written to again
    captured_ns: int  # when it arrived here, or was due, on the monotonic clock
    source_time_s: float | None = None
    igtl: IgtlEnvelope | None = None
    bits: int | None = None  # that 16-bit pixels use, if the source is sure of that
    pixel_aspect: float = 1.0
    fields: Fields = "progressive"
    spacing: Spacing = UNKNOWN_SPACING
    is_stream_time: bool = False  # `source_time_s` is a file's, a driver's or an encoder's, and not the scanner's


@dataclass(frozen=True)
class Dropped:
    """Frames that reached the source and got no further."""

    reason: str
    count: int = 1


@dataclass(frozen=True)
class Tracking:
    message: bytes  # a whole OpenIGTLink message


class Malformed:
    """Something that was not a frame, and could not be read."""


class EndOfFeed:
    """Under `--forever`: whatever follows belongs to another feed."""


Arrival = Capture | Dropped | Tracking | Malformed | EndOfFeed


@dataclass(frozen=True)
class Playback:
    """The options that concern sources."""

    fps: float | None = None
    loop: bool = False
    keys: Path | None = None
    echoes: bool = False


class Source(Protocol):
    """It may also have `hints`, the regions that its file declares, and `is_file`."""

    def preview(self) -> Pixels | None:
        """A frame to warm up on, if the source can wait for that. A live device cannot."""

    def captures(self, stop: Event) -> Iterator[Arrival]:
        """Each frame as it comes. It may block. Under `--forever` it is called again once it has ended."""
