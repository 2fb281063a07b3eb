"""Tells from a video's own layout whether all its bytes are there, which FFmpeg does not report.

The length in seconds that a file states is no help here. Browsers fill it in from the clock, capture programs count
frames that they never store, and for GIF and MPEG it is FFmpeg's guess. A size in bytes is exact.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from .contract import damaged

_ASF_START = bytes.fromhex("3026b2758e66cf11")
_MATROSKA_SEGMENT = bytes.fromhex("18538067")
_RIFF_HEADER_BYTES = 8  # which some programs count in the size, against the rule
_UNFINISHED_RIFF_SIZES = (0, 0xFFFFFFFF)


class _CutError(Exception):
    pass


def check_structure(path: Path) -> bool | None:
    """Refuses a file that is cut. Says whether its writer finished it, or None if its format does not tell."""
    with path.open("rb") as file:
        start = file.read(12)
        file.seek(0)
        for pattern, is_finished in _FORMATS.items():
            if re.match(pattern, start, re.DOTALL):
                try:
                    return is_finished(file, path.stat().st_size)
                except _CutError as error:
                    raise damaged(path, error) from None
    return None


def _read(file: BinaryIO, count: int) -> bytes:
    data = file.read(count)
    if len(data) < count:
        raise _CutError("it ends too early")
    return data


def _require(stated_bytes: int, file_bytes: int) -> None:
    if stated_bytes > file_bytes:
        raise _CutError(f"it has {file_bytes} of at least {stated_bytes} bytes")


def _mp4(file: BinaryIO, file_bytes: int) -> bool:
    """Boxes that each begin with their size. Phones append data of their own, so not every box need be one."""
    at = 0
    kinds = set()
    while at + 8 <= file_bytes:
        file.seek(at)
        size = int.from_bytes(file.read(4))
        kind = file.read(4)
        if size == 1:
            size = int.from_bytes(file.read(8))
        if kind == b"moof":  # a fragment. Those that reached the disk before a crash are to play.
            break
        if kind in (b"moov", b"mdat"):
            _require(at + size, file_bytes)
        kinds.add(kind)
        if size < 8:  # 0 stands for the rest of the file
            break
        at += size
    if b"moov" not in kinds:
        raise _CutError("it lacks its index, as when a recording is broken off")
    return True


def _avi(file: BinaryIO, file_bytes: int) -> bool:
    """One RIFF chunk, or one for each gigabyte."""
    at = 0
    while file.read(4) == b"RIFF":
        size = int.from_bytes(_read(file, 4), "little")
        if size in _UNFINISHED_RIFF_SIZES:
            return False
        at += _RIFF_HEADER_BYTES + size
        _require(at, file_bytes + _RIFF_HEADER_BYTES)
        at += size % 2
        file.seek(at)
    return True


def _matroska(file: BinaryIO, file_bytes: int) -> bool:
    """A header, and then one segment. A live recording may never learn the segment's size."""
    while True:
        name = _read(file, 4)
        first = _read(file, 1)
        length = 9 - first[0].bit_length()  # a size has as many more bytes as it has leading zeros
        largest = (1 << 7 * length) - 1
        size = int.from_bytes(first + _read(file, length - 1)) & largest
        if name == _MATROSKA_SEGMENT and size in (0, largest):
            return False
        _require(file.tell() + size, file_bytes)
        if name == _MATROSKA_SEGMENT:
            return True
        file.seek(size, 1)


def _asf(file: BinaryIO, file_bytes: int) -> bool:
    """The header and then the data, each with a name of 16 bytes and a size."""
    at = 0
    for _ in ("header", "data"):
        file.seek(at + 16)
        at += int.from_bytes(_read(file, 8), "little")
        _require(at, file_bytes)
    return True


def _gif(file: BinaryIO, file_bytes: int) -> bool:
    """Extensions and frames, whose data comes in pieces that each begin with their size, and then a semicolon."""

    def skip_palette(flags: int) -> None:
        if flags & 0x80:
            _read(file, 3 * 2 ** (1 + (flags & 7)))

    skip_palette(_read(file, 13)[10])
    while (kind := file.read(1)) in (b"!", b",", b"\0"):
        if kind == b"\0":  # padding
            continue
        if kind == b",":
            skip_palette(_read(file, 9)[8])
        _read(file, 1)  # an extension's label, or a frame's code size
        while size := _read(file, 1)[0]:
            _read(file, size)
    if kind not in (b";", b""):
        raise _CutError("a block in it is of no known kind")
    return kind == b";"


_FORMATS: dict[bytes, Callable[[BinaryIO, int], bool]] = {
    rb".{4}(ftyp|moov|mdat)": _mp4,
    rb"RIFF.{4}AVI ": _avi,
    rb"\x1a\x45\xdf\xa3": _matroska,
    re.escape(_ASF_START): _asf,
    rb"GIF8[79]a": _gif,
}
