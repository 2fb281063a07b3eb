"""Cuts a byte stream into OpenIGTLink messages, and puts messages together."""

import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import anycrc

from ..links.wire import MAX_PART_BYTES

HEADER = struct.Struct(">H12s20s8sQQ")  # version, type, device, timestamp, body size, CRC
EXTENDED_HEADER = struct.Struct(">HHII")  # its own size, the two sizes of the metadata, message ID
TRACKING_KINDS = (b"TRANSFORM", b"POSITION", b"QTRANS", b"TDATA", b"QTDATA")
MAX_EXTRAS_BYTES = 64 << 10  # of a tracking message, or of an image's metadata
MAX_BODY_BYTES = MAX_PART_BYTES + MAX_EXTRAS_BYTES
CHUNK_BYTES = 1 << 20
_CRC = anycrc.Model("CRC64-ECMA-182")


class FramingError(Exception):
    """The stream is not OpenIGTLink, or we have lost our place in it."""


@dataclass(frozen=True)
class Message:
    version: int
    kind: bytes
    device: bytes
    timestamp: bytes
    body: bytes | bytearray
    intact: bool = True

    def packed(self) -> bytes:
        header = HEADER.pack(self.version, self.kind, self.device, self.timestamp, len(self.body), _CRC.calc(self.body))
        return header + self.body


Receive = Callable[[int], bytes]  # gives up to so many bytes, like a socket's `recv`


def _chunks(receive: Receive, size: int) -> Iterator[bytes]:
    while size:  # memory follows what has really come, not what a header claims
        chunk = receive(min(size, CHUNK_BYTES))
        if not chunk:
            raise EOFError
        size -= len(chunk)
        yield chunk


def _messages(receive: Receive, wanted: tuple[bytes, ...]) -> Iterator[Message]:
    """Until the stream ends. Other kinds come without their body."""
    with suppress(EOFError):
        while True:
            version, kind, device, timestamp, size, crc = HEADER.unpack(b"".join(_chunks(receive, HEADER.size)))
            kind = kind.partition(b"\0")[0]
            if version not in (1, 2, 3) or not kind.replace(b"_", b"").isalnum():
                raise FramingError("it does not speak OpenIGTLink")
            if size > (MAX_EXTRAS_BYTES if kind in TRACKING_KINDS else MAX_BODY_BYTES):
                raise FramingError(f"it announced a message of {size} bytes, which is over the limit")
            body = b"".join(chunk for chunk in _chunks(receive, size) if kind in wanted)
            intact = crc in (0, _CRC.calc(body))  # senders in a hurry leave the CRC at zero
            yield Message(version, kind, device.partition(b"\0")[0], timestamp, body, intact)


def read_messages(receive: Receive) -> Iterator[Message]:
    """Images and tracking."""
    wanted = (b"IMAGE", *TRACKING_KINDS)
    return (message for message in _messages(receive, wanted) if message.kind in wanted)


def versions_spoken(receive: Receive) -> Iterator[int]:
    return (message.version for message in _messages(receive, ()))


def greeting(version: int) -> bytes:
    """A STATUS, and a request for the tracking that some servers send only when asked.

    Servers such as Plus send metadata only to clients that have spoken version 2.
    """
    status = struct.pack(">Hq20sx", 1, 0, b"OK")
    if version == 2:
        no_metadata = bytes(2)
        status = EXTENDED_HEADER.pack(EXTENDED_HEADER.size, len(no_metadata), 0, 0) + status + no_metadata
    at_full_rate = struct.pack(">i32s", 0, b"")  # and in the server's own coordinates
    no_time = bytes(8)
    return (
        Message(version, b"STATUS", b"unspeckle", no_time, status).packed()
        + Message(1, b"STT_TDATA", b"unspeckle", no_time, at_full_rate).packed()
    )
