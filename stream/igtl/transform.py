"""OpenIGTLink's TRANSFORM message."""

from ...engines.pixels.arrays import Floats
from .framing import Message


def encode_transform(name: str, matrix: Floats, timestamp: bytes) -> bytes:
    """In version 1, which every client reads. Its header has room for the first 20 bytes of the name."""
    columns = matrix[:3].T.astype(">f4")
    return Message(1, b"TRANSFORM", name.encode(), timestamp, columns.tobytes()).packed()
