"""Keeps one request outstanding on a link, through the publisher's silences and restarts."""

import time
from contextlib import suppress

import zmq

from ..frame import Frame
from . import wire
from .clock import ClockOffset
from .keys import Keys
from .shared_memory import Inbox
from .sockets import connected

POLL_MS = 50
SILENCE_NS = 250_000_000  # a publisher answers within 100 ms, if only to say IDLE
LONGEST_SILENCE_NS = 4_000_000_000


class Requester:
    def __init__(self, address: str, keys: Keys | None, *, share_memory: bool = False) -> None:
        self._address = address
        self._keys = keys
        self._socket = connected(address, wire.MAX_PART_BYTES, keys)
        self.inbox = Inbox() if share_memory else None
        self._memory_just_failed = False
        self.malformed = 0
        self.clock = ClockOffset()
        self.heard_ns = time.monotonic_ns()
        self._asked_ns: int | None = None
        self._patience_ns = SILENCE_NS

    @property
    def is_waiting(self) -> bool:
        """A request has gone out, and its reply has not been read."""
        return self._asked_ns is not None

    def ask(self, request: wire.AnyRequest, patience_ms: int = POLL_MS) -> tuple[wire.AnyReply | None, Frame | None]:
        """The reply, if it comes soon. While one is due, `request` is not sent."""
        if self._asked_ns is None:
            self._asked_ns = time.monotonic_ns()
            # After a refused handshake the socket has no peer, and would wait for ever. That counts as a silence.
            with suppress(zmq.Again):
                self._socket.send_multipart(wire.encode(request), zmq.DONTWAIT)
        if not self._socket.poll(patience_ms):
            if time.monotonic_ns() - self._asked_ns > self._patience_ns:
                self._start_over()
            return None, None
        parts = [part.buffer for part in self._socket.recv_multipart(copy=False)]
        self.heard_ns = time.monotonic_ns()
        asked_ns = self._asked_ns
        self._asked_ns = None
        try:
            header, frame = wire.decode_reply(parts, self.inbox.take if self.inbox else None)
        except OSError:  # the next request gets the frame again
            if self._memory_just_failed:  # once may be the publisher's death, but twice is out of reach
                self.inbox = None
            self._memory_just_failed = True
            return None, None
        except wire.MalformedError:
            self.malformed += 1
            time.sleep(0.005)  # a publisher may repeat it to every request
            return None, None
        if frame is not None:
            self._memory_just_failed = False
        self.clock.observe(asked_ns, header.asked_ns, header.sent_ns, self.heard_ns)
        round_trip_ns = self.heard_ns - asked_ns
        self._patience_ns = min(max(SILENCE_NS, 2 * round_trip_ns), LONGEST_SILENCE_NS)
        return header, frame

    def _start_over(self) -> None:
        """The request died with its publisher, or a large frame needs longer than we allowed."""
        self._patience_ns = min(2 * self._patience_ns, LONGEST_SILENCE_NS)
        self._socket.close()
        self._socket = connected(self._address, wire.MAX_PART_BYTES, self._keys)
        self._asked_ns = None

    def close(self) -> None:
        self._socket.close()
