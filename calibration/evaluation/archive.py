"""Which frames of a user's files are evaluated, and how they are read."""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from ...engines.pixels.arrays import Pixels
from ...engines.pixels.depth import BitDepth
from ...stream.files import open_recording
from ..data.scans import FoundScan, grey

EXCERPT_FRAMES = 12

Item = TypeVar("Item")


class Place(NamedTuple):
    """What a row of figures is about."""

    path: Path
    frame: int  # counted from 0
    outline: int | None = None  # counted from 1, from the top of the frame


@dataclass(frozen=True)
class Excerpt:
    """Frames that follow each other in one file, without its repeats. A still has one."""

    path: Path
    numbers: Sequence[int]
    in_colour: Sequence[Pixels]

    @cached_property
    def frames(self) -> Pixels:
        return np.stack([grey(frame) for frame in self.in_colour])


def spread(items: Sequence[Item], most: int) -> list[Item]:
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def take(found: Sequence[FoundScan], most: int) -> list[Place]:
    """Every file gives one image before any gives a second. A cine's are spread over its length."""
    files = spread([list(scans) for _, scans in groupby(found, lambda scan: scan.path)], most)
    turns = sorted((turn, index) for index, scans in enumerate(files) for turn in range(len(scans)))
    counts = np.bincount([index for _, index in turns[:most]])
    places = []
    for scans, count in zip(files, counts, strict=True):
        middles = ((2 * part + 1) * len(scans) // (2 * count) for part in range(count))
        places += [Place(scans[at].path, scans[at].frame) for at in middles]
    return places


def _frames_of(path: Path) -> Iterator[tuple[int, Pixels]]:
    depth = BitDepth()
    return enumerate(picture.eight_bit(depth) for picture in open_recording(path).pictures())


def read_frames(path: Path, numbers: Collection[int]) -> list[Pixels]:
    """In the file's order. There are fewer if it ends early."""
    frames = []
    for number, frame in _frames_of(path):
        if number in numbers:
            frames.append(frame)
        if len(frames) == len(numbers):
            break
    return frames


def read_places(places: Sequence[Place]) -> list[Pixels]:
    """They must be in order, as `take` gives them."""
    by_file = groupby(places, lambda place: place.path)
    return [frame for path, group in by_file for frame in read_frames(path, [place.frame for place in group])]


def read_excerpt(place: Place, fewest: int = 1) -> Excerpt:
    """It ends with that frame, or runs on while it has fewer than `fewest`. A volume's slices have no past."""
    is_volume = open_recording(place.path).is_volume
    recent: deque[tuple[int, Pixels]] = deque(maxlen=1 if is_volume else EXCERPT_FRAMES)
    for number, frame in _frames_of(place.path):
        if recent and frame.shape[:2] != recent[-1][1].shape[:2]:
            recent.clear()
        elif recent and np.array_equal(frame, recent[-1][1]):
            recent.pop()
        recent.append((number, frame))
        if number >= place.frame and len(recent) >= fewest:
            break
    return Excerpt(place.path, [number for number, _ in recent], [frame for _, frame in recent])
