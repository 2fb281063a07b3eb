import io
import socket
import struct
import threading
import time
import tracemalloc
from contextlib import closing, suppress
from itertools import dropwhile, islice

import numpy as np
import pyigtl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from running import eventually, free_port, refusal
from samples import speckled

from unspeckle import Despeckler, UnspeckleError
from unspeckle.stream.igtl.framing import HEADER, FramingError, Message, read_messages
from unspeckle.stream.igtl.image import decode_image, encode_image
from unspeckle.stream.links.tracking_log import KEPT, TrackingLog
from unspeckle.stream.links.wire import MalformedError
from unspeckle.stream.sources import open_source
from unspeckle.stream.sources.contract import Capture, Dropped, Playback, Tracking

MATRIX = np.array([[0, -0.2, 0, 10], [0.3, 0, 0, -20], [0, 0, 1, 5], [0, 0, 0, 1]])


def image(pixels, version=2, device="Image_Reference"):
    message = pyigtl.ImageMessage(pixels[None], MATRIX, timestamp=1700000000.25, device_name=device)
    message.header_version, message.metadata = version, {"Spacing": "0.3 0.2 mm"} if version == 2 else {}
    return message


def transform(number):
    return pyigtl.TransformMessage(np.diag([number, 1.0, 1, 1]), timestamp=number, device_name="ProbeToTracker")


@pytest.fixture
def pyigtl_peer(monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)  # its server takes over Ctrl-C
    peers = []
    yield lambda peer: peers.append(peer) or peer
    for peer in peers:
        peer.stop()


def test_from_plus_to_slicer(start, pyigtl_peer):
    frame, plus_port, slicer_port = speckled(), free_port(), free_port()
    plus = pyigtl_peer(pyigtl.OpenIGTLinkServer(plus_port))
    start("live", "--no-fallback", f"igtl://127.0.0.1:{plus_port}", "--to", f"igtl://127.0.0.1:{slicer_port}")
    slicer = pyigtl_peer(pyigtl.OpenIGTLinkClient("127.0.0.1", slicer_port))
    eventually(plus.is_connected)
    got = eventually(lambda: plus.send_message(image(frame)) and slicer.wait_for_message("Image_Reference", 0.1))
    assert np.array_equal(got.image[0], Despeckler()(frame))
    assert np.allclose(got.ijk_to_world_matrix, MATRIX, atol=1e-4)
    assert (got.timestamp, got.metadata) == (1700000000.25, {"Spacing": "0.3 0.2 mm", "UnspeckleEngine": "prssd"})

    with socket.create_connection(("127.0.0.1", slicer_port), 20) as other:
        eventually(lambda: plus.send_message(transform(1)) and slicer.wait_for_message("ProbeToTracker", 0.1))
        for number in range(2, 102):
            plus.send_message(transform(number), wait=False)
        tracking = (each.packed() for each in read_messages(other.recv) if each.kind == b"TRANSFORM")
        later = (each for each in tracking if each != transform(1).pack())
        assert [next(later) for _ in range(100)] == [transform(number).pack() for number in range(2, 102)]


def test_another_source_reaches_slicer(start, pyigtl_peer):
    start("live", "--fps", 10, "--to", f"igtl://127.0.0.1:{(port := free_port())}")
    got = pyigtl_peer(pyigtl.OpenIGTLinkClient("127.0.0.1", port)).wait_for_message("unspeckle", 30)
    assert got.image.shape == (1, 480, 640)
    assert np.allclose(got.ijk_to_world_matrix, np.diag([-1, -1, 1, 1]))  # upright in Slicer's axial view
    assert (got.world_coordinate_system, list(got.metadata)) == ("ras", ["UnspeckleEngine"])
    assert abs(got.timestamp - time.time()) < 30
    with socket.create_connection(("127.0.0.1", port), 20) as old_client:
        old_client.sendall(transform(1).pack())
        versions = (message.version for message in islice(read_messages(old_client.recv), 100))
        assert list(islice(dropwhile(lambda version: version == 2, versions), 3)) == [1] * 3


def test_an_old_server_that_sends_tracking_only_when_asked():
    def serve():
        for _ in range(2):
            with listener.accept()[0] as client, client.makefile("rb") as heard:
                while (header := HEADER.unpack(heard.read(HEADER.size)))[0] == 1:
                    if (header[1].rstrip(b"\0"), heard.read(header[4])) == (b"STT_TDATA", bytes(36)):
                        return client.sendall(tracking)
        return None

    tracking = Message(1, b"TDATA", b"Tracker", bytes(8), bytes(70)).packed()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        source = open_source(f"igtl://127.0.0.1:{listener.getsockname()[1]}", Playback())
        with closing(source.captures(threading.Event())) as arrivals:
            assert next(arrivals) == Tracking(tracking)


def test_a_server_with_every_quirk():
    good = [image(np.full((4, 6), level, np.uint8)).pack() for level in range(4)]
    greetings, connected_at = [], []
    first_visit = [
        good[0][:50] + bytes(8) + good[0][58:],  # a CRC of zero
        good[1][:-1] + b"?",  # a wrong one
        Message(1, b"NOVELTY", b"", bytes(8), bytes(100_000)).packed(),
        image(np.zeros((4, 6), np.uint8), device="Other").pack(),
        good[2][:20],
        good[2][20:] + transform(7).pack(),
    ]

    def serve():
        for pieces in (first_visit, [], [], [good[3]]):
            with listener.accept()[0] as client:
                connected_at.append(time.monotonic())
                greetings.append(HEADER.unpack_from(client.recv(4096))[0])
                for piece in pieces:
                    client.sendall(piece)
                    time.sleep(0.05)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        source = open_source(f"igtl://127.0.0.1:{listener.getsockname()[1]}", Playback())
        with closing(source.captures(threading.Event())) as arrivals:
            got = [next(arrivals) for _ in range(5)]
    levels = [each.pixels[0, 0] if isinstance(each, Capture) else each for each in got]
    assert levels == [0, Dropped("corrupt"), 2, Tracking(transform(7).pack()), 3]
    assert got[0].source_time_s == 1700000000.25
    assert greetings == [2] * 4
    assert min(np.diff(connected_at)) > 0.1


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("shape", "dtype"), [((5, 7), np.uint8), ((5, 7), np.uint16), ((5, 7, 3), np.uint8)])
def test_images_are_read_and_written_as_pyigtl_does(version, shape, dtype):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)
    packed = image(pixels, version).pack()
    (message,) = read_messages(io.BytesIO(packed).read)
    decoded, envelope = decode_image(message)
    assert np.array_equal(decoded, pixels)
    echo = encode_image(decoded, envelope)
    (again := pyigtl.ImageMessage()).unpack(pyigtl.ImageMessage.parse_header(echo[:58]), echo[58:])
    assert np.array_equal(again.image[0], pixels)


@given(st.dictionaries(st.integers(0, 190), st.integers(0, 255), max_size=6), st.integers(0, 250))
def test_any_damage_is_refused_in_an_expected_way(changes, length):
    packed = bytearray(image(np.zeros((4, 6), np.uint8)).pack())
    for place, value in changes.items():
        packed[place] = value
    with suppress(FramingError, MalformedError, UnspeckleError):
        for message in read_messages(io.BytesIO(packed[: max(length, 200 * (length % 2))]).read):
            if message.kind == b"IMAGE":
                assert decode_image(message)[0].nbytes == 24


@pytest.mark.parametrize(
    ("kind", "size"), [(b"IMAGE", 2**63), (b"IMAGE", 4 * 10**8), (b"TRANSFORM", 10**6), (b"X", 10**8)]
)
def test_a_false_size_takes_no_memory(kind, size):
    stream = io.BytesIO(HEADER.pack(2, kind, b"", b"", size, 0) + bytes(1000))
    tracemalloc.start()
    with suppress(FramingError):
        assert not list(read_messages(stream.read))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3_000_000


@given(st.lists(st.tuples(st.integers(0, 3000), st.integers(0, 3)), max_size=5))
def test_the_journal_gives_or_counts_every_message(bursts):
    log, seen, sent, got, lost = TrackingLog(), 0, 0, [], 0
    for count, lost_before in bursts:
        log.extend([struct.pack(">I300x", sent + index) for index in range(count)], lost_before)
        sent += count + lost_before
        while seen < log.newest:
            seen, missed, messages = log.after(seen)
            got, lost = got + messages, lost + missed
    assert got == sorted(set(got))
    assert len(got) + lost == sent
    assert len(got) == sum(min(count, KEPT) for count, _ in bursts)


def test_a_follower_that_joins_gets_the_last_second_and_nothing_older():
    log, before_s = TrackingLog(), time.monotonic()
    log.extend([b"first", b"second"], 0)
    assert log.after(log.start_for_newcomer(before_s + 0.9)) == (2, 0, [b"first", b"second"])
    assert log.after(log.start_for_newcomer(time.monotonic() + 1.1)) == (2, 0, [])


def test_refusals():
    assert "refused" in refusal("live", f"igtl://127.0.0.1:{free_port()}", "--to", "null")
    assert "--allow-unencrypted" in refusal("live", "--to", "igtl://0.0.0.0:18944")
    assert "not a valid address" in refusal("live", "igtl://127.0.0.1:port", "--to", "null")
