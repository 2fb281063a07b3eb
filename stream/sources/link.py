"""Frames from a `Publisher` in another process."""

from collections.abc import Iterator
from contextlib import closing
from threading import Event

from ..frame import Frame
from ..links.keys import load_keys
from ..links.subscriber import Ending, Subscriber
from ..monitoring.drop_counter import DropCounter
from .contract import Arrival, Capture, Dropped, Malformed, Playback


class LinkSource:
    def __init__(self, name: str, playback: Playback) -> None:
        self._subscriber = Subscriber(name, load_keys(playback.keys))

    def preview(self) -> None:
        return None

    def captures(self, stop: Event) -> Iterator[Arrival]:
        counter = DropCounter("source_busy")
        with closing(self._subscriber) as subscriber:
            while not stop.is_set():
                got = subscriber.receive()
                if subscriber.link.malformed:
                    subscriber.link.malformed -= 1
                    yield Malformed()
                if isinstance(got, Ending):
                    return
                if got is None or got.frame.facts.warm_up:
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
        igtl=facts.igtl,
        bits=facts.used_bits,
        pixel_aspect=facts.pixel_aspect,
        spacing=facts.spacing,
    )
