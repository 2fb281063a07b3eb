"""A live H.264 stream's packets, from the reader's backlog to pictures."""

from fractions import Fraction

import av
import pytest
from samples import difference, speckled

from unspeckle.stream.sources.contract import Dropped
from unspeckle.stream.sources.decoding import LiveDecoder
from unspeckle.stream.sources.packets import BACKLOG_PACKETS, PacketReader, Received, copy_with

KEY_FRAME_EVERY = 4
PICTURES = [speckled(seed=seed) for seed in range(8)]


@pytest.fixture(scope="module")
def packets():
    encoder = av.CodecContext.create("libx264", "w")
    encoder.height, encoder.width = PICTURES[0].shape
    encoder.pix_fmt = "yuv420p"
    encoder.time_base = Fraction(1, 20)
    encoder.options = {"tune": "zerolatency", "qp": "5", "x264-params": f"keyint={KEY_FRAME_EVERY}:scenecut=0:slices=2"}
    encoded = []
    for number, picture in enumerate(PICTURES):
        frame = av.VideoFrame.from_ndarray(picture, "gray").reformat(format="yuv420p")
        frame.pts = number
        encoded += encoder.encode(frame)
    return encoded


def part_of(packet, start, end):
    return copy_with(packet, memoryview(packet)[start:end])


def decoded(packets):
    """The number of each picture that comes out, or why it was dropped."""
    decoder, results = LiveDecoder(av.CodecContext.create("h264", "r")), []
    for packet in packets:
        for arrival in decoder.arrivals(Received(packet, arrived_ns=0), skipped=0):
            if isinstance(arrival, Dropped):
                results.append(arrival.reason)
            else:
                results += [n for n, each in enumerate(PICTURES) if difference(arrival.pixels, each).mean() < 2]
    return results


def test_after_damage_nothing_is_shown_until_the_next_key_frame(packets):
    cut_short = part_of(packets[1], 0, packets[1].size // 3)
    assert decoded([packets[0], cut_short, *packets[2:]]) == [0, "corrupt", "corrupt", "corrupt", 4, 5, 6, 7]


def test_a_key_frame_that_comes_in_two_packets_is_put_together(packets):
    key_frame = packets[KEY_FRAME_EVERY]
    last_slice = bytes(key_frame).rindex(b"\0\0\1")
    halves = [part_of(key_frame, 0, last_slice), part_of(key_frame, last_slice, None)]
    assert decoded([*packets[:KEY_FRAME_EVERY], *halves, *packets[KEY_FRAME_EVERY + 1 :]]) == list(range(8))


def test_a_backlog_without_key_frames_is_given_up_and_counted(packets):
    too_many = [packets[0], *[packets[1]] * (BACKLOG_PACKETS + 5)]

    def first_taken(stream):
        reader = PacketReader(iter(stream))
        reader._thread.join()
        received, skipped = reader.take()
        return received.packet.pts, skipped

    assert first_taken(too_many[:BACKLOG_PACKETS]) == (0, 0)
    assert first_taken([*too_many, packets[KEY_FRAME_EVERY]]) == (KEY_FRAME_EVERY, len(too_many))
    with pytest.raises(EOFError):  # none of them can be decoded, so none is offered
        first_taken(too_many)
