"""Frames from a `Publisher` in another process."""

from collections.abc import Iterator
from contextlib import closing
from threading import Event

from ..ledger import Ledger
from ..links.inlet import Ending, Inlet
from ..links.keys import load_keys
from .contract import Arrival, Capture, Dropped, Malformed, Playback


class LinkSource:
    def __init__(self, name: str, playback: Playback) -> None:
        self._inlet = Inlet(name, load_keys(playback.keys))

    def preview(self) -> None:
        return None

    def captures(self, stop: Event) -> Iterator[Arrival]:
        ledger = Ledger("source_busy")
        with closing(self._inlet) as inlet:
            while not stop.is_set():
                got = inlet.receive()
                if inlet.link.malformed:
                    inlet.link.malformed -= 1
                    yield Malformed()
                if isinstance(got, Ending):
                    return
                if got and not (facts := got.frame.facts).rehearsal:
                    ledger.enter(facts.tally, got.run, with_frame=True)
                    while ledger.dropped:
                        yield Dropped(*ledger.dropped.popitem())
                    yield Capture(got.frame.pixels, facts.captured_ns, facts.source_time_s, facts.igtl)
