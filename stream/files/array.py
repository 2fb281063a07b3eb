"""NumPy's .npy files: (H, W) or (H, W, 3) stills, and (N, H, W) or (N, H, W, 3) cines, of pixels or of echoes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import Pixels, check_size
from ...engines.pixels.echoes import compressed, envelope_of
from .contract import ASSUMED_FPS, NotAScanError, Origin, Picture, Recording, damaged, of_one_layout


class ArrayFile(Recording):
    suffix = ".npy"

    def __init__(self, path: Path) -> None:
        self.path = path
        array = self._mapped()
        self.is_still = array.ndim == 2 or (array.ndim == 3 and array.shape[2] == 3)
        shape = array.shape if self.is_still else array.shape[1:]
        self._is_raw = array.dtype.kind in "ifc"  # signed, float or complex numbers are echoes
        is_pixels = array.dtype.kind == "u" and array.itemsize <= 2
        is_grey = len(shape) == 2
        is_rgb = len(shape) == 3 and shape[2] == 3
        is_known = (self._is_raw and is_grey) or (is_pixels and (is_grey or is_rgb))
        if not is_known or not array.size:
            remedy = "save frames as uint8 or uint16, or echoes as floats, in (N, H, W)"
            raise NotAScanError(f"{path} holds {array.dtype} of shape {array.shape}", remedy)
        check_size(shape[1], shape[0], path)
        self.frame_count = 1 if self.is_still else len(array)

    def _mapped(self) -> Pixels:
        try:
            array: Pixels = np.load(self.path, mmap_mode="r", allow_pickle=False)
        except (ValueError, EOFError, OverflowError) as error:
            raise damaged(self.path, error) from error
        return array

    def _frames(self) -> Iterator[Pixels]:
        for index in range(self.frame_count or 1):
            array = self._mapped()  # anew for each frame, or every page read would stay in our memory
            yield np.array(array if self.is_still else array[index], array.dtype.newbyteorder("="), order="C")

    def _b_mode(self) -> Iterator[Pixels]:
        """With one peak for the whole cine, which would otherwise flicker."""
        try:
            is_rf = any(frame.real.min() < 0 for frame in self._frames())
            peak = max(envelope_of(frame, is_rf=is_rf).max() for frame in self._frames())
        except UnspeckleError as error:
            raise UnspeckleError(f"{self.path}: {error}") from error
        return (compressed(envelope_of(frame, is_rf=is_rf), peak) for frame in self._frames())

    def pictures(self) -> Iterator[Picture]:
        for index, frame in enumerate(self._b_mode() if self._is_raw else self._frames()):
            yield Picture(frame, index / ASSUMED_FPS)


def write(path: Path, suffix: str, pictures: Iterator[Picture], origin: Origin) -> None:
    source = origin.recording
    is_still = source.is_still if isinstance(source, ArrayFile) else source.frame_count == 1
    with path.open("wb") as file:
        for count, picture in enumerate(of_one_layout(pictures, source.path), 1):
            # NumPy pads its header so that the first axis can grow in place.
            pixels = picture.pixels
            end = file.tell()
            shape = pixels.shape if is_still else (count, *pixels.shape)
            file.seek(0)
            np.lib.format.write_array_header_1_0(
                file, {"descr": pixels.dtype.str, "fortran_order": False, "shape": shape}
            )
            file.seek(max(end, file.tell()))
            file.write(pixels.tobytes())
