"""Reads files by their content, and writes them by their name. Each library loads only when needed."""

import re
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path

from ...engines.errors import UnspeckleError
from ...engines.storage.atomic import exists
from .contract import CONVERT, NotAScanError, Origin, Picture, Recording, UnreadableError, damaged
from .kinds import WRITERS
from .patterns import is_pattern

_SIGNATURE_BYTES = 132  # DICOM's comes after a preamble of 128
# The first pattern that matches a file's first bytes gives the module and class.
_READERS = (
    (rb".{128}DICM", "dicom", "DicomFile"),
    (rb"\x89PNG|\xff\xd8\xff|BM.{13}\0\0\0", "image", "ImageFile"),
    (rb"II[*+]\0|MM\0[*+]", "tiff", "TiffFile"),
    (rb"\x93NUMPY", "array", "ArrayFile"),
    (rb"NRRD000|(ObjectType|NDims) *=", "plus", "PlusFile"),
    (rb"[\x02\x08]\0[\0-\x18]\0", "dicom", "DicomFile"),  # without the preamble, as old archives store it
    (rb"", "video", "VideoFile"),
)
# Pictures that FFmpeg would misread, or whose names say little.
_UNSUPPORTED = {
    rb".{4}ftyp(he[iv][cxms]|m[is]f1|avi[fs])": "a HEIF or AVIF image",
    rb"RIFF.{4}WEBP": "a WebP image",
    rb"FLV\x01": "a Flash video",
}


def open_recording(path: Path) -> Recording:
    if path.is_dir() or is_pattern(path):
        from .sequence import ImageSequence

        return ImageSequence(path)
    if not (exists(path) and path.is_file()):
        raise UnspeckleError(f"{path} does not exist or is not a file; check the path")
    with path.open("rb") as file:
        start = file.read(_SIGNATURE_BYTES)
    for pattern, what in _UNSUPPORTED.items():
        if re.match(pattern, start, re.DOTALL):
            raise NotAScanError(f"{path} is {what}, which unspeckle does not read", CONVERT)
    reader = _reader_for(start)
    try:
        return reader(path)
    except UnreadableError as error:
        if path.suffix.lower() in WRITERS and path.suffix != ".ts":  # which is more often program text
            raise damaged(path, "its content is not what its name says" if start else "it is empty") from error
        raise


def _reader_for(start: bytes) -> Callable[[Path], Recording]:
    module, name = next((module, name) for pattern, module, name in _READERS if re.match(pattern, start, re.DOTALL))
    reader: Callable[[Path], Recording] = getattr(import_module(f".{module}", __name__), name)
    return reader


def write_recording(path: Path, suffix: str, pictures: Iterator[Picture], origin: Origin) -> None:
    """Writes a file of the kind that `suffix` stands for, whatever `path` is called."""
    if suffix not in WRITERS:
        raise UnspeckleError(f"cannot write {suffix or 'such'} files; end the name in {', '.join(WRITERS)}")
    import_module(f".{WRITERS[suffix]}", __name__).write(path, suffix, pictures, origin)
