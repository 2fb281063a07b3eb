"""The consuming end of a link."""

import time
from dataclasses import dataclass

from msgspec.structs import replace

from .. import wire
from ..clock import ClockOffset
from ..frame import Frame, Tally, Wish
from .sockets import connected

POLL_MS = 50
SILENCE_NS = 250_000_000  # a publisher says IDLE every 100 ms
LONGEST_SILENCE_NS = 4_000_000_000


@dataclass(frozen=True)
class Delivery:
    frame: Frame
    run: int
    received_ns: int
    waited_ns: int  # since it was published


@dataclass(frozen=True)
class Ending:
    tally: Tally
    run: int


class Inlet:
    def __init__(self, address: str) -> None:
        self._address = address
        self._socket = connected(address, wire.MAX_PART_BYTES)
        self.wish: Wish | None = None  # goes upstream with every request
        self.malformed = 0
        self.clock = ClockOffset()
        self._run = self._seen = 0
        self._asked_ns: int | None = None
        self._patience_ns = SILENCE_NS

    def receive(self) -> Delivery | Ending | None:
        """The newest unseen frame, the final tally once the feed has ended, or None if nothing comes soon."""
        if self._asked_ns is None:
            self._asked_ns = time.monotonic_ns()
            self._socket.send_multipart(wire.encode(wire.Request(self._run, self._seen, self.wish)))
        if not self._socket.poll(POLL_MS):
            if time.monotonic_ns() - self._asked_ns > self._patience_ns:
                self._start_over()
            return None
        parts = [part.buffer for part in self._socket.recv_multipart(copy=False)]
        asked_ns, received_ns, self._asked_ns = self._asked_ns, time.monotonic_ns(), None
        try:
            header, images = wire.decode_reply(parts)
        except wire.MalformedError:
            self.malformed += 1
            time.sleep(0.005)  # a publisher may repeat it to every request
            return None
        self.clock.observe(asked_ns, header.asked_ns, header.sent_ns, received_ns)
        if isinstance(header, wire.End):
            return Ending(header.tally, header.run)
        if isinstance(header, wire.Idle):
            return None
        self._patience_ns = min(max(SILENCE_NS, 2 * (received_ns - asked_ns)), LONGEST_SILENCE_NS)
        self._run, self._seen = header.run, header.number
        offset_ns = self.clock.offset_ns
        facts = replace(
            header.facts,
            captured_ns=header.facts.captured_ns - offset_ns,
            stamps_ns={stage: at_ns - offset_ns for stage, at_ns in header.facts.stamps_ns.items()},
        )
        frame = Frame(images[0], facts, images[1] if len(images) > 1 else None)
        return Delivery(frame, header.run, received_ns, received_ns - (header.published_ns - offset_ns))

    def _start_over(self) -> None:
        """The request died with its publisher, or a large frame needs longer than we allowed."""
        self._patience_ns = min(2 * self._patience_ns, LONGEST_SILENCE_NS)
        self._socket.close()
        self._socket = connected(self._address, wire.MAX_PART_BYTES)
        self._asked_ns = None

    def close(self) -> None:
        self._socket.close()
