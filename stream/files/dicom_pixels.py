"""Turns any of DICOM's pixel encodings into plain grey or RGB, one frame at a time."""

import copy
import io
import struct
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.encaps import generate_fragments, generate_frames, parse_basic_offsets, parse_fragments
from pydicom.pixels import apply_color_lut, as_pixel_options
from pydicom.pixels.utils import get_expected_length

from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import Pixels
from ...engines.pixels.depth import eight_bit
from .contract import Picture, as_rgb, eight_bit_palette
from .dicom_colour import is_ycbcr, rgb_of
from .dicom_decoders import decoded
from .jpeg import check_frame

PIXEL_DATA_TAG = (0x7FE0, 0x0010)
_ITEM_HEAD_BYTES = 8
_PADDING_BYTES = 4096  # some writers fill up a disk block with zeros
_YBR = ("YBR_FULL", "YBR_FULL_422")
PHOTOMETRICS = ("MONOCHROME1", "MONOCHROME2", "PALETTE COLOR", "RGB", *_YBR, "YBR_ICT", "YBR_RCT")
VOLUMES_REMEDY = "export a 2-D cine, or each volume as .nrrd"


def decoded_frames(path: Path, header: Dataset) -> Iterator[Picture]:
    """Without their times."""
    syntax = transfer_syntax(header)
    file, length, vr = _pixel_data(path, syntax)
    with file:
        if syntax in uid.MPEGTransferSyntaxes:
            yield from _video_frames(file, header)
            return
        palette = _palette(header) if header.PhotometricInterpretation == "PALETTE COLOR" else None
        header = _with_true_sampling(header, length)
        is_ybr = header.PhotometricInterpretation in _YBR
        options = {**as_pixel_options(header), "number_of_frames": 1, "pixel_keyword": "PixelData", "pixel_vr": vr}
        options.pop("extended_offsets", None)
        frames = _fragmented(file, header, syntax) if syntax.is_encapsulated else _plain(path, file, length, header)
        for data in frames:
            stored = decoded(data, syntax, options)
            if stored.dtype.kind != "u" and (stored.dtype.kind != "i" or stored.min() < 0):
                raise UnspeckleError(f"{path} holds negative pixels, which B-mode never has; give a B-mode scan")
            pixels = np.ascontiguousarray(stored, f"u{stored.itemsize}")
            if palette is not None:
                pixels = np.take(palette, pixels, 0)
            elif header.PhotometricInterpretation == "MONOCHROME1":
                pixels = (1 << header.BitsStored) - 1 - pixels
            elif pixels.ndim == 3 and pixels.dtype == np.uint8:
                is_ybr = is_ycbcr(pixels, if_unclear=is_ybr)
                pixels = rgb_of(pixels) if is_ybr else pixels
            elif is_ybr:
                raise UnspeckleError(f"{path} holds YBR pixels that are not 8-bit colour", "export it as RGB or grey")
            yield Picture(np.ascontiguousarray(pixels), 0)


def transfer_syntax(header: Dataset) -> uid.UID:
    if stated := header.file_meta.get("TransferSyntaxUID"):
        return uid.UID(stated)
    is_implicit, _ = header.original_encoding
    return uid.ImplicitVRLittleEndian if is_implicit else uid.ExplicitVRLittleEndian


def _with_true_sampling(header: Dataset, length: int) -> Dataset:
    """Programs that decompress a JPEG fill in its halved colour, and often leave the label."""
    if header.PhotometricInterpretation != "YBR_FULL_422":
        return header
    full = copy.deepcopy(header)
    full.PhotometricInterpretation = "YBR_FULL"
    return full if 0 <= length - get_expected_length(full) <= _PADDING_BYTES else header


def _pixel_data(path: Path, syntax: uid.UID) -> tuple[BinaryIO, int, str]:
    """A file at the start of the pixels, their length and their VR."""
    is_deflated = syntax == uid.DeflatedExplicitVRLittleEndian  # which cannot be streamed
    if is_deflated:
        element = pydicom.dcmread(path, force=True, specific_tags=["PixelData"]).get_item("PixelData")
        if element is None:
            raise ValueError("it has no pixel data")
        return io.BytesIO(element.value), len(element.value or b""), element.VR or "OW"
    file = path.open("rb")
    is_implicit, is_little = pydicom.dcmread(file, force=True, stop_before_pixels=True).original_encoding
    head = file.read(8 if is_implicit else 12)  # the tag, any VR with two spare bytes, and the length
    order = "<" if is_little else ">"
    if head[:4] != struct.pack(f"{order}HH", *PIXEL_DATA_TAG):
        file.close()
        raise ValueError("it has no pixel data")
    (length,) = struct.unpack(f"{order}I", head[-4:])
    return file, length, "OW" if is_implicit else head[4:6].decode()


def _fragmented(file: BinaryIO, header: Dataset, syntax: uid.UID) -> Iterator[bytes]:
    start = file.tell()
    _check_fragments(file)
    file.seek(start)
    for data in generate_frames(file, number_of_frames=int(header.get("NumberOfFrames") or 1)):
        if syntax != uid.RLELossless:
            check_frame(data, header.Rows, header.Columns)
        yield data


def _check_fragments(file: BinaryIO) -> None:
    parse_basic_offsets(file)
    _, offsets = parse_fragments(file)
    file.seek(offsets[-1])
    end = int.from_bytes(file.read(_ITEM_HEAD_BYTES)[4:], "little") + file.tell()
    if end > file.seek(0, io.SEEK_END):
        raise ValueError("it ends within a frame")


def _plain(path: Path, file: BinaryIO, length: int, header: Dataset) -> Iterator[bytes]:
    """With wrong rows, columns or frames, plain pixels would still decode: sheared, or with frames lost."""
    start = file.tell()
    stated = get_expected_length(header)
    count = int(header.get("NumberOfFrames") or 1)
    times, rest = divmod(length, stated)
    if times > 1 and rest <= 1:  # a whole multiple, padded to an even length
        cause = f"{path} has {times} times the pixels that its header states, as 3-D and 4-D exports of volumes have"
        raise UnspeckleError(cause, f"{VOLUMES_REMEDY}, or mend its Number of Frames if it is a cine")
    file.seek(start + stated)
    surplus = file.read(min(max(0, length - stated), _PADDING_BYTES))
    has_pixels_left_over = len(surplus) >= header.Rows and any(surplus)
    if not stated <= length <= stated + _PADDING_BYTES or has_pixels_left_over:
        raise ValueError(f"it has {length} bytes of pixels where its header states {stated}")
    file.seek(start)
    frame_bytes = stated // count
    for _ in range(count):
        yield file.read(frame_bytes) + bytes(frame_bytes % 2)  # pydicom expects an even length


def _palette(header: Dataset) -> Pixels:
    """The 8-bit colour of every stored value."""
    header = copy.deepcopy(header)
    if header.original_encoding[1] is False:  # pydicom reads a plain table as little endian regardless
        for colour in ("Red", "Green", "Blue"):
            if (keyword := f"{colour}PaletteColorLookupTableData") in header:
                header[keyword].value = np.frombuffer(header[keyword].value, ">u2").astype("<u2").tobytes()
    values = np.arange(1 << header.BitsAllocated, dtype=f"u{header.BitsAllocated // 8}")
    return eight_bit_palette(apply_color_lut(values, header)[:, :3])


def _video_frames(file: BinaryIO, header: Dataset) -> Iterator[Picture]:
    from .video import VideoFile

    with tempfile.TemporaryDirectory() as folder:
        start = file.tell()
        _check_fragments(file)
        file.seek(start)
        parse_basic_offsets(file)
        with (video := Path(folder, "video")).open("wb") as copied:
            copied.writelines(generate_fragments(file))
        try:
            for picture in VideoFile(video).pictures():
                pixels = eight_bit(picture.pixels, 16)
                if pixels.shape[:2] != (header.Rows, header.Columns):
                    raise ValueError("its video is not of the size that it states")
                if header.SamplesPerPixel == 3:
                    pixels = as_rgb(pixels)
                yield replace(picture, pixels=pixels, duration_s=None)
        except UnspeckleError as error:
            raise ValueError("the video inside it cannot be decoded") from error
