"""Checks JPEG, JPEG-LS and JPEG 2000 data before it is decoded, as the decoders fill in whatever is missing."""

import struct

import simplejpeg

_START = b"\xff\xd8"
_END = b"\xff\xd9"
J2K_START = b"\xff\x4f\xff\x51"
_HUFFMAN_DCT = (0xC0, 0xC1, 0xC2)  # the markers of baseline, extended and progressive frames
_LOSSLESS = 0xC3
_JPEG_LS = 0xF7
_FRAME_MARKERS = {*range(0xC0, 0xD0), _JPEG_LS} - {0xC4, 0xC8, 0xCC}  # those three are tables, or reserved
_FRAME_HEADER = struct.Struct(">xB2xBHH")
_MOST_OWN_ZEROS = 3  # bytes, with which the data itself can end


def _frame_header(data: bytes) -> tuple[int, int, int, int]:
    """Its marker, precision, height and width."""
    at = len(_START)
    while at + _FRAME_HEADER.size <= len(data) and data[at] == 0xFF:
        marker = data[at + 1]
        if marker in _FRAME_MARKERS:
            return _FRAME_HEADER.unpack_from(data, at)
        if marker == 0xFF:  # padding
            at += 1
        else:
            at += 2 + int.from_bytes(data[at + 2 : at + 4])
    raise ValueError("a JPEG frame has no header")


def frame_size(data: bytes) -> tuple[int, int]:
    """A JPEG's height and width. Raises ValueError if it states none."""
    return _frame_header(data)[2:]


def check_frame(data: bytes, rows: int, columns: int) -> None:
    """Raises ValueError for one of a DICOM file that is of another size, cut short or corrupt."""
    if data.startswith(_START):
        marker, precision, height, width = _frame_header(data)
    elif (at := data.find(J2K_START)) >= 0:
        right, bottom, left, top = struct.unpack_from(">4I", data, at + 8)
        height, width = bottom - top, right - left
        marker = precision = 0  # JPEG 2000 gets no further check
    else:
        raise ValueError("a frame is not in the JPEG form that it states")
    if (height or rows, width) != (rows, columns):  # JPEG may leave the height to a later marker
        raise ValueError("its frames are not of the size that it states")
    if _END not in data:
        raise ValueError("a compressed frame has no end")
    if marker in (*_HUFFMAN_DCT, _LOSSLESS) and precision == 8:
        check_entropy(data, lossless=marker == _LOSSLESS)


def ways_to_unpad(data: bytes) -> list[bytes]:
    """Some writers put zeros before the end marker. Only decoding tells those from the data's own."""
    padded = data[: data.rfind(_END)]
    bare = padded.rstrip(b"\0")
    zeros = len(padded) - len(bare)
    return [bare + bytes(kept) + _END for kept in range(min(zeros, _MOST_OWN_ZEROS + 1))]


def check_entropy(data: bytes, *, lossless: bool = False) -> None:
    """Only libjpeg's warnings tell that it has invented pixels."""
    damage = _complaint(data, lossless)
    if damage and all(_complaint(each, lossless) for each in ways_to_unpad(data)):
        raise ValueError(damage)


def _complaint(data: bytes, lossless: bool) -> str | None:
    try:
        if lossless:  # which libjpeg neither scales nor turns grey
            _, _, colorspace, _ = simplejpeg.decode_jpeg_header(data)
            simplejpeg.decode_jpeg(data, "GRAY" if colorspace == "Gray" else "RGB", strict=True)
        else:
            simplejpeg.decode_jpeg(data, "GRAY", min_factor=8, min_height=1, strict=True)
    except ValueError as error:
        # The text is all that libjpeg gives. Its other warnings are for harmless quirks in the header.
        return str(error) if any(word in str(error) for word in ("Corrupt", "Premature")) else None
    return None
