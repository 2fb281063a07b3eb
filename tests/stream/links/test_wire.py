import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from unspeckle.engines.pixels.arrays import Layout
from unspeckle.stream.frame import Facts, Frame, Tally
from unspeckle.stream.links import wire

FACTS = Facts(Tally(1, 1), 5, {"capture": 6})
shapes = st.tuples(st.integers(1, 9), st.integers(1, 9)).flatmap(lambda size: st.sampled_from([size, (*size, 3)]))
json_values = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=4)


def message(pixels):
    layout = Layout.of(pixels)
    header = wire.Picture(1, 2, 3, 4, 5, layout.height, layout.width, layout.channels, layout.bits, FACTS)
    return [bytes(part) for part in wire.encode(header, wire.pixel_parts(Frame(pixels, FACTS)))]


def with_field(name, value):
    header, pixels = message(np.zeros((4, 6), np.uint8))
    return [wire.MAGIC + json.dumps(json.loads(header[4:]) | {name: value}).encode(), pixels]


@given(arrays(st.sampled_from([np.uint8, np.uint16]), shapes), st.booleans())
def test_frames_survive(pixels, transposed):
    pixels = pixels.swapaxes(0, 1) if transposed else pixels
    header, frame = wire.decode_reply(message(pixels))
    image = frame.pixels
    assert header.facts == FACTS
    assert image.dtype == pixels.dtype
    assert np.array_equal(image, pixels)


@given(st.lists(st.binary() | st.binary().map(wire.MAGIC.__add__), max_size=4))
def test_noise_is_malformed(parts):
    with pytest.raises(wire.MalformedError):
        wire.decode_reply(parts)


@given(st.sampled_from([*wire.Picture.__struct_fields__, "kind"]), json_values)
def test_any_field_is_refused_or_leaves_the_picture_whole(name, value):
    with suppress(wire.MalformedError):
        assert wire.decode_reply(with_field(name, value))[1].pixels.shape == (4, 6)


@given(st.integers(0, 150), st.integers(0, 255))
def test_a_changed_byte_is_refused_or_leaves_the_picture_whole(place, value):
    header, pixels = message(np.zeros((4, 6), np.uint8))
    with suppress(wire.MalformedError):
        assert wire.decode_reply([header[:place] + bytes([value]) + header[place + 1 :], pixels])[1].pixels.shape == (
            4,
            6,
        )


@pytest.mark.parametrize(("name", "value"), [("height", -1), ("height", 5), ("width", 8193), ("bits", 16)])
def test_sizes_that_do_not_fit_are_refused(name, value):
    with pytest.raises(wire.MalformedError):
        wire.decode_reply(with_field(name, value))


@given(st.tuples(*[st.integers(-1, 7)] * 4))
def test_a_change_must_lie_within_its_frame(box):
    x, y, width, height = box
    parts = [*with_field("box", box), b"\7" * (width * height), bytes(abs(width * height + 7) // 8)]
    if min(x, y, width - 1, height - 1) >= 0 and x + width <= 6 and y + height <= 4:
        assert wire.decode_reply(parts)[1].original.sum() == 7 * width * height
    else:
        with pytest.raises(wire.MalformedError):
            wire.decode_reply(parts)


def test_deep_nesting_and_other_versions_are_refused():
    for header in (wire.MAGIC + b'{"x":' + b"[" * 100_000, b"USP\x02{}"):
        with pytest.raises(wire.MalformedError):
            wire.decode_request([header])
