"""The publishing end of a link: it holds the newest frame for whoever asks."""

import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from typing import NamedTuple

import zmq

from ...engines.pixels.arrays import Layout
from ..frame import EngineChoice, Frame, Tally
from . import wire
from .keys import Keys
from .shared_memory import IS_AVAILABLE, Outbox
from .sockets import bound
from .tracking_log import TrackingLog

IDLE_AFTER_NS = 100_000_000
CONSUMER_GONE_AFTER_NS = 2_000_000_000
GOODBYE_S = 2.0
CONSUMERS_REMEMBERED = 256

Chooser = Callable[[str | None, float | None], str]  # takes an engine and a strength, and gives why not, or ""


def _refuse_choice(engine: str | None, strength: float | None) -> str:
    return "this address takes no choices; subscribe to that of `unspeckle live --to`"


class _Published(NamedTuple):
    number: int
    at_ns: int
    frame: Frame


class _Waiting(NamedTuple):
    seen: int
    since_ns: int
    for_tracking: bool
    can_share: bool = False


class FrameServer:
    """Answers on a thread of its own, so `publish` never waits for a consumer."""

    def __init__(self, address: str, keys: Keys | None = None, choose: Chooser = _refuse_choice) -> None:
        self._choose = choose
        self._resources = ExitStack()
        self._socket = self._resources.enter_context(bound(address, wire.MAX_HEADER_BYTES, keys))
        self.tracking_wanted = threading.Event()
        self._tracking_log = TrackingLog()
        self.address = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)
        self._can_share = IS_AVAILABLE and self.address.startswith("ipc://")
        self.choice: EngineChoice | None = None
        self.malformed = 0
        self.downstream_ms = 0.0  # what the consumer says that a frame takes from here
        self.taken = threading.Event()  # a consumer is done with a frame and has asked for more
        self._run = secrets.randbits(52) + 1
        self._newest: _Published | None = None
        self._ending: Tally | None = None
        self._paused: Tally | None = None
        self._untold: dict[bytes, None] = {}  # the consumers that have not heard of the end, the latest last
        self._all_told = threading.Event()
        self._closing = False
        self._waiting: dict[bytes, _Waiting] = {}
        self._last_heard_ns: dict[bytes, int] = {}
        self._outboxes: dict[bytes, Outbox] = {}
        self._wake_reader, self._wake_writer = socket.socketpair()  # to interrupt the thread's poll
        self._wake_writer.setblocking(False)
        self._thread = threading.Thread(target=self._serve, name="server", daemon=True)
        self._thread.start()

    def publish(self, frame: Frame) -> None:
        """The pixels are sent without a copy, so they must never be written to again."""
        number = self._newest.number + 1 if self._newest else 1
        self._paused = None
        self._newest = _Published(number, time.monotonic_ns(), frame)
        self._wake()

    def track(self, messages: Sequence[bytes], lost: int = 0) -> None:
        """Tracking messages are kept in order, not skipped like frames."""
        self._tracking_log.extend(messages, lost)
        self._wake()

    def pause(self, tally: Tally) -> None:
        """Tells the consumers that this feed is over, and that another may follow."""
        self._paused = tally

    def end(self, tally: Tally, patience_s: float) -> None:
        """Lets the consumers fetch the last frame and hear that it was the last."""
        self._ending = tally
        self._wake()
        self._all_told.wait(patience_s)

    def close(self) -> None:
        self._closing = True
        self._wake()
        self._thread.join()
        self._resources.close()
        self._close_outboxes(list(self._outboxes))
        self._wake_reader.close()
        self._wake_writer.close()

    def _wake(self) -> None:
        with suppress(BlockingIOError):  # the buffer is full, so the thread will wake anyway
            self._wake_writer.send(b"!")

    def _serve(self) -> None:
        poller = zmq.Poller()
        poller.register(self._socket, zmq.POLLIN)
        poller.register(self._wake_reader.fileno(), zmq.POLLIN)
        while not self._closing:
            now_ns = time.monotonic_ns()
            oldest_ns = min((request.since_ns for request in self._waiting.values()), default=now_ns)
            until_idle_ms = (oldest_ns + IDLE_AFTER_NS - now_ns) // 1_000_000 + 1
            ready = dict(poller.poll(max(0, until_idle_ms)))
            if self._wake_reader.fileno() in ready:
                self._wake_reader.recv(4096)
            if self._socket in ready:
                self._hear()
            self._answer()
        if self._ending:
            self._leave_word(self._ending)

    def _leave_word(self, ending: Tally) -> None:
        """A consumer that is too busy to ask in time finds the end in its socket, and does not wait for ever."""
        now_ns = time.monotonic_ns()
        for peer in list(self._untold):
            self._send(peer, wire.encode(wire.End(self._run, now_ns, now_ns, ending)))

    def _hear(self) -> None:
        peer, *parts = self._socket.recv_multipart()
        try:
            request = wire.decode_request(parts)
        except wire.MalformedError:
            self.malformed += 1
            return
        now_ns = time.monotonic_ns()
        if isinstance(request, wire.ChoiceRequest):
            refusal = self._choose(request.engine, request.strength)
            self._send(peer, wire.encode(wire.Chosen(self._run, now_ns, time.monotonic_ns(), refusal)))
            return
        is_of_this_run = request.run == self._run
        if isinstance(request, wire.TrackingRequest):
            seen = request.seen if is_of_this_run else self._tracking_log.start_for_newcomer(now_ns / 1e9)
            self._waiting[peer] = _Waiting(seen, now_ns, for_tracking=True)
            self.tracking_wanted.set()
            return
        seen = request.seen if is_of_this_run else 0
        self._last_heard_ns[peer] = now_ns
        self._remember(peer)
        self._waiting[peer] = _Waiting(
            seen, now_ns, for_tracking=False, can_share=request.can_share and self._can_share
        )
        if request.choice and (self.choice is None or request.choice.made_ns > self.choice.made_ns):
            self.choice = request.choice
        self.downstream_ms = request.downstream_ms
        if seen:
            self.taken.set()

    def _remember(self, peer: bytes) -> None:
        self._untold.pop(peer, None)
        self._untold[peer] = None
        if len(self._untold) > CONSUMERS_REMEMBERED:
            del self._untold[next(iter(self._untold))]

    def _answer(self) -> None:
        ending = self._ending  # these two are read before the newest frame, or they could overtake the last one
        paused = self._paused
        newest = self._newest
        for peer, (seen, since_ns, for_tracking, can_share) in list(self._waiting.items()):
            now_ns = time.monotonic_ns()
            timing = (self._run, since_ns, now_ns)
            if for_tracking:
                if self._tracking_log.newest > seen or now_ns - since_ns >= IDLE_AFTER_NS:
                    self._send(peer, wire.encode(wire.Tracking(*timing, *self._tracking_log.after(seen))))
            elif newest and newest.number > seen:
                self._send_frame(peer, newest, since_ns, can_share)
            elif ending:
                self._send(peer, wire.encode(wire.End(*timing, ending)))
                self._last_heard_ns.pop(peer, None)
                self._untold.pop(peer, None)
            elif now_ns - since_ns >= IDLE_AFTER_NS:
                self._send(peer, wire.encode(wire.Idle(*timing, paused)))
        horizon_ns = time.monotonic_ns() - CONSUMER_GONE_AFTER_NS
        self._last_heard_ns = {peer: at_ns for peer, at_ns in self._last_heard_ns.items() if at_ns > horizon_ns}
        self._close_outboxes(self._outboxes.keys() - self._last_heard_ns.keys())
        if ending and not self._last_heard_ns:
            self._all_told.set()

    def _send_frame(self, peer: bytes, published: _Published, asked_ns: int, can_share: bool) -> None:
        number, at_ns, frame = published
        parts = wire.pixel_parts(frame)
        layout = Layout.of(frame.pixels)
        shared = self._shared(peer, parts) if can_share else None
        header = wire.Picture(
            run=self._run,
            asked_ns=asked_ns,
            sent_ns=time.monotonic_ns(),
            number=number,
            published_ns=at_ns,
            height=layout.height,
            width=layout.width,
            channels=layout.channels,  # type: ignore[arg-type]
            bits=layout.bits,  # type: ignore[arg-type]
            facts=frame.facts,
            box=frame.filtered_area.box if frame.filtered_area else None,
            shared=shared,
        )
        self._send(peer, wire.encode(header, () if shared else parts))

    def _shared(self, peer: bytes, parts: Sequence[wire.Part]) -> wire.SharedParts | None:
        size = sum(map(len, parts))
        if peer in self._outboxes and self._outboxes[peer].capacity < size:
            self._close_outboxes([peer])
        if peer not in self._outboxes:
            try:
                self._outboxes[peer] = Outbox(2 * size)  # room for the area to grow; unused pages cost nothing
            except OSError:
                return None
        return self._outboxes[peer].put(parts)

    def _close_outboxes(self, peers: Iterable[bytes]) -> None:
        for peer in peers:
            self._outboxes.pop(peer).close()

    def _send(self, peer: bytes, parts: list[wire.Part]) -> None:
        self._waiting.pop(peer, None)
        try:
            self._socket.send_multipart([peer, *parts], zmq.DONTWAIT, copy=False)
        except zmq.ZMQError:  # it has left, or does not read
            self._last_heard_ns.pop(peer, None)
