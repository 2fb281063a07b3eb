"""What the array formats share: .npy, .mha, .nrrd and NIfTI. They can store any type of number, and not just pixels."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...engines.errors import UnspeckleError
from ..spacing import Spacing, stated_size
from .contract import ASSUMED_FPS, Origin, Picture, Recording, aspect_of, of_one_layout
from .meanings import Echoes, Meaning, Numbers, UnclearError, meaning_of

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0])  # and back. ITK's space is LPS, and that of Slicer and NIfTI is RAS.
_NARROWEST_SCAN = 64  # pixels


@dataclass(frozen=True)
class Placement:
    """Where the pixels lie, in millimetres in LPS. The axes are a stored frame's columns, its rows, and the frames."""

    steps: Sequence[float] = (1.0, 1.0, 1.0)
    directions: Numbers = field(default_factory=lambda: np.eye(3))  # a column of unit length for each axis
    origin: Numbers = field(default_factory=lambda: np.zeros(3))

    def from_frame(self, first: int) -> "Placement":
        return replace(self, origin=self.origin + first * self.steps[2] * self.directions[:, 2])


class NumericRecording(Recording):
    dtype: np.dtype[Any]  # of the frames that `stored_frames` gives
    placement = Placement()
    times_s: Sequence[float] = ()  # on the scanner's clock, if the file has that

    @abstractmethod
    def stored_frames(self) -> Iterator[Numbers]:
        """From the start, in this machine's byte order."""

    @cached_property
    def meaning(self) -> Meaning:
        """Finding it takes a pass through the file, unless that holds plain 8 or 16 bit pixels."""
        try:
            return meaning_of(self.stored_frames, self.dtype, self.said_echoes)
        except UnclearError as error:
            raise UnspeckleError(f"{self.path}: {error}") from error

    @property
    def holds_echoes(self) -> bool:
        return isinstance(self.meaning, Echoes)

    def notes(self) -> list[str]:
        return [self.meaning.note] if self.meaning.note else []

    def pictures(self) -> Iterator[Picture]:
        across, down, _ = self.placement.steps
        if isinstance(self.meaning, Echoes) and self.meaning.beams_are_rows:
            across, down = down, across
        for index, numbers in enumerate(self.stored_frames()):
            pixels, bits = self.meaning.pixels(numbers)
            source_time_s = self.times_s[index] if self.times_s else None
            yield Picture(
                pixels,
                index / (self.fps or ASSUMED_FPS) if source_time_s is None else source_time_s - self.times_s[0],
                bits=bits,
                pixel_aspect=aspect_of(across, down),
                spacing=Spacing(stated_size(across, down)),
                source_time_s=source_time_s,
                numbers=numbers,
            )


def has_wrong_axis_order(width: int, height: int, frames: int) -> bool:
    """Many frames that are all very narrow are no scan. The short axis counts the frames, or channels."""
    return width < _NARROWEST_SCAN and 2 * width <= min(height, frames)


def frames_to_store(pictures: Iterable[Picture], origin: Origin) -> Iterator[tuple[Picture, Numbers]]:
    """Each picture with its array. Grey levels from an array format go back to their own type and scale."""
    source = origin.recording
    for picture in of_one_layout(pictures, source.path):
        if isinstance(source, NumericRecording):
            yield picture, source.meaning.numbers(picture.pixels, None if origin.is_comparison else picture.numbers)
        else:
            yield picture, picture.pixels


def placement_to_store(first: Picture, origin: Origin) -> Placement:
    source = origin.recording
    if isinstance(source, NumericRecording):
        return source.placement.from_frame(origin.frames.start if origin.frames and source.is_volume else 0)
    return Placement((*(first.spacing.pixel_mm or (first.pixel_aspect, 1)), 1))
