"""Where frames enter the pipeline."""

import secrets
import threading
import time
from typing import Self

from ..engines.arrays import Pixels, checked
from ..engines.errors import UnspeckleError
from .frame import Facts, Frame, Tally
from .links.outlet import Outlet

GOODBYE_S = 2.0


class Feed:
    """Numbers and publishes captured frames, which must not be written to afterwards."""

    def __init__(self, address: str) -> None:
        self.outlet = Outlet(address)
        self.captured = 0
        self._feed = secrets.randbits(52)

    def rehearse(self, pixels: Pixels) -> None:
        self.outlet.publish(Frame(pixels, Facts(self._tally(), time.monotonic_ns(), rehearsal=True)))

    def publish(self, pixels: Pixels, captured_ns: int, source_time_s: float | None) -> None:
        self.captured += 1
        facts = Facts(self._tally(), captured_ns, source_time_s=source_time_s)
        self.outlet.publish(Frame(pixels, facts.stamped("capture")))

    def end(self) -> None:
        self.outlet.end(self._tally(), GOODBYE_S)

    def _tally(self) -> Tally:
        return Tally(self._feed, self.captured, malformed=self.outlet.malformed)


class Publisher:
    """Feeds `unspeckle live ADDRESS` or a worker, for instance from a vendor SDK's callback.

    `send` copies the frame and returns at once, from any thread, whether or not anyone listens.
    """

    def __init__(self, address: str = "tcp://127.0.0.1:5555") -> None:
        self._feed = Feed(address)
        self.address = self._feed.outlet.address  # with the real port, if it was given as *
        self._lock = threading.Lock()
        self._closed = False

    def send(self, frame: Pixels, timestamp_s: float | None = None) -> None:
        """`timestamp_s` is the scanner's own time. It is carried along; age counts from this call."""
        captured_ns = time.monotonic_ns()
        pixels = checked(frame).copy()  # SDKs reuse their buffers
        with self._lock:
            if self._closed:
                raise UnspeckleError("this Publisher is closed; send frames inside its `with` block")
            self._feed.publish(pixels, captured_ns, None if timestamp_s is None else float(timestamp_s))

    def close(self) -> None:
        """Tells consumers that the feed has ended."""
        with self._lock:
            if not self._closed:
                self._closed = True
                self._feed.end()
                self._feed.outlet.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
