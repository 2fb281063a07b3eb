"""What is compared: engines and peers, which can be run on anything, and results that were made elsewhere."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from ...engines.despeckler import Despeckler
from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import Pixels
from ...stream.files import open_recording
from ..data.scans import grey
from .archive import Excerpt, read_frames
from .companions import Companions
from .peers import Method

Role = Literal["input", "engine", "peer", "folder"]


@dataclass(frozen=True)
class Filter:
    name: str
    role: Role
    method: Method

    @property
    def strength(self) -> float | None:
        return self.method.strength if isinstance(self.method, Despeckler) else None

    def through(self, frames: Pixels, count: int) -> Iterator[Pixels]:
        """The results for at least the last `count` frames of a cine. Only an engine has use for those before."""
        if isinstance(self.method, Despeckler):
            return self.method.video(frames)
        return map(self.method, frames[-count:])

    def last_results(self, excerpt: Excerpt, count: int) -> Pixels:
        return np.stack(list(self.through(excerpt.frames, count))[-count:])


def _extent(path: Path) -> str:
    recording = open_recording(path)
    height, width = next(recording.pictures()).pixels.shape[:2]
    return f"{recording.count_frames()} frame(s) of {width}×{height}"


@dataclass(frozen=True)
class ResultsFolder:
    """Nothing can be put into the scans that it was made from, so it gives no figures for inserted targets."""

    name: str
    files: Companions
    role: Role = "folder"
    strength: None = None

    def _file_for(self, scan: Path) -> Path:
        """All methods are measured on the same scans, so none may be missing."""
        found = self.files.of(scan)
        found = [path for path in found if path.name == scan.name] or found
        if len(found) != 1:
            count = "several results" if found else "no result"
            raise UnspeckleError(f"{self.files.source} has {count} for {scan}; give one for each scan, named like it")
        return found[0]

    def check(self, scan: Path) -> None:
        """With other frames than the scan's, a result would seem to lag or to move borders."""
        path = self._file_for(scan)
        wanted, found = _extent(scan), _extent(path)
        if found != wanted:
            raise UnspeckleError(f"{path} has {found} and {scan} has {wanted}; save every result, at that size")

    def read(self, scan: Path, numbers: Sequence[int], size: tuple[int, ...]) -> Pixels:
        path = self._file_for(scan)
        results = [grey(frame) for frame in read_frames(path, numbers)]
        if [each.shape for each in results] != [size] * len(numbers):
            raise UnspeckleError(f"{path} does not have its scan's frames of {size[1]}×{size[0]}; save it at that size")
        return np.stack(results)

    def last_results(self, excerpt: Excerpt, count: int) -> Pixels:
        return self.read(excerpt.path, excerpt.numbers[-count:], excerpt.frames.shape[1:])


Contender = Filter | ResultsFolder
INPUT = Filter("input", "input", np.copy)
