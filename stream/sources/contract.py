"""What every source of live frames provides."""

from collections.abc import Iterator
from dataclasses import dataclass
from threading import Event
from typing import Protocol

from ...engines.arrays import Pixels


@dataclass(frozen=True)
class Capture:
    pixels: Pixels  # a fresh array, never written to again
    captured_ns: int  # when it arrived here, or was due, on the monotonic clock
    source_time_s: float | None = None


@dataclass(frozen=True)
class Playback:
    """How to play what is not live."""

    fps: float | None = None
    loop: bool = False


class Source(Protocol):
    def preview(self) -> Pixels | None:
        """A frame to warm up on, if the source can wait for that. A live device cannot."""

    def captures(self, stop: Event) -> Iterator[Capture]:
        """Each frame as it comes. It may block."""
