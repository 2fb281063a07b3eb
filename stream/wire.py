"""The bytes between stages. docs/wire-format.md is the specification."""

from collections.abc import Sequence
from typing import Annotated, Literal, TypeVar

import msgspec
import numpy as np

from ..engines.arrays import MAX_SIDE, Layout, Pixels
from .frame import Count, Facts, Frame, Instant, Tally, Wish

MAGIC = b"USP\x01"  # the last byte is the format's version
MAX_HEADER_BYTES = 1 << 20
MAX_PART_BYTES = Layout(MAX_SIDE, MAX_SIDE, 3, 16).nbytes

Side = Annotated[int, msgspec.Meta(gt=0, le=MAX_SIDE)]
Part = bytes | memoryview
T = TypeVar("T")


class MalformedError(Exception):
    """A message that breaks the format. It is counted and skipped."""


class Request(msgspec.Struct, frozen=True):
    """Asks for the newest frame, unless that is still frame `seen` of this `run`."""

    run: Count = 0
    seen: Count = 0
    wish: Wish | None = None


class Reply(msgspec.Struct, frozen=True, tag_field="kind"):
    run: Count  # differs each time a publisher starts
    asked_ns: Instant  # when the request came and the reply left, to compare the hosts' clocks
    sent_ns: Instant


class Idle(Reply, frozen=True, tag="idle"):
    pass


class End(Reply, frozen=True, tag="end"):
    tally: Tally


class Picture(Reply, frozen=True, tag="frame"):
    number: Count
    published_ns: Instant
    height: Side
    width: Side
    channels: Literal[1, 3]
    bits: Literal[8, 16]
    facts: Facts


_requests = msgspec.json.Decoder(Request)
_replies = msgspec.json.Decoder(Idle | End | Picture)


def encode(header: Request | Reply, frame: Frame | None = None) -> list[Part]:
    parts: list[Part] = [MAGIC + msgspec.json.encode(header)]
    if frame is not None:
        images = (image for image in (frame.pixels, frame.original) if image is not None)
        parts += [np.ascontiguousarray(image).data.cast("B") for image in images]
    return parts


def decode_request(parts: Sequence[Part]) -> Request:
    if len(parts) != 1:
        raise MalformedError(f"a request has 1 part, not {len(parts)}")
    request: Request = _header(parts[0], _requests)
    return request


def decode_reply(parts: Sequence[Part]) -> tuple[Idle | End | Picture, list[Pixels]]:
    """The header, and its images: none, the frame, or the frame and its original."""
    header: Idle | End | Picture = _header(parts[0] if parts else b"", _replies)
    if len(parts) not in ((2, 3) if isinstance(header, Picture) else (1,)):
        raise MalformedError(f"{len(parts)} parts do not fit this header")
    if not isinstance(header, Picture):
        return header, []
    layout = Layout(header.height, header.width, header.channels, header.bits)
    if any(len(part) != layout.nbytes for part in parts[1:]):
        raise MalformedError(f"the pixels are not the {layout.nbytes} bytes that the header states")
    return header, [np.frombuffer(part, layout.dtype).reshape(layout.shape) for part in parts[1:]]


def _header(part: Part, decoder: msgspec.json.Decoder[T]) -> T:
    if len(part) > MAX_HEADER_BYTES or part[: len(MAGIC)] != MAGIC:
        raise MalformedError("not a header of this format and version")
    try:
        return decoder.decode(part[len(MAGIC) :])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise MalformedError(str(error)) from error
