"""What every kind of file looks like to the rest of unspeckle."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from ...engines.arrays import Pixels
from ...engines.errors import UnspeckleError

ASSUMED_FPS = 30.0  # for files that state no timing


class NotAScanError(UnspeckleError):
    """A sound file of another kind. A batch skips it."""


@dataclass(frozen=True)
class Picture:
    pixels: Pixels
    time_s: float  # from the first frame
    alpha: Pixels | None = None  # passed through untouched


class Recording(Protocol):
    path: Path
    fps: float | None  # the typical rate, if the file states its timing
    frame_count: int | None

    def pictures(self) -> Iterator[Picture]:
        """Decodes one frame at a time, from the start."""


def damaged(path: Path, cause: object) -> UnspeckleError:
    return UnspeckleError(f"{path} is damaged or cut short ({' '.join(str(cause).split())}); export or copy it again")


def grey_if_colourless(pixels: Pixels) -> Pixels:
    """Grey is a third of the work, and despeckles to the same values."""
    if pixels.ndim == 3 and all(np.array_equal(pixels[..., 0], pixels[..., other]) for other in (1, 2)):
        pixels = pixels[..., 0]
    return np.ascontiguousarray(pixels)


def eight_bit(pixels: Pixels) -> Pixels:
    return pixels if pixels.dtype == np.uint8 else (pixels >> 8).astype(np.uint8)
