"""Frames from a `Publisher` in another process."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from threading import Event

from ..frame import Frame
from ..links.client import Delivery, Ending, FrameClient
from ..links.keys import load_keys
from ..monitoring.drop_counter import DropCounter
from .contract import Arrival, Capture, Dropped, Malformed, Playback


class LinkSource:
    def __init__(self, name: str, playback: Playback) -> None:
        self._connect = partial(FrameClient, name, load_keys(playback.keys))
        self._connect().close()  # which refuses a wrong address now
        self._ended_run: int | None = None  # its publisher may linger for other consumers

    def preview(self) -> None:
        return None

    def captures(self, stop: Event) -> Iterator[Arrival]:
        counter = DropCounter("source_busy")
        with closing(self._connect()) as client:
            while not stop.is_set():
                got = client.receive()
                if client.link.malformed:
                    client.link.malformed -= 1
                    yield Malformed()
                if got and got.run == self._ended_run:
                    return
                if isinstance(got, Ending) and got.is_last:
                    self._ended_run = got.run
                    return
                if not isinstance(got, Delivery) or got.frame.facts.warm_up:
                    continue
                counter.enter(got.frame.facts.tally, got.run, with_frame=True)
                while counter.dropped:
                    reason, count = counter.dropped.popitem()
                    yield Dropped(reason, count)
                yield _capture(got.frame)


def _capture(frame: Frame) -> Capture:
    facts = frame.facts
    return Capture(
        frame.pixels,
        facts.captured_ns,
        source_time_s=facts.source_time_s,
        is_stream_time=facts.is_stream_time,
        igtl=facts.igtl,
        bits=facts.used_bits,
        pixel_aspect=facts.pixel_aspect,
        spacing=facts.spacing,
    )
