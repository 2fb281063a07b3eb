import errno
import time
from contextlib import closing, suppress
from itertools import cycle
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from running import eventually

from unspeckle.engines.masks.regions import Box
from unspeckle.stream.frame import Facts, FilteredArea, Frame, Tally
from unspeckle.stream.links import server, shared_memory
from unspeckle.stream.links.client import FrameClient
from unspeckle.stream.links.server import FrameServer
from unspeckle.stream.links.shared_memory import Inbox, Outbox
from unspeckle.stream.supervision.run_state import STAGE_VARIABLE

pytestmark = pytest.mark.skipif(not shared_memory.IS_AVAILABLE, reason="stages share memory on Linux only")


@pytest.fixture(autouse=True)
def as_a_stage_of_live(monkeypatch):
    monkeypatch.setenv(STAGE_VARIABLE, "worker")


def buffers():
    """By inode, as those of earlier tests may be let go at any moment."""
    found = set()
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):
            if "unspeckle-frame" in str(descriptor.readlink()):
                found.add(descriptor.stat().st_ino)
    return found


def random_frame(rng, largest):
    height, width = rng.integers(1, largest, 2).tolist()
    kind = (np.uint8, np.uint16)[rng.integers(2)]
    pixels = rng.integers(0, np.iinfo(kind).max, (height, width, 3)[: rng.integers(2, 4)], kind)
    box = Box(width // 2, 0, width - width // 2, height)
    area = FilteredArea(box, ~pixels[box.slices], np.packbits(rng.random(box.area) > 0.5))
    return Frame(pixels, Facts(Tally(1, 1), time.monotonic_ns()), area if rng.integers(2) else None)


def contents(frame):
    area = frame.filtered_area
    arrays = (frame.pixels, area.original, area.tissue_bits) if area else (frame.pixels,)
    return [(each.shape, each.dtype, each.tobytes()) for each in arrays]


def test_frames_of_any_layout_come_whole_and_stay_so(address):
    rng, pairs = np.random.default_rng(0), []
    with (
        closing(FrameServer(address())) as publisher,
        closing(FrameClient(address())) as quick,
        closing(FrameClient(address())) as slow,
    ):
        for index in range(40):
            publisher.publish(sent := random_frame(rng, 4 + 10 * index))
            pairs += [(sent, eventually(each.receive).frame) for each in (quick, slow)[: 1 + (index % 3 == 0)]]
        assert buffers()
        assert quick.link.inbox
    assert all(contents(sent) == contents(got) for sent, got in pairs)


@pytest.mark.parametrize("hindrance", ["tcp", "no memory", "out of reach"])
def test_the_socket_serves_where_memory_cannot(address, monkeypatch, hindrance):
    def refuse(*_):
        raise OSError(errno.ENOMEM, "Cannot allocate memory")

    if hindrance == "no memory":
        monkeypatch.setattr(shared_memory, "_create_memory_file", refuse)
    if hindrance == "out of reach":
        monkeypatch.setattr(Inbox, "take", refuse)
    with (
        closing(FrameServer("tcp://127.0.0.1:*" if hindrance == "tcp" else address())) as publisher,
        closing(FrameClient(publisher.address)) as subscriber,
    ):
        before = buffers()
        publisher.publish(sent := random_frame(np.random.default_rng(1), 300))
        assert contents(eventually(subscriber.receive).frame) == contents(sent)
        assert hindrance == "out of reach" or buffers() <= before


def test_a_buffer_that_is_gone_now_and_then_does_not_end_the_sharing(address, monkeypatch):
    take, fails, rng = Inbox.take, cycle((True, False)), np.random.default_rng(3)
    monkeypatch.setattr(
        Inbox, "take", lambda self, shared: take(self, replace(shared, token=b"died") if next(fails) else shared)
    )
    with closing(FrameServer(address())) as publisher, closing(FrameClient(address())) as subscriber:
        for _ in range(3):
            publisher.publish(sent := random_frame(rng, 50))
            assert contents(eventually(subscriber.receive).frame) == contents(sent)
        assert subscriber.link.inbox


def test_a_descriptor_that_went_to_another_buffer_is_not_read():
    with closing(Outbox(4)) as first:
        gone = first.put([b"mine"])
    with closing(Outbox(4)) as second:
        gone = replace(gone, descriptor=second.put([b"else"]).descriptor)
        with pytest.raises(FileNotFoundError):
            Inbox().take(gone)


def test_a_consumer_that_has_left_holds_no_memory(address, monkeypatch):
    before = buffers()
    with closing(FrameServer(address())) as publisher:
        publisher.publish(random_frame(np.random.default_rng(2), 300))
        subscriber = FrameClient(address())
        eventually(subscriber.receive)
        assert buffers() - before
        monkeypatch.setattr(server, "CONSUMER_GONE_AFTER_NS", 200_000_000)
        subscriber.close()
        del subscriber
        eventually(lambda: buffers() <= before)
