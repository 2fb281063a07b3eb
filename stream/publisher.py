"""Where frames enter the pipeline."""

import math
import secrets
import threading
import time
from collections import Counter
from pathlib import Path
from typing import Self

from numpy.typing import ArrayLike

from ..engines.errors import UnspeckleError
from ..engines.masks.regions import DeclaredRegion
from ..engines.pixels.arrays import Pixels, checked
from ..engines.pixels.depth import check_bits
from .files.contract import aspect_of
from .frame import Facts, Frame, Tally
from .links.keys import Keys, load_keys
from .links.server import GOODBYE_S, FrameServer
from .sources.contract import Capture
from .spacing import Spacing, checked_size


class Feed:
    """Numbers and publishes captured frames, which must not be written to afterwards."""

    def __init__(self, address: str, keys: Keys | None = None, hints: tuple[DeclaredRegion, ...] = ()) -> None:
        self._hints = hints
        self.server = FrameServer(address, keys)
        self.captured = 0
        self.malformed = 0
        self.unrecorded = 0
        self.recording_failure = ""
        self._first_ns: int | None = None
        self._dropped: Counter[str] = Counter()
        self._feed = secrets.randbits(52)

    def send_warm_up(self, pixels: Pixels) -> None:
        self.server.publish(Frame(pixels, Facts(self._tally(), time.monotonic_ns(), warm_up=True, hints=self._hints)))

    def publish(self, capture: Capture) -> Facts:
        self.captured += 1
        if self._first_ns is None:
            self._first_ns = capture.captured_ns
        facts = Facts(
            self._tally(),
            capture.captured_ns,
            source_time_s=capture.source_time_s,
            is_stream_time=capture.is_stream_time,
            igtl=capture.igtl,
            hints=self._hints,
            used_bits=check_bits(capture.bits),
            elapsed_ns=max(0, capture.captured_ns - self._first_ns),
            pixel_aspect=capture.pixel_aspect,
            spacing=capture.spacing,
        )
        self.server.publish(Frame(capture.pixels, facts.stamped("capture")))
        return facts

    def drop(self, reason: str, count: int) -> None:
        self.captured += count
        self._dropped[reason] += count

    def start_next(self) -> None:
        """Ends this feed but not the link. The next frame is the first of a new one."""
        self.server.pause(self._tally())
        self._feed = secrets.randbits(52)
        self._first_ns = None
        self.captured = 0

    def end(self) -> None:
        self.server.end(self._tally(), GOODBYE_S)

    def _tally(self) -> Tally:
        malformed = self.malformed + self.server.malformed
        return Tally(self._feed, self.captured, dict(self._dropped), malformed, self.unrecorded, self.recording_failure)


class Publisher:
    """Feeds `unspeckle live ADDRESS` or a worker, for instance from a vendor SDK's callback.

    `send` copies the frame and returns at once, from any thread, whether or not anyone listens.
    An address beyond loopback needs `keys`, a file from `unspeckle keys`.
    """

    def __init__(self, address: str = "tcp://127.0.0.1:5555", keys: str | Path | None = None) -> None:
        self._feed = Feed(address, load_keys(keys))
        self.address = self._feed.server.address  # with the real port, if it was given as *
        self._lock = threading.Lock()
        self._closed = False

    def send(
        self,
        frame: Pixels,
        timestamp_s: float | None = None,
        *,
        bits: int | None = None,
        pixel_mm: ArrayLike | None = None,
    ) -> None:
        """`timestamp_s` is the scanner's own time. It is carried along; age counts from this call.

        `bits` declares how many a uint16 frame uses. Without it they are estimated.
        `pixel_mm` is a pixel's size: one number, or (across, down).
        """
        captured_ns = time.monotonic_ns()
        bits = check_bits(bits)
        time_s = None if timestamp_s is None else float(timestamp_s)
        if time_s is not None and not math.isfinite(time_s):
            raise UnspeckleError(f"timestamp_s must be a time in seconds, not {time_s}; give None if there is none")
        size = None if pixel_mm is None else checked_size(pixel_mm)
        aspect = aspect_of(*size) if size else 1.0
        pixels = checked(frame).copy()  # SDKs reuse their buffers
        with self._lock:
            if self._closed:
                raise UnspeckleError("this Publisher is closed; send frames inside its `with` block")
            capture = Capture(pixels, captured_ns, time_s, bits=bits, pixel_aspect=aspect, spacing=Spacing(size))
            self._feed.publish(capture)

    def close(self) -> None:
        """Tells consumers that the feed has ended."""
        with self._lock:
            if not self._closed:
                self._closed = True
                self._feed.end()
                self._feed.server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
