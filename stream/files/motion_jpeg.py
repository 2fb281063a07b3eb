"""Raw Motion JPEG, as grabbers and network cameras dump it: JPEG files end to end, with no timing."""

import mmap
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ...engines.pixels.depth import BitDepth
from .contract import ASSUMED_FPS, Origin, Picture, Recording, damaged
from .image import ImageFile, decoded_jpeg, encode_image, jpeg_provenance
from .jpeg import frame_size
from .kinds import MOTION_JPEG_SUFFIXES

_START = b"\xff\xd8\xff"
_MARKER = re.compile(rb"\xff[^\x00\xff\xd0-\xd7]")  # which passes over compressed data, and its restart markers
_END = b"\xff\xd9"
_LONGEST_PREFACE = 1024  # bytes other than zeros before a frame. Over HTTP, a few lines of text stand there.
_MULTI_PICTURE = b"MPF\0"  # in the header of a still that has previews or a depth map behind it
_HEADER_BYTES = 1 << 17


def _jpegs(path: Path) -> Iterator[tuple[bytes, bool]]:
    """Each JPEG, and whether it follows close on the one before. The last may be cut short."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        at = 0
        while (start := data.find(_START, at)) >= 0:
            is_close = len(data[at:start].replace(b"\0", b"")) <= _LONGEST_PREFACE
            at = _end_of_jpeg(data, start)
            yield data[start:at], is_close


def _end_of_jpeg(data: mmap.mmap, start: int) -> int:
    """Segments are skipped by their length, as one may hold a thumbnail with an end marker of its own."""
    at = start + 2
    while marker := _MARKER.search(data, at):
        if _START.startswith(marker[0]):  # the next frame, so this one has lost its end
            return marker.start()
        at = marker.end()
        if marker[0] == _END:
            return at
        at += int.from_bytes(data[at : at + 2])
    return len(data)


def open_jpeg(path: Path) -> Recording:
    """For a file that begins as a JPEG does."""
    if path.suffix.lower() in MOTION_JPEG_SUFFIXES or _is_motion_jpeg(path):
        return MotionJpegFile(path)
    return ImageFile(path)


def _is_motion_jpeg(path: Path) -> bool:
    """Whether a JPEG of the same size follows close on the first. Cameras also append other pictures to a still."""
    stored = list(islice(_jpegs(path), 2))
    if len(stored) < 2:
        return False
    (first, _), (second, is_close) = stored
    if not is_close or _MULTI_PICTURE in first[:_HEADER_BYTES]:
        return False
    try:
        return frame_size(first) == frame_size(second)
    except ValueError:
        return not second.endswith(_END)  # cut within its header


class MotionJpegFile(Recording):
    suffix = ".mjpeg"

    def __init__(self, path: Path) -> None:
        self.path = path
        self.frame_count = sum(1 for _ in _jpegs(path))
        if not self.frame_count:
            raise damaged(path, "it has no frames")
        first, _ = next(_jpegs(path))
        self.provenance = jpeg_provenance(first, path)

    def pictures(self) -> Iterator[Picture]:
        for index, (jpeg, is_close) in enumerate(_jpegs(self.path)):
            if index and not is_close:
                raise damaged(self.path, f"frame {index} has lost its start")
            yield replace(decoded_jpeg(jpeg, self.path), time_s=index / ASSUMED_FPS)


def write(path: Path, suffix: str, pictures: Iterator[Picture], origin: Origin) -> None:
    depth = BitDepth()
    with path.open("wb") as file:
        file.writelines(encode_image(picture, ".jpg", depth, origin.description) for picture in pictures)
