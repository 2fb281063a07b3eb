"""Reads NIfTI files. nibabel parses the header, and the frames are streamed from behind it.

As in ITK, and so in CAMUS, the first axis runs across the picture and the second one down it.
"""

import gzip
import logging
import math
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import check_size
from .contract import damaged
from .kinds import GZIP_START
from .meanings import Numbers
from .numeric import RAS_TO_LPS, NumericRecording, Placement, has_wrong_axis_order

# It tells of each quirk in a header that it mends. What matters is raised as an error too.
warnings.filterwarnings("ignore", module="nibabel")
logging.getLogger("nibabel.global").setLevel(logging.CRITICAL)

RGB = np.dtype([("R", "u1"), ("G", "u1"), ("B", "u1")])
COMMENT_CODE = 6  # of an extension that holds plain text
_MILLIMETRES_IN = {"meter": 1000.0, "micron": 0.001}
_SECONDS_IN = {"sec": 1.0, "unknown": 1.0, "msec": 1e-3, "usec": 1e-6}


class NiftiFile(NumericRecording):
    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self.suffix = ".nii.gz" if file.read(len(GZIP_START)) == GZIP_START else ".nii"
        with self._opened() as file:
            is_first_version = nibabel.Nifti1Header.may_contain_header(file.read(nibabel.Nifti2Header.sizeof_hdr))
            file.seek(0)
            self.header: Any = (nibabel.Nifti1Header if is_first_version else nibabel.Nifti2Header).from_fileobj(file)
            self.stored_type: np.dtype[Any] = self.header.get_data_dtype()
            slope, intercept = self.header.get_slope_inter()
            sizes = [*self.header.get_data_shape(), 1, 1, 1]
            # Slicer and others store a picture that stands upright in space as a volume of one slice.
            self.axes = sorted(range(3), key=lambda axis: sizes[axis] == 1)
            self.placement = self._stated_placement()
            self.fps = self._stated_fps() if sizes[3] > 1 else None
        comments = (each for each in self.header.extensions if each.get_code() == COMMENT_CODE)
        self.provenance = "; ".join(each.content.decode(errors="replace") for each in comments)
        self._width, self._height, slices = (sizes[axis] for axis in self.axes)
        self._check_shape(slices, sizes)
        self.frame_count = slices * sizes[3]
        self.has_time_axis = sizes[3] > 1
        # CAMUS keeps time in the third axis, and leaves that axis' spacing at 1 while it states the others'.
        across, down, between = self.placement.steps
        is_third_axis_time = between == 1 and (across, down) != (1, 1)
        self.is_volume = slices > 1 and not is_third_axis_time

        is_scaled = slope is not None and (slope, intercept) != (1, 0) and self.stored_type != RGB
        self.scaling: tuple[float, float] | None = (slope, intercept) if is_scaled else None
        self.dtype = np.dtype(np.uint8) if self.stored_type == RGB else self.stored_type.newbyteorder("=")
        if self.scaling:
            self.dtype = np.result_type(self.dtype, np.float64)

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with gzip.open(self.path) if self.suffix == ".nii.gz" else self.path.open("rb") as file:
            try:
                yield file
            except (HeaderDataError, WrapStructError, KeyError, ValueError, OverflowError) as error:
                raise damaged(self.path, f"its header cannot be read: {error}") from error
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise damaged(self.path, error) from error

    def _check_shape(self, slices: int, sizes: list[int]) -> None:
        path = self.path
        if min(sizes) < 1:
            raise damaged(path, "its header gives an axis no length")
        if math.prod(sizes[4:]) > 1 or (self.stored_type.kind not in "iufc" and self.stored_type != RGB):
            raise UnspeckleError(f"{path} has several values for each voxel", "save its B-mode alone, or as RGB24")
        if slices > 1 and sizes[3] > 1:
            raise UnspeckleError(f"{path} is a sequence of volumes, which unspeckle does not read; save each by itself")
        if has_wrong_axis_order(self._width, self._height, slices):
            raise UnspeckleError(
                f"{path} is {self._width}×{self._height}×{slices}, so its first axis seems to count the frames",
                "save it as (across, down, frame), which is array.T for NumPy's (frame, down, across)",
            )
        check_size(self._width, self._height, path)

    def _stated_placement(self) -> Placement:
        millimetres = _MILLIMETRES_IN.get(self.header.get_xyzt_units()[0], 1.0)
        steps = np.abs(self.header["pixdim"][1:4]).astype(float)[self.axes]
        steps[~np.isfinite(steps) | (steps == 0)] = 1
        stated = [float(f"{step * millimetres:.7g}") for step in steps]  # as far as the header's floats are exact
        if not (self.header["sform_code"] or self.header["qform_code"]):
            return Placement(stated)
        in_lps = RAS_TO_LPS @ np.nan_to_num(self.header.get_best_affine()[:3], posinf=0, neginf=0) * millimetres
        lengths = np.linalg.norm(in_lps[:, self.axes], axis=0)
        if not lengths.all():
            return Placement(stated)
        return Placement(stated, in_lps[:, self.axes] / lengths, in_lps[:, 3])

    def _stated_fps(self) -> float | None:
        """Programs write 1 where they know of no time."""
        step = float(self.header["pixdim"][4])
        unit = self.header.get_xyzt_units()[1]
        is_stated = 0 < step < math.inf and (step < 1 or unit in ("msec", "usec") or (unit == "sec" and step != 1))
        return 1 / (step * _SECONDS_IN[unit]) if is_stated and unit in _SECONDS_IN else None

    def notes(self) -> list[str]:
        notes = super().notes()
        if (self.frame_count or 1) > 1 and not self.has_time_axis:
            notes.append(
                f"its third axis is taken as {'slices, each filtered by itself' if self.is_volume else 'time'}"
            )
        return notes

    def stored_frames(self) -> Iterator[Numbers]:
        count = self.frame_count or 1
        size = self._width * self._height * self.stored_type.itemsize
        with self._opened() as file:
            file.seek(max(self.header.get_data_offset(), self.header.single_vox_offset))
            for index in range(count):
                if len(data := file.read(size)) < size:
                    raise damaged(self.path, f"it has {index} of {count} frames")
                yield self._frame(data)
            # This also reaches the checksum.
            if len(file.read(size)) == size:
                raise damaged(self.path, "it has more frames than its header states")

    def _frame(self, data: bytes) -> Numbers:
        if self.stored_type == RGB:
            return np.frombuffer(data, np.uint8).reshape(self._height, self._width, 3).copy()
        numbers = np.frombuffer(data, self.stored_type).reshape(self._height, self._width).astype(self.dtype)
        if self.scaling:
            slope, intercept = self.scaling
            return np.asarray(numbers * slope + intercept)
        return numbers
