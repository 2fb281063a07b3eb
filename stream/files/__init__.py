"""Reads files by their content, and writes them by their name. Each library loads only when needed."""

import gzip
import re
import zlib
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path

from ...engines.errors import UnspeckleError
from ...engines.storage.atomic import exists
from .contract import Origin, Picture, Recording, UnreadableError, damaged
from .kinds import GZIP_START, MOTION_JPEG_SUFFIXES, READ_ONLY_SUFFIXES, WRITERS, suffix_of
from .other_formats import refuse_by_content, refuse_by_ending
from .patterns import is_pattern

_SIGNATURE_BYTES = 348  # NIfTI's comes at the end of its header
_NIFTI = rb".{344}n\+1\0|.{4}n\+2\0"
_DICOM = rb".{128}DICM"
# The first pattern that matches a file's first bytes gives the module, and what opens the file there.
_READERS = (
    (_DICOM, "dicom", "DicomFile"),
    (_NIFTI, "nifti", "NiftiFile"),
    (rb"\xff\xd8\xff", "motion_jpeg", "open_jpeg"),
    (rb"\s*--.*?(?i:content-type: *image/jpeg)", "motion_jpeg", "MotionJpegFile"),  # as it comes over HTTP
    (rb"\x89PNG|BM.{13}\0\0\0", "image", "ImageFile"),
    (rb"II[*+]\0|MM\0[*+]", "tiff", "TiffFile"),
    (rb"\x93NUMPY", "array", "ArrayFile"),
    (rb"NRRD000|(Comment *=[^\n]*\n)?(ObjectType|NDims) *=", "plus", "PlusFile"),
    (rb"[\x02\x08]\0[\0-\x18]\0", "dicom", "DicomFile"),  # without the preamble, as old archives store it
    (rb"", "video", "VideoFile"),
)


def open_recording(path: Path, *, echoes: bool = False) -> Recording:
    """With `echoes`, the real numbers of an array format are an envelope or RF, and never grey levels."""
    if path.is_dir() or is_pattern(path):
        from .sequence import ImageSequence

        return ImageSequence(path, echoes)
    if not (exists(path) and path.is_file()):
        raise UnspeckleError(f"{path} does not exist or is not a file; check the path")
    start = _first_bytes(path)
    if not re.match(_DICOM, start, re.DOTALL):  # whose preamble may hold anything
        refuse_by_content(path, start)
    try:
        recording = _reader_for(start)(path)
    except UnreadableError as error:
        recording = _open_by_name(path, start, error)
    if echoes:
        recording.said_echoes = True
    return recording


def _open_by_name(path: Path, start: bytes, unreadable: UnreadableError) -> Recording:
    """When its first bytes say nothing. Most often the name then just tells what kind of refusal is right."""
    if start and path.suffix.lower() in MOTION_JPEG_SUFFIXES:  # a dump may begin within a frame
        from .motion_jpeg import MotionJpegFile

        return MotionJpegFile(path)
    refuse_by_ending(path)
    if _is_named_as_scan(path, start):
        raise damaged(path, "its content is not what its name says" if start else "it is empty") from unreadable
    raise unreadable


def _first_bytes(path: Path) -> bytes:
    """Those within, for the one format that is read from inside gzip."""
    with path.open("rb") as file:
        start = file.read(_SIGNATURE_BYTES)
    if not start.startswith(GZIP_START):
        return start
    try:
        with gzip.open(path) as file:
            within = file.read(_SIGNATURE_BYTES)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise damaged(path, error) from error
    return within if re.match(_NIFTI, within, re.DOTALL) else start


def _is_named_as_scan(path: Path, start: bytes) -> bool:
    if path.suffix == ".ts":  # which is more often program text
        return not start or b"\0" in start or b"\xff" in start
    return suffix_of(path) in (*WRITERS, *READ_ONLY_SUFFIXES)


def _reader_for(start: bytes) -> Callable[[Path], Recording]:
    module, name = next((module, name) for pattern, module, name in _READERS if re.match(pattern, start, re.DOTALL))
    reader: Callable[[Path], Recording] = getattr(import_module(f".{module}", __name__), name)
    return reader


def write_recording(path: Path, suffix: str, pictures: Iterator[Picture], origin: Origin) -> None:
    """Writes a file of the kind that `suffix` stands for, whatever `path` is called."""
    if suffix not in WRITERS:
        raise UnspeckleError(f"cannot write {suffix or 'such'} files; end the name in {', '.join(WRITERS)}")
    import_module(f".{WRITERS[suffix]}", __name__).write(path, suffix, pictures, origin)
    origin.note_lost_rate(suffix)
