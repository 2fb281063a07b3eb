"""Where frames leave the pipeline, for the user's own program."""

import logging
import math
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..engines.errors import UnspeckleError
from ..engines.pixels.arrays import Pixels
from .frame import Frame
from .links.choosing import send_choice
from .links.client import FRESH_MS, Delivery, Ending, FrameClient
from .links.keys import load_keys
from .links.requester import POLL_MS
from .links.wire import ChoiceRequest
from .spacing import PixelSize

log = logging.getLogger(__name__)

LEFT_OVER_AFTER_NS = 1_000_000_000  # a frame that was this old when we began to listen is from a stalled feed


@dataclass(frozen=True, eq=False)
class ReceivedFrame:
    """A frame and what was done to it. Its arrays are the caller's own, to keep or to draw on."""

    pixels: Pixels
    original: Pixels
    number: int  # its place in the feed, from 0. Each feed of a `live --forever` starts anew.
    timestamp_s: float | None  # the source's own time
    pixel_mm: PixelSize | None  # across, then down
    bits: int | None  # that uint16 pixels use, if the source declares it
    engine: str  # "none" if it was not filtered
    strength: float
    provenance: str  # the line that outputs carry. It is empty while the worker is away.
    latency_ms: float  # from its capture until it was handed to the caller


class Subscriber:
    """Reads `unspeckle live --to ADDRESS`. A loop over it waits for each newest frame, and ends with the feed.

    It may start before `live` does, outlives its restarts, and never slows it.
    An address beyond loopback needs `keys`, a file from `unspeckle keys`.
    """

    def __init__(self, address: str = "tcp://127.0.0.1:5557", keys: str | Path | None = None) -> None:
        self._address = address
        self._keys = load_keys(keys)
        self._client = FrameClient(address, self._keys)
        self._listening_since_ns = 0
        self._listened_until_ns = -math.inf
        self._receiving = threading.Lock()
        self._choosing = threading.Lock()
        self._has_ended = False
        self._run = 0  # of the sink that sent the last frame
        self._choice: ChoiceRequest | None = None  # all that has been chosen, to send again after a restart
        self._is_choice_due = False

    @property
    def has_ended(self) -> bool:
        """The feed is over, or this has been closed."""
        return self._has_ended

    def receive(self, timeout_s: float | None = None) -> ReceivedFrame | None:
        """The newest frame that is new to us. None if none comes in time, or once the feed has ended.

        The last frame of a feed that has stood still for over a second is passed over, as it would pass for live.
        """
        deadline = math.inf if timeout_s is None else time.monotonic() + timeout_s
        with self._receiving:
            if time.monotonic_ns() - self._listened_until_ns > LEFT_OVER_AFTER_NS:  # the caller has been away
                self._listening_since_ns = time.monotonic_ns()
            delivery = self._wait_for_frame(deadline)
            self._listened_until_ns = time.monotonic_ns()
        if delivery is None:
            return None
        self._renew_choice(delivery)
        return _received(delivery.frame)

    def choose(self, engine: str | None = None, strength: float | None = None) -> bool:
        """Changes either or both for all sinks, from any thread.

        False if `live` does not answer. The choice is then sent with the next frame that is received.
        """
        if strength is not None and not 0 <= strength <= 1:
            raise UnspeckleError(f"strength must be from 0 to 1, not {strength}")
        news = ChoiceRequest(None if engine is None else str(engine), None if strength is None else float(strength))
        with self._choosing:
            earlier = self._choice or ChoiceRequest()
            whole = ChoiceRequest(
                news.engine or earlier.engine, earlier.strength if strength is None else news.strength
            )
            # What was taken earlier is not sent again, as a viewer may have changed it since.
            was_taken = send_choice(self._address, self._keys, whole if self._is_choice_due else news)
            self._choice = whole
            self._is_choice_due = not was_taken
        if not was_taken:
            log.warning("No answer from %s. The choice will be sent when frames come.", self._address)
        return was_taken

    def close(self) -> None:
        """Also from another thread, whose loop then ends."""
        self._has_ended = True
        with self._receiving:
            self._client.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> ReceivedFrame:
        frame = self.receive()
        if frame is None:
            raise StopIteration
        return frame

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _wait_for_frame(self, deadline: float) -> Delivery | None:
        if self._has_ended:
            return None
        # If the last call gave up waiting, its answer may have lain here since, and there may be a newer frame.
        if self._client.link.is_waiting and (lying := self._take(0)):
            newer = self._take(POLL_MS) if lying.waited_ns > FRESH_MS * 1e6 else None
            return newer or lying
        while not self._has_ended:
            left_ms = 1000 * (deadline - time.monotonic())
            delivery = self._take(round(max(0, min(POLL_MS, left_ms))))
            if delivery or time.monotonic() >= deadline:
                return delivery
        return None

    def _take(self, patience_ms: int) -> Delivery | None:
        got = self._client.receive(patience_ms)
        if isinstance(got, Ending) and got.is_last:
            self._has_ended = True
        if not isinstance(got, Delivery) or got.frame.facts.warm_up:
            return None
        # Not by its age now, or nothing would get through a link on which a frame takes a second.
        published_ns = got.received_ns - got.waited_ns
        return got if published_ns > self._listening_since_ns - LEFT_OVER_AFTER_NS else None

    def _renew_choice(self, delivery: Delivery) -> None:
        """Sends it if it never arrived, or if `live` has started again and knows of no choice."""
        with self._choosing:
            status = delivery.frame.facts.filter_status
            if status:
                if self._run and delivery.run != self._run and status.choice is None:
                    self._is_choice_due = True
                self._run = delivery.run
            if self._choice and self._is_choice_due:
                choice = self._choice
                self._choice = None  # for good, if it is refused
                self._is_choice_due = not send_choice(self._address, self._keys, choice)
                self._choice = choice


def _received(frame: Frame) -> ReceivedFrame:
    facts = frame.facts
    status = facts.filter_status
    return ReceivedFrame(
        pixels=frame.pixels.copy(),
        original=frame.original,
        number=facts.tally.captured - 1,
        timestamp_s=facts.source_time_s,
        pixel_mm=facts.spacing.pixel_mm,
        bits=facts.used_bits,
        engine=facts.engine,
        strength=status.strength if status and status.filtered else 0.0,
        provenance=status.provenance if status else "",
        latency_ms=(time.monotonic_ns() - facts.captured_ns) / 1e6,
    )
