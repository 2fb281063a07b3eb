"""NumPy's .npy files: (H, W) or (H, W, 3) stills, and (N, H, W) or (N, H, W, 3) cines, of grey levels or of echoes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import check_size
from .contract import NotAScanError, Origin, Picture, damaged
from .meanings import Numbers
from .numeric import NumericRecording, frames_to_store, has_wrong_axis_order

_FEWEST_BEAMS = 8


class ArrayFile(NumericRecording):
    suffix = ".npy"

    def __init__(self, path: Path) -> None:
        self.path = path
        array = self._mapped()
        what = f"{path} holds {array.dtype} of shape {array.shape}"
        remedy = "save numbers in the shape (H, W) or (N, H, W), with a last axis of 3 for colour"
        if array.dtype.kind not in "iufc" or array.ndim < 2 or not array.size:
            raise NotAScanError(what, remedy)
        # Training code often gives grey frames a last axis of 1.
        self.channel_axis = array.shape[-1:] if array.ndim > 2 and array.shape[-1] in (1, 3) else ()
        sizes = array.shape[: array.ndim - len(self.channel_axis)]
        if len(sizes) > 3 or (array.dtype.kind == "c" and self.channel_axis == (3,)):
            raise UnspeckleError(what, remedy)
        self._check_is_alone(array)
        check_size(sizes[-1], sizes[-2], path)
        self.is_still = len(sizes) == 2
        self.frame_count = 1 if self.is_still else len(array)
        self.dtype = array.dtype.newbyteorder("=")

    def _mapped(self) -> np.memmap[Any, Any]:
        try:
            array: np.memmap[Any, Any] = np.load(self.path, mmap_mode="r", allow_pickle=False)
        except (ValueError, EOFError, OverflowError) as error:
            if "Python objects" in str(error):  # NumPy has no error of its own for that
                remedy = "save the frames as one array of numbers"
                raise UnspeckleError(
                    f"{self.path} holds pickled objects, which are not safe to load", remedy
                ) from error
            raise damaged(self.path, error) from error
        return array

    def _check_is_alone(self, array: np.memmap[Any, Any]) -> None:
        """Calling `numpy.save` for each frame, on one open file, puts them end to end. NumPy then loads the first."""
        with self.path.open("rb") as file:
            file.seek(array.offset + array.nbytes)
            if file.read(len(np.lib.format.MAGIC_PREFIX)) == np.lib.format.MAGIC_PREFIX:
                raise UnspeckleError(
                    f"{self.path} holds several arrays, end to end", "save them as one, with numpy.stack"
                )

    def _check_axis_order(self) -> None:
        """MATLAB puts the frames last. Echoes may truly be narrow, if the user says that they are echoes."""
        if self.is_still:
            return
        count, height, width = self._mapped().shape[:3]
        if has_wrong_axis_order(width, height, count) and not (self.said_echoes and width >= _FEWEST_BEAMS):
            raise UnspeckleError(
                f"{self.path} is {count}×{height}×{width}, so its last axis seems to count frames or channels",
                "save it as (frame, down, across), without alpha and with IQ as complex numbers, "
                "or add --echoes if that axis counts beams",
            )

    def stored_frames(self) -> Iterator[Numbers]:
        self._check_axis_order()
        for index in range(self.frame_count or 1):
            array = self._mapped()  # anew for each frame, or every page read would stay in our memory
            frame = array if self.is_still else array[index]
            yield np.array(frame[..., 0] if self.channel_axis == (1,) else frame, self.dtype, order="C")


def write(path: Path, suffix: str, pictures: Iterator[Picture], origin: Origin) -> None:
    source = origin.recording
    is_still = source.is_still if isinstance(source, ArrayFile) else source.frame_count == 1
    with path.open("wb") as file:
        for count, (_, numbers) in enumerate(frames_to_store(pictures, origin), 1):
            if isinstance(source, ArrayFile) and source.channel_axis == (1,):
                numbers = numbers[..., None]
            # NumPy pads its header so that the first axis can grow in place.
            end = file.tell()
            shape = numbers.shape if is_still else (count, *numbers.shape)
            file.seek(0)
            np.lib.format.write_array_header_1_0(
                file, {"descr": numbers.dtype.str, "fortran_order": False, "shape": shape}
            )
            file.seek(max(end, file.tell()))
            file.write(numbers.tobytes())
