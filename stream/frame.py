"""A live frame, and the facts that travel with it."""

import time
from dataclasses import dataclass
from typing import Annotated

import msgspec

from ..engines.catalogue import UNFILTERED
from ..engines.masks.regions import Box, DeclaredRegion
from ..engines.pixels.arrays import Pixels
from .spacing import UNKNOWN_SPACING, Spacing

Count = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
Instant = Annotated[int, msgspec.Meta(gt=-(2**62), lt=2**62)]
Name = Annotated[str, msgspec.Meta(max_length=255)]
Strength = Annotated[float, msgspec.Meta(ge=0, le=1)]
Counts = Annotated[dict[Name, Count], msgspec.Meta(max_length=32)]


class EngineChoice(msgspec.Struct, frozen=True):
    """What a viewer asks of the worker. Of several, the latest holds."""

    engine: Name
    strength: Strength
    made_ns: Instant


class FilterStatus(msgspec.Struct, frozen=True):
    """What the worker did to a frame, and which engines it offers."""

    engine: Name
    strength: Strength
    runtime: Name
    engines: tuple[Name, ...] = ()
    filtered: bool = True  # false too when the screen has no tissue
    unchanged_ms: float = 0.0  # how long the source's picture has stood still
    chosen: Name = ""  # differs from `engine` while the governor has stepped down
    source_fps: float = 0.0
    share_shown: float = 1.0  # of the source's recent frames
    share_filtered: Strength = 0.0  # of this frame's pixels
    is_left_unfiltered: bool = msgspec.field(default=False, name="is_lapse")  # in a run that was started to filter
    choice: EngineChoice | None = None  # the latest that it has heard of. Its engine may still be loading.
    gpu_failure: Name = ""  # why the engine has moved to the CPU, if it has
    not_adapted: Name = ""  # why this frame did not get the scanner file's network, if there is a file
    provenance: Annotated[str, msgspec.Meta(max_length=2000)] = ""  # of the engine that ran
    strips: tuple[Box, ...] = ()  # the M-mode and spectra that its masks found


class Tally(msgspec.Struct, frozen=True):
    """What became of the frames so far. It is cumulative, so skipping a message loses no count."""

    feed: Count  # differs each time capture starts
    captured: Count  # in this feed
    dropped: Counts = {}  # by the sender, by reason
    malformed: Count = 0
    unrecorded: Count = 0  # frames that the raw recording had no room for
    recording_failure: Name = ""  # why it stopped, if it did


class IgtlEnvelope(msgspec.Struct, frozen=True):
    """All of an OpenIGTLink image but its pixels, to be sent on as it came."""

    device: Annotated[bytes, msgspec.Meta(max_length=20)]
    timestamp: Annotated[bytes, msgspec.Meta(min_length=8, max_length=8)]
    coordinates: Annotated[int, msgspec.Meta(ge=0, le=255)]
    matrix: Annotated[bytes, msgspec.Meta(min_length=48, max_length=48)]
    extended_header: bytes = b""  # empty in version 1
    metadata: bytes = b""


class Facts(msgspec.Struct, frozen=True):
    tally: Tally  # up to and including this frame
    captured_ns: Instant  # on this host's monotonic clock, like all stamps
    stamps_ns: Annotated[dict[Name, Instant], msgspec.Meta(max_length=32)] = {}  # when each stage ended
    clock_error_ns: Count = 0  # how much too old the stamps may be, after crossing hosts
    source_time_s: float | None = None  # the source's own clock: carried along, never used for age
    is_stream_time: bool = False  # that clock is a file's, a driver's or an encoder's, and not the scanner's
    warm_up: bool = msgspec.field(default=False, name="rehearsal")  # sent before the start, and never shown
    filter_status: FilterStatus | None = msgspec.field(default=None, name="treatment")
    igtl: IgtlEnvelope | None = None
    hints: Annotated[tuple[DeclaredRegion, ...], msgspec.Meta(max_length=32)] = ()
    used_bits: Annotated[int, msgspec.Meta(ge=8, le=16)] | None = None  # of 16-bit pixels, if the source declares it
    elapsed_ns: Count | None = None  # since the feed's first frame, so that all its recordings share one timeline
    pixel_aspect: Annotated[float, msgspec.Meta(ge=0.01, le=100)] = 1.0  # a pixel's width over its height
    spacing: Spacing = UNKNOWN_SPACING

    @property
    def is_left_unfiltered(self) -> bool:
        """For a frame that is on its way to the sinks: it would pass as filtered, and is not."""
        return self.filter_status is None or self.filter_status.is_left_unfiltered

    @property
    def engine(self) -> str:
        """What the pixels really went through."""
        return self.filter_status.engine if self.filter_status and self.filter_status.filtered else UNFILTERED

    @property
    def scanner_time_s(self) -> float | None:
        """The source's time, but only if it is the scanner's own."""
        return None if self.is_stream_time else self.source_time_s

    def stamped(self, stage: str, at_ns: int | None = None) -> "Facts":
        return msgspec.structs.replace(self, stamps_ns={**self.stamps_ns, stage: at_ns or time.monotonic_ns()})


@dataclass(frozen=True)
class FilteredArea:
    """Where a frame was filtered, or marked as unfiltered, and what was there before."""

    box: Box
    original: Pixels
    tissue_bits: Pixels  # one for each pixel of the box, row after row, as from numpy.packbits


@dataclass(frozen=True)
class Frame:
    pixels: Pixels
    facts: Facts
    filtered_area: FilteredArea | None = None

    @property
    def original(self) -> Pixels:
        if self.filtered_area is None:
            return self.pixels
        original = self.pixels.copy()
        original[self.filtered_area.box.slices] = self.filtered_area.original
        return original
