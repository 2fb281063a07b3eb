"""Reads the `timecode` source's picture back from a camera or grabber."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

from ...engines.errors import UnspeckleError
from ...engines.pixels.depth import BitDepth
from ...stream.sources import open_source
from ...stream.sources.contract import Capture, Playback
from ...stream.sources.timecode import PERIOD_MS, read_time_ms


class GlassReader:
    def __init__(self, source: str) -> None:
        self._source = open_source(source, Playback())
        self._first_seen_ms: dict[int, float] = {}

    def read(self, running: Callable[[], bool]) -> None:
        stop = threading.Event()
        outcome = Future[None]()

        def watch() -> None:
            depth = BitDepth()
            try:
                for arrival in self._source.captures(stop):
                    if not isinstance(arrival, Capture):
                        continue
                    shown_ms = read_time_ms(depth.eight_bit(arrival.pixels, arrival.bits))
                    if shown_ms is not None:
                        # A camera faster than the screen sees each code several times.
                        self._first_seen_ms.setdefault(shown_ms, arrival.captured_ns / 1e6)
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=watch, name="glass", daemon=True).start()
        while running() and not outcome.done():
            time.sleep(0.05)
        stop.set()
        if outcome.done():
            outcome.result()

    def delays_ms(self) -> list[float]:
        if not self._first_seen_ms:
            raise UnspeckleError("the source never showed the time code; point it at the picture's top left corner")
        return [(seen_ms - shown_ms) % PERIOD_MS for shown_ms, seen_ms in dict(self._first_seen_ms).items()]
