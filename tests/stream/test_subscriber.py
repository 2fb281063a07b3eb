"""The way back into the user's program."""

import json
import os
import sys
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path

import cv2
import numpy as np
import pytest
import zmq
from msgspec.structs import replace
from PIL import ImageGrab
from running import eventually, free_port, need_module, need_program
from samples import speckled

from unspeckle import Despeckler, Publisher, Subscriber, UnspeckleError
from unspeckle.stream.frame import EngineChoice, Facts, FilterStatus, Frame, Tally
from unspeckle.stream.links.keys import load_keys, make_keys
from unspeckle.stream.monitoring.drop_counter import DropCounter
from unspeckle.stream.monitoring.statistics import Statistics
from unspeckle.stream.sinks.contract import SinkContext, SinkOptions
from unspeckle.stream.sinks.group import SinkGroup

EXAMPLES = Path(__file__).parents[2] / "examples"
PATIENCE_S = 60
FRAME = speckled()
STATUS = FilterStatus("prssd", 0.7, "openvino", engines=("prssd", "none"))


class Display:
    """The sinks of a `live --to ADDRESS`, with the frames given by hand."""

    def __init__(self, address, keys=None):
        self.choices = []
        options = SinkOptions(keys=load_keys(keys))
        statistics = Statistics(33, DropCounter("display_busy"))
        self.sinks = SinkGroup(
            SinkContext(statistics, options, lambda *choice: self.choices.append(choice), threading.Event())
        )
        self.sinks.open(address)
        self.close = self.sinks.close

    def show(self, number, status=STATUS):
        self.sinks.show(Frame(FRAME, Facts(Tally(1, number + 1), time.monotonic_ns(), filter_status=status)))


@pytest.fixture(autouse=True)
def frames_keep(monkeypatch):
    """These tests show a frame once, and a busy machine may take over a second to ask for it."""
    monkeypatch.setattr("unspeckle.stream.subscriber.LEFT_OVER_AFTER_NS", PATIENCE_S * 10**9)


@pytest.fixture
def tcp():
    return f"tcp://127.0.0.1:{free_port()}"


@pytest.fixture
def opened():
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


def test_from_a_publisher_through_live_and_back(start, address, tcp):
    with Subscriber(tcp) as feed, Publisher(address()) as scanner:

        def next_frame(wanted=lambda frame: True):
            scanner.send(FRAME, 1011.375, pixel_mm=0.2)
            frame = feed.receive(0.05)
            return frame if frame and wanted(frame) else None

        live = start("live", address(), "--to", tcp, "--no-fallback", "--no-temporal", "--budget-ms", 60_000)
        frame = eventually(lambda: next_frame(lambda frame: frame.engine == "prssd"))
        assert np.array_equal(frame.original, FRAME)
        assert np.array_equal(frame.pixels, Despeckler()(FRAME))
        assert (frame.timestamp_s, frame.pixel_mm, frame.strength) == (1011.375, (0.2, 0.2), 0.7)
        assert 0 < frame.latency_ms < 60_000

        eventually(lambda: feed.choose(engine="prssd-fast", strength=0.5))
        frame = eventually(lambda: next_frame(lambda frame: frame.engine == "prssd-fast"))
        assert np.array_equal(frame.pixels, Despeckler("prssd-fast", strength=0.5)(FRAME))
        scanner.close()
        list(feed)
    assert live.wait(PATIENCE_S) == 0


def test_a_slow_subscriber_gets_the_newest_frame_even_after_giving_up_waiting(tcp, opened, monkeypatch):
    display, feed = opened(Display(tcp)), opened(Subscriber(tcp))
    display.show(0)
    assert feed.receive(PATIENCE_S).number == 0
    for number in range(1, 6):
        display.show(number)
    assert feed.receive(PATIENCE_S).number == 5

    monkeypatch.setattr("unspeckle.stream.links.server.IDLE_AFTER_NS", 60 * 10**9)
    monkeypatch.setattr("unspeckle.stream.subscriber.POLL_MS", 60_000)
    monkeypatch.setattr("unspeckle.stream.subscriber.FRESH_MS", 0)
    assert feed.receive(0) is None
    display.show(6)
    assert feed._client.link._socket.poll(60_000)  # the answer to that call now lies in its socket
    display.show(7)
    assert feed.receive(PATIENCE_S).number == 7


def test_the_last_frame_of_a_stalled_feed_does_not_pass_as_live(tcp, opened, monkeypatch):
    display, feed = opened(Display(tcp)), opened(Subscriber(tcp))
    assert feed.receive(0) is None
    display.show(0)
    with monkeypatch.context() as patch:
        patch.setattr("unspeckle.stream.subscriber.LEFT_OVER_AFTER_NS", 100_000_000)
        time.sleep(0.1)  # the program is busy, and no further frame comes
        while not feed._client._seen:  # until it has been offered that frame
            assert feed.receive(0.05) is None
    display.show(1)
    assert next(feed).number == 1


def test_an_unfiltered_frame_is_marked_and_its_original_is_bare_and_apart(tcp, opened):
    display, feed = opened(Display(tcp)), opened(Subscriber(tcp))
    display.show(0, status=None)
    frame = next(feed)
    assert (frame.engine, frame.strength) == ("none", 0)
    assert not np.array_equal(frame.pixels, FRAME)
    frame.pixels[:] = 0
    assert np.array_equal(frame.original, FRAME)


def test_a_choice_waits_for_live_and_is_made_again_after_its_restart_only(tcp, opened, monkeypatch):
    feed = opened(Subscriber(tcp))
    with monkeypatch.context() as patch:
        patch.setattr("unspeckle.stream.links.choosing.PATIENCE_S", 0.01)
        assert not feed.choose(strength=np.float32(0.5))
    monkeypatch.setattr("unspeckle.stream.links.choosing.PATIENCE_S", PATIENCE_S)
    with closing(Display(tcp)) as display:
        display.show(0)
        next(feed)
        assert feed.choose(engine="none")
        with pytest.raises(UnspeckleError, match="no engine 'prsd'; choose prssd, none"):
            feed.choose(engine="prsd")
        with pytest.raises(UnspeckleError, match="from 0 to 1"):
            feed.choose(strength=50)
        assert list(dict.fromkeys(display.choices)) == [(None, 0.5), ("none", None)]

    viewer_chose = replace(STATUS, choice=EngineChoice("prssd", 1, 0))  # so only the display was restarted
    for status, choices in [(viewer_chose, set()), (STATUS, {("none", 0.5)})]:
        with closing(Display(tcp)) as display:
            display.show(0, status)
            next(feed)
            assert set(display.choices) == choices


def test_one_that_was_busy_when_the_feed_ended_still_hears_of_it(tcp, opened, monkeypatch):
    monkeypatch.setattr("unspeckle.stream.sinks.link.GOODBYE_S", 0)
    feed = opened(Subscriber(tcp))
    with closing(Display(tcp)) as display:
        display.show(0)
        next(feed)
        display.sinks.end_feed(is_last=True)
    assert feed.receive(PATIENCE_S) is None
    assert feed.has_ended


def test_closing_it_ends_another_thread_s_loop(tcp):
    feed = Subscriber(tcp)
    threading.Timer(0.1, feed.close).start()
    assert list(feed) == []


def test_keys_are_needed_beyond_loopback_and_only_the_same_ones_get_in(tcp, opened, tmp_path, monkeypatch):
    for end in (Subscriber, Display):
        with pytest.raises(UnspeckleError, match="unencrypted"):
            end("tcp://*:5557")
    for name in ("ours", "other"):
        make_keys(tmp_path / name)
    display = opened(Display(tcp, tmp_path / "ours"))
    ours, *others = (opened(Subscriber(tcp, keys)) for keys in (tmp_path / "ours", tmp_path / "other", None))
    display.show(0)
    assert np.array_equal(next(ours).pixels, FRAME)
    monkeypatch.setattr("unspeckle.stream.links.choosing.PATIENCE_S", 0.2)
    assert not any(other.receive(0.2) or other.choose(strength=0) for other in others)
    assert display.choices == []


def test_one_whose_socket_has_lost_its_peer_connects_again(tcp, opened):
    """ZeroMQ drops the peer for good after some refused handshakes, as a disconnect does here."""
    display, feed = opened(Display(tcp)), opened(Subscriber(tcp))
    socket = feed._client.link._socket
    socket.disconnect(socket.last_endpoint.decode())
    eventually(lambda: not socket.poll(0, zmq.POLLOUT))
    display.show(0)
    assert np.array_equal(next(feed).pixels, FRAME)


def test_one_that_follows_only_the_manual_s_wire_format(tcp, opened):
    def ask(**request):
        link.send(b"USP\x01" + json.dumps(request).encode())
        header, *parts = link.recv_multipart()
        return json.loads(header[4:]), parts

    display, link = opened(Display(tcp)), opened(zmq.Context.instance().socket(zmq.DEALER))
    link.rcvtimeo = 1000 * PATIENCE_S
    link.connect(tcp)
    display.show(0, status=None)
    reply, (pixels, in_box, _) = ask(kind="frame", run=0, seen=0)
    assert reply["facts"]["treatment"] is None
    x, y, width, height = reply["box"]
    original = np.frombuffer(pixels, np.uint8).reshape(reply["height"], reply["width"]).copy()
    original[y : y + height, x : x + width] = np.frombuffer(in_box, np.uint8).reshape(height, width)
    assert np.array_equal(original, FRAME)
    assert ask(kind="frame", run=reply["run"], seen=reply["number"])[0]["kind"] == "idle"
    assert ask(kind="choose", strength=0.5)[0]["refusal"] == ""
    assert "no engine" in ask(kind="choose", engine="mine.onnx")[0]["refusal"]
    assert display.choices == [(None, 0.5)]


def test_the_example_from_iq_has_its_cyst_at_the_right_depth_and_size(spawn, tcp):
    spawn(sys.executable, EXAMPLES / "iq_to_viewer.py", tcp)
    with Subscriber(tcp) as feed:
        frame = feed.receive(PATIENCE_S)
    middle = frame.pixels[160:280, 170:390]
    rows, _ = np.nonzero(cv2.blur(middle, (9, 9)) < 0.6 * np.median(middle))
    assert (160 + rows.mean()) * frame.pixel_mm.down + 40 * np.cos(np.pi / 6) == pytest.approx(90, abs=1)
    assert len(rows) * np.prod(frame.pixel_mm) == pytest.approx(np.pi * 10**2, rel=0.2)


def test_the_example_s_window_shows_the_frames_and_ends_with_the_feed(spawn, tcp):
    need_module("_tkinter")
    server = spawn(need_program("Xvfb"), "-noreset", "-displayfd", 1, "-screen", 0, "320x240x24")
    screen = ":" + server.stdout.readline().strip()
    example = spawn(sys.executable, EXAMPLES / "subscriber.py", tcp, env=os.environ | {"DISPLAY": screen})
    with closing(Display(tcp)) as display:

        def is_on_screen():
            display.show(0)
            time.sleep(0.1)
            return FRAME[48].tobytes() in np.array(ImageGrab.grab(xdisplay=screen))[..., 0].tobytes()

        eventually(is_on_screen)
        display.sinks.end_feed(is_last=True)
    assert example.wait(PATIENCE_S) == 0
