"""Frames from a `Publisher` in another process."""

from collections.abc import Iterator
from contextlib import closing
from threading import Event

from ..links.inlet import Delivery, Ending, Inlet
from .contract import Capture, Playback


class LinkSource:
    def __init__(self, name: str, playback: Playback) -> None:
        self._inlet = Inlet(name)

    def preview(self) -> None:
        return None

    def captures(self, stop: Event) -> Iterator[Capture]:
        with closing(self._inlet) as inlet:
            while not stop.is_set() and not isinstance(got := inlet.receive(), Ending):
                if isinstance(got, Delivery) and not got.frame.facts.rehearsal:
                    yield Capture(got.frame.pixels, got.frame.facts.captured_ns, got.frame.facts.source_time_s)
