"""OpenIGTLink's IMAGE message."""

import math
import struct
from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from ...engines.errors import UnspeckleError
from ...engines.pixels.arrays import Floats, Layout, Pixels, check_size
from ..frame import IgtlEnvelope
from ..links.wire import MalformedError
from ..spacing import PixelSize, Spacing, stated_size
from .framing import EXTENDED_HEADER, MAX_EXTRAS_BYTES, Message

# Version, components, scalar type, byte order, coordinates, size, matrix, start and size of the part sent.
_IMAGE_HEADER = struct.Struct(">HBBBB3H48s3H3H")
_BITS = {3: 8, 5: 16}  # of the scalar types uint8 and uint16
_SCALAR_TYPES = {bits: scalar for scalar, bits in _BITS.items()}
_BIG, _LITTLE = 1, 2  # byte orders
_RAS = 1  # a coordinate system
_ENTRY = struct.Struct(">HHI")  # of the metadata's index: the key's size, the value's encoding and its size
_COUNT_BYTES = 2  # the index begins with the number of its entries
_US_ASCII, _UTF_8 = 3, 106  # encodings
_MOST_SKEW = 0.02  # the cosine between rows and columns. With it, a diagonal is measured 1% wrong.


def decode_image(message: Message) -> tuple[Pixels, IgtlEnvelope]:
    """Raises MalformedError for nonsense, and UnspeckleError for a sound image that is not B-mode video."""
    body = memoryview(message.body)
    start, end = 0, len(body)  # of the image, between the extended header and the metadata
    try:
        if message.version > 1:
            start, *metadata_sizes, _ = EXTENDED_HEADER.unpack_from(body)
            end -= sum(metadata_sizes)
            if not EXTENDED_HEADER.size <= start <= end or start + sum(metadata_sizes) > MAX_EXTRAS_BYTES:
                raise MalformedError("the extended header does not fit the body")
        _, channels, scalar, order, coordinates, width, height, depth, matrix, *part = _IMAGE_HEADER.unpack_from(
            body[start:end]
        )
    except struct.error as error:
        raise MalformedError("the body is too short") from error
    if not (width and height and depth) or order not in (_BIG, _LITTLE):
        raise MalformedError("the image header is impossible")
    is_whole_frame = depth == 1 and part == [0, 0, 0, width, height, 1]
    if scalar not in _BITS or channels not in (1, 3, 4) or not is_whole_frame:
        raise UnspeckleError("its images are not whole 2-D frames of uint8 or uint16; choose a B-mode stream")
    check_size(width, height, "its image")
    stored = body[start + _IMAGE_HEADER.size : end]
    if len(stored) != width * height * channels * _BITS[scalar] // 8:
        raise MalformedError("the pixels do not fit the size")
    dtype = np.dtype(f"u{_BITS[scalar] // 8}")
    pixels = np.frombuffer(stored, dtype.newbyteorder(">" if order == _BIG else "<")).reshape(height, width, channels)
    envelope = IgtlEnvelope(
        message.device, message.timestamp, coordinates, matrix, bytes(body[:start]), bytes(body[end:])
    )
    grey_or_rgb = pixels[..., 0] if channels == 1 else pixels[..., :3]
    return np.array(grey_or_rgb, dtype), envelope


def encode_image(pixels: Pixels, envelope: IgtlEnvelope) -> bytes:
    layout = Layout.of(pixels)
    scalar = _SCALAR_TYPES[layout.bits]
    size = (layout.width, layout.height, 1)
    header = _IMAGE_HEADER.pack(
        1, layout.channels, scalar, _LITTLE, envelope.coordinates, *size, envelope.matrix, 0, 0, 0, *size
    )
    body = b"".join([envelope.extended_header, header, np.ascontiguousarray(pixels).data, envelope.metadata])
    version = 2 if envelope.extended_header else 1
    return Message(version, b"IMAGE", envelope.device, envelope.timestamp, body).packed()


def with_metadata(envelope: IgtlEnvelope, entries: Mapping[str, str]) -> IgtlEnvelope:
    """In version 2, with these entries after the source's own."""
    header = envelope.extended_header or EXTENDED_HEADER.pack(EXTENDED_HEADER.size, 0, 0, 0)
    own_size, index_size, _, message_id = EXTENDED_HEADER.unpack_from(header)
    index = envelope.metadata[_COUNT_BYTES:index_size]
    body = envelope.metadata[index_size:]
    for key, value in entries.items():
        index += _ENTRY.pack(len(key), _US_ASCII if value.isascii() else _UTF_8, len(value.encode()))
        body += key.encode() + value.encode()
    index = (len(index) // _ENTRY.size).to_bytes(_COUNT_BYTES) + index
    header = EXTENDED_HEADER.pack(own_size, len(index), len(body), message_id) + header[EXTENDED_HEADER.size :]
    return replace(envelope, extended_header=header, metadata=index + body)


def in_version_1(envelope: IgtlEnvelope) -> IgtlEnvelope:
    return replace(envelope, extended_header=b"", metadata=b"")


def pixel_size(envelope: IgtlEnvelope) -> PixelSize | None:
    """The matrix begins with the steps from one column to the next, and from one row to the next."""
    values = struct.unpack(">12f", envelope.matrix)
    across, down = values[:3], values[3:6]
    size = stated_size(*(float(f"{math.hypot(*step):.6g}") for step in (across, down)))  # the digits that float32 has
    is_skewed = size is not None and abs(np.dot(across, down)) > _MOST_SKEW * size.across * size.down
    return None if is_skewed else size


def size_to_state(spacing: Spacing, pixel_aspect: float) -> PixelSize:
    """An image must have one. Where it is unknown, rows are 1 mm apart."""
    return spacing.pixel_mm or PixelSize(pixel_aspect, 1)


def sweep_envelope(
    pixels: Pixels, size: PixelSize, time_s: float, *, is_mirrored: bool, is_upside_down: bool
) -> IgtlEnvelope:
    """With Plus's axes, which a probe's calibration expects. A picture that is stored flipped is flipped back."""
    steps = np.array([-size.across if is_mirrored else size.across, -size.down if is_upside_down else size.down, 1])
    centre = abs(steps) * (pixels.shape[1] - 1, pixels.shape[0] - 1, 0) / 2
    return _envelope(steps, centre, time_s)


def plain_envelope(pixels: Pixels, size: PixelSize, time_s: float) -> IgtlEnvelope:
    """For sources without a place in space. The first pixel is at the origin.

    Slicer takes every matrix for RAS, whatever the flag, and shows R and A to the left and the top.
    """
    steps = np.array([-size.across, -size.down, 1])
    centre = steps * (pixels.shape[1] - 1, pixels.shape[0] - 1, 0) / 2
    return _envelope(steps, centre, time_s)


def _envelope(steps: Floats, centre: Floats, time_s: float) -> IgtlEnvelope:
    matrix = struct.pack(">12f", *np.diag(steps).ravel(), *centre)
    timestamp = round(time_s % 2**32 * 2**32) % 2**64  # the seconds have 32 bits, and wrap round
    return IgtlEnvelope(b"unspeckle", timestamp.to_bytes(8), _RAS, matrix)


def seconds(timestamp: bytes) -> float:
    return int.from_bytes(timestamp) / 2**32
