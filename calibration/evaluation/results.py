"""Results that another program has made, read on the grey scale of their scans."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np

from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import Pixels
from ...engines.pixels.depth import BitDepth, eight_bit
from ...stream.files import open_recording
from ...stream.files.contract import Recording
from ...stream.files.meanings import USUAL_WHITES, FineLevels, Numbers
from ...stream.files.numeric import NumericRecording
from ...stream.files.sequence import ImageSequence
from ...stream.files.tiff import TiffFile
from ..data.scans import grey
from .archive import Excerpt
from .companions import Companions


def _stored_frames(recording: Recording) -> Iterator[Numbers]:
    """Unscaled. Taken by itself, a result would get another white than its scan, and seem darker or brighter."""
    if isinstance(recording, ImageSequence):
        for file in recording.files.values():
            yield from _stored_frames(open_recording(file))
    elif (isinstance(recording, TiffFile) and not recording.holds_pixels) or (
        isinstance(recording, NumericRecording) and not recording.holds_echoes
    ):
        yield from recording.stored_frames()
    else:
        yield from (picture.pixels for picture in recording.pictures())


def _possible_whites(scan: Recording) -> list[float]:
    """Of a scan's results. Where the scan overshoots a usual white, results in its units have the scan's own."""
    if not (isinstance(scan, NumericRecording) and isinstance(scan.meaning, FineLevels)):
        return list(USUAL_WHITES)
    own = scan.meaning.white
    overshot = max(white for white in USUAL_WHITES if white <= own)
    return [own if white == overshot else white for white in USUAL_WHITES]


def _as_its_scan(result: Numbers, scan: Pixels, bits: int, whites: Sequence[float]) -> Pixels:
    """In the type and depth of the scan. The whites lie far apart, so the two mean greys tell which one is meant."""
    highest = (1 << bits) - 1
    mean, scan_share = result.mean(dtype=np.float64), scan.mean() / highest
    white = 255 if result.dtype == np.uint8 else min(whites, key=lambda white: abs(mean / white - scan_share))
    return np.asarray(np.rint((result / white).clip(0, 1).astype(np.float32) * highest), scan.dtype)


def _extent(path: Path) -> str:
    recording = open_recording(path)
    height, width = next(_stored_frames(recording)).shape[:2]
    return f"{recording.count_frames()} frame(s) of {width}×{height}"


@dataclass(frozen=True)
class ResultsFolder:
    """Nothing can be put into the scans that it was made from, so it gives no figures for inserted targets."""

    name: str
    files: Companions
    role: Literal["folder"] = "folder"
    strength: None = None

    def _file_for(self, scan: Path) -> Path:
        """All methods are measured on the same scans, so none may be missing."""
        found = self.files.of(scan) or self.files.folder_of(scan)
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
        """The frames with these numbers, in 8-bit grey."""
        path, recording = self._file_for(scan), open_recording(scan)
        whites, depth = _possible_whites(recording), BitDepth()
        pairs = zip(recording.pictures(), _stored_frames(open_recording(path)), strict=False)
        results = []
        for number, (picture, stored) in enumerate(islice(pairs, max(numbers) + 1)):
            bits = depth.follow(picture.pixels, picture.bits)
            if number not in numbers:
                continue
            if not np.isfinite(stored).all():
                raise UnspeckleError(f"{path} holds NaN or infinity; fill those in, and save it again")
            if stored.shape[2:] not in ((), (3,)):
                raise UnspeckleError(f"{path} has {stored.shape[2]} channels; save it as grey or RGB")
            results.append(grey(eight_bit(_as_its_scan(stored, picture.pixels, bits, whites), bits)))
        if [each.shape for each in results] != [size] * len(numbers):
            raise UnspeckleError(f"{path} does not have its scan's frames of {size[1]}×{size[0]}; save it at that size")
        return np.stack(results)

    def last_results(self, excerpt: Excerpt, count: int) -> Pixels:
        return self.read(excerpt.path, excerpt.numbers[-count:], excerpt.frames.shape[1:])
