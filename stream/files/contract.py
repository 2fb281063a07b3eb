"""What every kind of file looks like to the rest of unspeckle."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ...engines.errors import UnspeckleError
from ...engines.masks.regions import DeclaredRegion
from ...engines.pixels.arrays import Layout, Pixels
from ...engines.pixels.depth import BitDepth
from ..spacing import UNKNOWN_SPACING, Spacing
from .kinds import UNTIMED_SUFFIXES
from .sweep import Sweep

ASSUMED_FPS = 30.0  # for files that state no timing
CONVERT = "convert it to DICOM, MP4, MKV, PNG or TIFF"
_TRANSPOSING_ORIENTATIONS = (5, 6, 7, 8)  # the values of Exif's and TIFF's tag for which the stored rows are columns

Fields = Literal["progressive", "interlaced", "unknown"]  # grabbers seldom say
TransferSyntax = Literal["rle", "jpeg-ls", "jpeg-2000", "uncompressed"]  # all are lossless
DEFAULT_SYNTAX: TransferSyntax = "rle"  # the one that the standard's ultrasound profile obliges readers to take


class NotAScanError(UnspeckleError):
    """A sound file of another kind. A batch skips it."""


class OtherFormatError(UnspeckleError):
    """A sound file that may well hold a scan, in a format that we do not read. A batch counts it as failed."""


class UnreadableError(NotAScanError):
    """A file of no format that we know. If its name promises one, it is damaged."""


@dataclass(frozen=True)
class Picture:
    pixels: Pixels
    time_s: float  # from the first frame
    alpha: Pixels | None = None  # passed through untouched
    bits: int | None = None  # that 16-bit pixels use, if the file is sure of that
    duration_s: float | None = None
    pixel_aspect: float = 1.0  # a pixel's width over its height
    fields: Fields = "progressive"
    spacing: Spacing = UNKNOWN_SPACING
    source_time_s: float | None = None  # on the scanner's own clock, if the file has that
    source_digest: bytes = b""  # of a DICOM object's own frames up to this one
    numbers: NDArray[Any] | None = None  # from which an array format made the pixels

    @classmethod
    def from_channels(cls, channels: Pixels, time_s: float) -> "Picture":
        """From grey or RGB, with or without alpha as the last channel."""
        if channels.ndim == 2 or channels.shape[2] == 3:
            return cls(np.ascontiguousarray(channels), time_s)
        pixels = channels[..., 0] if channels.shape[2] == 2 else channels[..., :3]
        return cls(np.ascontiguousarray(pixels), time_s, alpha=channels[..., -1])

    def channels(self) -> Pixels:
        """Grey, RGB or RGBA."""
        if self.alpha is None:
            return self.pixels
        return np.dstack([as_rgb(self.pixels), self.alpha])

    def eight_bit(self, depth: BitDepth) -> Pixels:
        return depth.eight_bit(self.pixels, self.bits)


class Recording(ABC):
    path: Path
    suffix: str  # the usual one for what the file really holds
    fps: float | None = None  # the typical rate, if the file states its timing
    frame_count: int | None = None
    hints: tuple[DeclaredRegion, ...] = ()
    is_volume = False  # its frames are slices in space, with no order in time
    provenance = ""  # the text in the place where our own outputs say how they were made
    sweep: Sweep | None = None  # the poses of a tracked probe
    said_echoes = False  # by the user or the header. It matters to the array formats only.

    @abstractmethod
    def pictures(self) -> Iterator[Picture]:
        """Decodes one frame at a time, from the start."""

    def count_frames(self) -> int:
        """Also where the file does not state it."""
        return self.frame_count or 1

    @property
    def holds_echoes(self) -> bool:
        """Its pictures are then a B-mode of our own making."""
        return False

    def notes(self) -> list[str]:
        """What the user should know of how it was read. Some of that is known only after the last picture."""
        return []


def damaged(path: Path, cause: object) -> UnspeckleError:
    return UnspeckleError(f"{path} is damaged or cut short ({' '.join(str(cause).split())}); export or copy it again")


def as_rgb(pixels: Pixels) -> Pixels:
    return np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels


def grey_if_colourless(pixels: Pixels) -> Pixels:
    """Grey is a third of the work, and despeckles to the same values."""
    if pixels.ndim == 3 and all(np.array_equal(pixels[..., 0], pixels[..., other]) for other in (1, 2)):
        pixels = pixels[..., 0]
    return np.ascontiguousarray(pixels)


def aspect_of(width: float, height: float) -> float:
    """A pixel's, from the sizes that a file states. Square if they are senseless, or differ only by rounding."""
    if not (width > 0 and height > 0):
        return 1.0
    aspect = float(width / height)
    is_sensible = 0.01 <= aspect <= 100
    is_square = abs(aspect - 1) <= 0.001
    return aspect if is_sensible and not is_square else 1.0


def upright(pixels: Pixels, orientation: int) -> Pixels:
    """From this Exif or TIFF orientation."""
    if orientation in _TRANSPOSING_ORIENTATIONS:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    return pixels


def aspect_from_density(across: float, down: float, orientation: int) -> float:
    """An upright pixel's, from the pixels per inch of a picture that is stored in this Exif or TIFF orientation."""
    if orientation in _TRANSPOSING_ORIENTATIONS:
        return aspect_of(across, down)
    return aspect_of(down, across)


def eight_bit_palette(table: Pixels) -> Pixels:
    """Some programs put 8-bit colours in a palette's 16-bit entries."""
    return np.asarray(table >> 8 if table.max() > 255 else table, np.uint8)


def rate_of(times_s: Sequence[float]) -> float | None:
    """The mean frame rate, if these are usable as frame times."""
    steps_s = np.diff(times_s)
    is_usable = steps_s.any() and ((steps_s >= 0) & np.isfinite(steps_s)).all()  # coarse clocks repeat a time
    return float(1 / steps_s.mean()) if is_usable else None


def of_one_layout(pictures: Iterable[Picture], path: Path) -> Iterator[Picture]:
    """For formats that hold one block of pixels."""
    first = None
    for picture in pictures:
        first = first or Layout.of(picture.pixels)
        if Layout.of(picture.pixels) != first:
            raise UnspeckleError(f"the frames of {path} change in size or colour; write frames/%04d.png instead")
        yield picture


@dataclass(frozen=True)
class Origin:
    """What a writer knows of where its pictures come from."""

    recording: Recording
    description: str = "unspeckle"  # of the processing, in one line
    is_comparison: bool = False
    transfer_syntax: TransferSyntax = DEFAULT_SYNTAX  # for DICOM
    frames: range | None = None  # of the recording, if not all are written
    notes: list[str] = field(default_factory=list)  # where a writer tells the user what its format could not keep

    @property
    def frame_count(self) -> int | None:
        return len(self.frames) if self.frames else self.recording.frame_count

    def note_lost_rate(self, suffix: str) -> None:
        if suffix in UNTIMED_SUFFIXES and self.recording.fps and self.frame_count != 1:
            self.notes.append(f"{suffix} does not keep its rate of {self.recording.fps:.4g} frames a second")
