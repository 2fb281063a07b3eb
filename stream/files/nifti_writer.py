"""Writes NIfTI files: with the source's header if that is NIfTI too, and otherwise with its geometry and frame rate."""

import gzip
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from ...engines.errors import UnspeckleError
from .contract import Origin, Picture
from .meanings import Numbers, as_type
from .nifti import COMMENT_CODE, RGB, NiftiFile
from .numeric import RAS_TO_LPS, frames_to_store, placement_to_store

_LONGEST_AXIS = 32767  # in NIfTI-1, which more programs read than NIfTI-2
_EVEN_WITHIN = 0.5  # of a frame's time


def write(path: Path, suffix: str, pictures: Iterator[Picture], origin: Origin) -> None:
    frames = frames_to_store(pictures, origin)
    first, sample = next(frames)
    source = origin.recording
    header = source.header.copy() if isinstance(source, NiftiFile) else nibabel.Nifti2Header()
    scaling = source.scaling if isinstance(source, NiftiFile) and not source.holds_echoes else None
    if not scaling:
        header.set_data_dtype(_voxel_type(sample, origin))
        header.set_slope_inter(1, 0)
    times_s = []

    # The header comes first and needs the number of frames, so the voxels wait in another file.
    with tempfile.TemporaryFile(dir=path.parent) as voxels, path.open("wb") as file:
        for picture, numbers in chain([(first, sample)], frames):
            times_s.append(picture.time_s)
            if scaling:
                slope, intercept = scaling
                numbers = (numbers - intercept) / slope
            voxels.write((numbers if numbers.ndim == 3 else as_type(numbers, header.get_data_dtype())).tobytes())
        sizes = (sample.shape[1], sample.shape[0], len(times_s))
        if isinstance(source, NiftiFile):
            _adapt(header, source, sizes, origin)
        else:
            header = _completed(header, first, sizes, times_s, origin)
        description = origin.description
        if isinstance(source, NiftiFile):  # whose own comments are kept
            description = description.removeprefix(f"{source.provenance}; ")
        header.extensions.append(nibabel.nifti1.Nifti1Extension(COMMENT_CODE, description.encode(errors="replace")))
        header.set_data_offset(0)  # which has nibabel put the voxels right after the extensions
        with gzip.GzipFile("", "wb", 1, file, mtime=0) if suffix == ".nii.gz" else nullcontext(file) as stream:
            header.write_to(stream)
            voxels.seek(0)
            shutil.copyfileobj(voxels, stream)


def _voxel_type(frame: Numbers, origin: Origin) -> np.dtype[Any]:
    if frame.ndim == 2:
        return np.dtype(np.float32) if frame.dtype == np.float16 else frame.dtype
    if frame.dtype != np.uint8:
        raise UnspeckleError(
            f"NIfTI has 8-bit colour only, and {origin.recording.path} has more", "write .nrrd instead"
        )
    return RGB


def _adapt(header: Any, source: NiftiFile, sizes: tuple[int, int, int], origin: Origin) -> None:
    """Changes only what an excerpt, a comparison or echoes make untrue."""
    width, height, count = sizes
    across, down, third = source.axes
    # Not with `set_data_shape`, which resets the spacing of the axes beyond the last.
    header["dim"][1 + across] = width
    header["dim"][1 + down] = height
    header["dim"][4 if source.has_time_axis else 1 + third] = count
    if source.holds_echoes:
        header["cal_min"] = header["cal_max"] = 0
    skipped = origin.frames.start if origin.frames else 0
    if source.has_time_axis:
        header["toffset"] += skipped * header["pixdim"][4]
    elif source.is_volume and skipped:
        for get, put in ((header.get_qform, header.set_qform), (header.get_sform, header.set_sform)):
            affine, code = get(coded=True)
            if code:
                affine[:3, 3] += skipped * affine[:3, third]
                put(affine, code)


def _completed(header: Any, first: Picture, sizes: tuple[int, int, int], times_s: list[float], origin: Origin) -> Any:
    """A timed cine gets the standard's fourth axis. Without timing, the frames are the third axis, as in CAMUS."""
    source = origin.recording
    width, height, count = sizes
    is_timed = count > 1 and bool(source.fps) and not source.is_volume
    if max(sizes) <= _LONGEST_AXIS:
        voxel_type = header.get_data_dtype()
        header = nibabel.Nifti1Header()
        header.set_data_dtype(voxel_type)
    if is_timed:
        header.set_data_shape((width, height, 1, count))
    else:
        header.set_data_shape(sizes if count > 1 else (width, height))
    placement = placement_to_store(first, origin)
    affine = np.eye(4)
    affine[:3, :3] = RAS_TO_LPS @ placement.directions * placement.steps
    affine[:3, 3] = RAS_TO_LPS @ placement.origin
    header.set_qform(affine, "scanner")
    header.set_sform(affine, "scanner")
    header.set_xyzt_units("mm", "sec" if is_timed else None)
    if is_timed:
        step_s = (times_s[-1] - times_s[0]) / (count - 1)
        header["pixdim"][4] = step_s
        if np.abs(times_s - np.linspace(times_s[0], times_s[-1], count)).max() > _EVEN_WITHIN * step_s:
            origin.notes.append("its frames are unevenly timed, and NIfTI keeps only their mean rate")
    return header
