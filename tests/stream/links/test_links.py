import time
from contextlib import closing

import numpy as np
import pytest
import zmq
from running import eventually, free_port

from unspeckle import Publisher, UnspeckleError
from unspeckle.stream.links import server, wire
from unspeckle.stream.links.client import Ending, FrameClient
from unspeckle.stream.publisher import Feed
from unspeckle.stream.sources.contract import Capture
from unspeckle.stream.stages.receiver import FRESH_MS, FrameReceiver


def grey(level):
    return np.full((480, 640), level, np.uint8)  # ZeroMQ copies small messages, which would hide reuse


@pytest.mark.parametrize("transport", ["ipc", "tcp"])
def test_the_newest_frame_wins_and_a_reused_buffer_is_safe(address, transport):
    with Publisher(address() if transport == "ipc" else "tcp://127.0.0.1:*") as scanner:
        buffer = grey(0)
        for level in range(1, 20):
            buffer[:] = level
            scanner.send(buffer, timestamp_s=level)
        buffer[:] = 0
        with closing(FrameClient(scanner.address)) as subscriber:
            frame = eventually(subscriber.receive).frame
            assert (frame.pixels == 19).all()
            assert (frame.facts.tally.captured, frame.facts.source_time_s) == (19, 19)
            assert [subscriber.receive() for _ in range(5)] == [None] * 5


def test_the_old_frame_after_a_stall_is_refused(address, monkeypatch):
    monkeypatch.setattr(server, "IDLE_AFTER_NS", 60 * 10**9)  # so that only a frame answers a request
    with Publisher(address()) as scanner, closing(FrameClient(address())) as subscriber:
        receiver = FrameReceiver(subscriber, "worker", budget_ms=200)
        scanner.send(grey(0))
        eventually(lambda: receiver.take(of_any_age=True))
        assert receiver.take(patience_ms=0) is None  # which leaves a request outstanding
        for level in range(1, 11):
            scanner.send(grey(level))
            time.sleep(0.05)
        scanner.send(grey(11))
        assert eventually(receiver.take).pixels[0, 0] == 11
        assert receiver.counter.dropped == {"stale": 1, "worker_busy": 9}


def test_an_impossible_budget_still_lets_frames_through(address):
    with Publisher(address()) as scanner, closing(FrameClient(address())) as subscriber:
        receiver = FrameReceiver(subscriber, "worker", budget_ms=1e-6)
        taken = []
        for level in range(6):
            scanner.send(grey(level))
            time.sleep(3 * FRESH_MS / 1000)  # every frame is stale by the time it is asked for
            taken.append(receiver.take(patience_ms=5000) is not None)
        assert taken == [False, True] * 3
        assert receiver.counter.dropped == {"stale": 3}


def test_a_consumer_outlives_its_publisher(address):
    with closing(FrameClient(address())) as subscriber:
        for level in (1, 2):
            feed = Feed(address())
            feed.publish(Capture(grey(level), time.monotonic_ns()))
            assert eventually(subscriber.receive).frame.pixels[0, 0] == level
            subscriber.receive()
            feed.server.close()


@pytest.mark.parametrize("transport", ["ipc", "tcp"])
def test_an_address_is_free_as_soon_as_its_publisher_is_closed(address, transport):
    same = address() if transport == "ipc" else f"tcp://127.0.0.1:{free_port()}"
    for _ in range(100):
        with Publisher(same) as scanner:
            assert scanner.address == same


def test_the_last_frame_comes_before_the_end(address):
    feed = Feed(address())
    feed.publish(Capture(grey(1), time.monotonic_ns()))
    feed.end()
    with closing(feed.server), closing(FrameClient(address())) as subscriber:
        assert eventually(subscriber.receive).frame.pixels[0, 0] == 1
        assert all(isinstance(eventually(subscriber.receive), Ending) for _ in range(2))


def test_malformed_replies_are_counted_and_skipped(address):
    with zmq.Context.instance().socket(zmq.ROUTER) as publisher, closing(FrameClient(address())) as subscriber:
        publisher.bind(address())
        for reply in ([b"junk"], [wire.MAGIC + b"{}", b""], wire.encode(wire.End(1, 0, 0, wire.Tally(1, 0)))):
            assert subscriber.receive(patience_ms=0) is None
            publisher.send_multipart([publisher.recv_multipart()[0], *reply])
            got = subscriber.receive(patience_ms=60_000)
        assert isinstance(got, Ending)
        assert subscriber.link.malformed == 2


def test_malformed_requests_are_counted_and_skipped(address):
    with Publisher(address()) as scanner, zmq.Context.instance().socket(zmq.DEALER) as consumer:
        scanner.send(grey(1))
        consumer.connect(address())
        for request in ([b"junk"], [b"", b""], wire.encode(wire.Request())):
            consumer.send_multipart(request)
        assert wire.decode_reply(consumer.recv_multipart())[0].number == 1
        scanner.send(grey(2))
        consumer.send_multipart(wire.encode(wire.Request()))
        assert wire.decode_reply(consumer.recv_multipart())[0].facts.tally.malformed == 2


def test_a_path_or_port_in_use_is_left_alone(address, tmp_path):
    with Publisher(address()), pytest.raises(UnspeckleError, match="in use"):
        Publisher(address())
    with Publisher("tcp://127.0.0.1:*") as first, pytest.raises(UnspeckleError, match="in use"):
        Publisher(first.address)
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(UnspeckleError, match="in use"):
        Publisher(f"ipc://{tmp_path}/notes")
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "[::]"])
def test_listening_beyond_loopback_in_the_clear_is_refused(host):
    with pytest.raises(UnspeckleError, match="unencrypted"):
        Publisher(f"tcp://{host}:5555")
