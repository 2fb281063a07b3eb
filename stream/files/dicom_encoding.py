"""Turns plain grey or RGB frames into DICOM's Pixel Data, one at a time. Each codec lets other threads run."""

import struct
from collections.abc import Iterable, Iterator
from itertools import accumulate

import cv2
import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.datadict import keyword_for_tag
from pydicom.encaps import itemize_fragment

from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import Layout, Pixels
from . import jpeg_ls
from .contract import TransferSyntax
from .dicom import DicomFile
from .dicom_pixels import PIXEL_DATA_TAG

SYNTAXES: dict[TransferSyntax, uid.UID] = {
    "rle": uid.RLELossless,
    "jpeg-ls": uid.JPEGLSLossless,
    "jpeg-2000": uid.JPEG2000Lossless,
    "uncompressed": uid.ExplicitVRLittleEndian,
}
_LOSSY_SYNTAXES = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, *uid.MPEGTransferSyntaxes)
_MAYBE_LOSSY_SYNTAXES = (uid.JPEG2000, uid.JPEGLSNearLossless, uid.HTJ2K)
_UNDEFINED_LENGTH = 0xFFFFFFFF
_END_OF_ITEMS = struct.pack("<HHI", 0xFFFE, 0xE0DD, 0)
_RLE_HEADER = struct.Struct("<16I")  # the number of segments, and where each of up to 15 starts
_DISPLAY_SETTINGS = (
    "WindowCenter",
    "WindowWidth",
    "WindowCenterWidthExplanation",
    "VOILUTSequence",
    "PixelPaddingValue",
)
_PALETTE_MEANINGS = ("PixelComponent", "TableOf", "NumberOfTable", "PixelValueMapping")  # in a region's calibration


class TooLargeError(UnspeckleError):
    """An object that only a compressed syntax can hold."""


def describe_pixels(header: Dataset, source: DicomFile, layout: Layout, syntax: uid.UID) -> None:
    """Changes a copy of the source's header, so that it fits the decoded frames in this syntax."""
    was = header.PhotometricInterpretation
    header.Rows, header.Columns = layout.height, layout.width
    header.SamplesPerPixel = layout.channels
    header.PhotometricInterpretation = _photometric(layout, syntax)
    header.BitsStored = 8 if was == "PALETTE COLOR" else min(header.BitsStored, layout.bits)
    header.BitsAllocated = layout.bits
    header.HighBit = header.BitsStored - 1
    header.PixelRepresentation = 0
    if layout.channels == 3:
        header.PlanarConfiguration = 0
    if was == "PALETTE COLOR":
        for region in header.get("SequenceOfUltrasoundRegions", []):
            for tag in [tag for tag in region.keys() if keyword_for_tag(tag).startswith(_PALETTE_MEANINGS)]:  # noqa: SIM118
                del region[tag]
    if was in ("MONOCHROME1", "PALETTE COLOR"):  # whose stored values meant something else
        for keyword in _DISPLAY_SETTINGS:
            header.pop(keyword, None)
        if "PresentationLUTShape" in header:
            header.PresentationLUTShape = "IDENTITY"
    is_unstated = not source.header.get("LossyImageCompression")
    if source.syntax in _LOSSY_SYNTAXES or (source.syntax in _MAYBE_LOSSY_SYNTAXES and is_unstated):
        header.LossyImageCompression = "01"


def _photometric(layout: Layout, syntax: uid.UID) -> str:
    if layout.channels == 1:
        return "MONOCHROME2"
    # In JPEG 2000, ultrasound objects must use its reversible colour transform. Decoders undo that, and give RGB.
    return "YBR_RCT" if syntax == uid.JPEG2000Lossless else "RGB"


def pixel_data(frames: Iterable[Pixels], header: Dataset, syntax: uid.UID) -> Iterator[bytes]:
    """The whole element, in pieces. It is written by hand, as pydicom would want all the frames at once."""
    white = (1 << header.BitsStored) - 1
    if header.BitsStored < header.BitsAllocated:
        frames = (np.minimum(frame, white) for frame in frames)
    if syntax.is_compressed:
        yield _element_head(b"OB", _UNDEFINED_LENGTH, syntax) + itemize_fragment(b"")  # no table of offsets
        for frame in frames:
            yield itemize_fragment(_even(_compressed(frame, header.BitsStored, syntax)))
        yield _END_OF_ITEMS
        return
    frame_bytes = header.Rows * header.Columns * header.SamplesPerPixel * header.BitsAllocated // 8
    length = frame_bytes * int(header.get("NumberOfFrames") or 1)
    if length >= _UNDEFINED_LENGTH - 1:
        raise TooLargeError("it would be over DICOM's limit of 4 GB uncompressed", "choose a compressed syntax")
    yield _element_head(b"OB" if header.BitsAllocated == 8 else b"OW", length + length % 2, syntax)
    for frame in frames:
        yield frame.tobytes()
    yield bytes(length % 2)


def _element_head(vr: bytes, length: int, syntax: uid.UID) -> bytes:
    if syntax.is_implicit_VR:
        return struct.pack("<HHI", *PIXEL_DATA_TAG, length)
    return struct.pack("<HH2s2xI", *PIXEL_DATA_TAG, vr, length)


def _even(data: bytes) -> bytes:
    return data + bytes(len(data) % 2)


def _compressed(frame: Pixels, bits: int, syntax: uid.UID) -> bytes:
    if syntax == uid.RLELossless:
        return _run_length_coded(frame)
    if syntax == uid.JPEGLSLossless:
        return jpeg_ls.encode_frame(frame)
    return bytes(imagecodecs.jpeg2k_encode(frame, codecformat="j2k", reversible=True, mct=True, bitspersample=bits))


def _run_length_coded(frame: Pixels) -> bytes:
    """PS3.5 Annex G: a segment for each byte of each channel, the high one first, and in it PackBits row by row.

    pydicom's encoder takes ten times as long, and holds the GIL.
    """
    high_first = np.ascontiguousarray(frame, frame.dtype.newbyteorder(">"))
    planes = cv2.split(high_first.view(np.uint8).reshape(*frame.shape[:2], -1))
    segments = [_even(bytes(imagecodecs.packbits_encode(plane, axis=-1))) for plane in planes]
    starts = accumulate(map(len, segments[:-1]), initial=_RLE_HEADER.size)
    unused = [0] * (15 - len(segments))
    return b"".join([_RLE_HEADER.pack(len(segments), *starts, *unused), *segments])
