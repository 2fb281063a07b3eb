"""The bytes between stages. docs/wire-format.md is the specification."""

import math
from collections.abc import Callable, Sequence
from typing import Annotated, Literal, TypeVar

import msgspec
import numpy as np

from ...engines.masks.regions import Box
from ...engines.pixels.arrays import MAX_SIDE, Layout, Pixels
from ..frame import Count, EngineChoice, Facts, FilteredArea, Frame, Instant, Strength, Tally

MAGIC = b"USP\x01"  # the last byte is the format's version
MAX_HEADER_BYTES = 1 << 20
MAX_PART_BYTES = Layout(MAX_SIDE, MAX_SIDE, 3, 16).nbytes

Side = Annotated[int, msgspec.Meta(gt=0, le=MAX_SIDE)]
Part = bytes | memoryview
T = TypeVar("T")


class MalformedError(Exception):
    """A message that breaks the format. It is counted and skipped."""


class Request(msgspec.Struct, frozen=True, tag_field="kind", tag="frame"):
    """Asks for the newest frame, unless that is still frame `seen` of this `run`."""

    run: Count = 0
    seen: Count = 0
    choice: EngineChoice | None = msgspec.field(default=None, name="wish")
    downstream_ms: Annotated[float, msgspec.Meta(ge=0)] = 0.0
    can_share: bool = False  # the pixels may come through memory


class TrackingRequest(msgspec.Struct, frozen=True, tag_field="kind", tag="tracking"):
    """Asks for every tracking message after number `seen` of this `run`."""

    run: Count = 0
    seen: Count = 0


class ChoiceRequest(msgspec.Struct, frozen=True, tag_field="kind", tag="choose"):
    """Asks `live --to tcp://…` for another engine, strength or both."""

    engine: str | None = None
    strength: Strength | None = None


class Reply(msgspec.Struct, frozen=True, tag_field="kind"):
    run: Count  # differs each time a publisher starts
    asked_ns: Instant  # when the request came and the reply left, to compare the hosts' clocks
    sent_ns: Instant


class Idle(Reply, frozen=True, tag="idle"):
    ended: Tally | None = None  # of the last feed, while the next is being waited for


class Chosen(Reply, frozen=True, tag="chosen"):
    refusal: str = ""


class End(Reply, frozen=True, tag="end"):
    tally: Tally


class SharedParts(msgspec.Struct, frozen=True):
    """Where the parts that would follow a header are, in the publisher's memory."""

    process: Count
    descriptor: Count
    token: bytes
    sizes: list[Count]


class Picture(Reply, frozen=True, tag="frame"):
    number: Count
    published_ns: Instant
    height: Side
    width: Side
    channels: Literal[1, 3]
    bits: Literal[8, 16]
    facts: Facts
    box: Box | None = None  # around the filtered area
    shared: SharedParts | None = None


class Tracking(Reply, frozen=True, tag="tracking"):
    number: Count  # of the last of `messages`
    lost: Count  # since the one seen
    messages: list[bytes]


AnyRequest = Request | TrackingRequest | ChoiceRequest
AnyReply = Idle | Chosen | End | Picture | Tracking
_requests = msgspec.json.Decoder(AnyRequest)
_replies = msgspec.json.Decoder(AnyReply)


def encode(header: AnyRequest | Reply, pixels: Sequence[Part] = ()) -> list[Part]:
    return [MAGIC + msgspec.json.encode(header), *pixels]


def pixel_parts(frame: Frame) -> list[Part]:
    area = frame.filtered_area
    arrays = (frame.pixels, area.original, area.tissue_bits) if area else (frame.pixels,)
    return [np.ascontiguousarray(each).data.cast("B") for each in arrays]


def decode_request(parts: Sequence[Part]) -> AnyRequest:
    if len(parts) != 1:
        raise MalformedError(f"a request has 1 part, not {len(parts)}")
    request: AnyRequest = _header(parts[0], _requests)
    return request


def decode_reply(
    parts: Sequence[Part], take_shared: Callable[[SharedParts], list[Part]] | None = None
) -> tuple[AnyReply, Frame | None]:
    header: AnyReply = _header(parts[0] if parts else b"", _replies)
    if take_shared and isinstance(header, Picture) and header.shared:
        parts = [*parts, *take_shared(header.shared)]
    if len(parts) != _part_count(header):
        raise MalformedError(f"{len(parts)} parts do not fit this header")
    if not isinstance(header, Picture):
        return header, None
    area = None
    if box := header.box:
        if not box.area or box != box.within(header.width, header.height):
            raise MalformedError("the box is not within the frame")
        original = _array(parts[2], Layout(box.height, box.width, header.channels, header.bits))
        (tissue_bits,) = _array(parts[3], Layout(1, math.ceil(box.area / 8), 1, 8))
        area = FilteredArea(box, original, tissue_bits)
    pixels = _array(parts[1], Layout(header.height, header.width, header.channels, header.bits))
    return header, Frame(pixels, header.facts, area)


def _part_count(header: AnyReply) -> int:
    """The header, then a frame's pixels, then the original pixels and the tissue bits of its box."""
    if not isinstance(header, Picture):
        return 1
    return 4 if header.box else 2


def _array(part: Part, layout: Layout) -> Pixels:
    if len(part) != layout.nbytes:
        raise MalformedError(f"a part is not the {layout.nbytes} bytes that the header states")
    return np.frombuffer(part, layout.dtype).reshape(layout.shape)


def _header(part: Part, decoder: msgspec.json.Decoder[T]) -> T:
    if len(part) > MAX_HEADER_BYTES or part[: len(MAGIC)] != MAGIC:
        raise MalformedError("not a header of this format and version")
    try:
        return decoder.decode(part[len(MAGIC) :])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise MalformedError(str(error)) from error
