"""The conversation with one open tab. It asks for each frame, so a slow tab skips and never lags.

It talks over a WebSocket, but the frames that it asks for come in one endless HTTP response. That costs the same,
except under a browser's developer tools or automation, which make a WebSocket's bytes over ten times as dear.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

import msgspec
from aiohttp import WSMsgType, web

from ....engines.pixels.depth import BitDepth
from ...frame import Frame, Name, Strength
from ...monitoring.trace import Painted
from ..contract import SinkContext
from .packing import Packer

# How much a frozen page can look back on. It has at least two frames, as it may freeze while one is on its way.
HISTORY_NS = 5_000_000_000
HISTORY_BYTES = 128 << 20
FEWEST_KEPT = 2
# A browser on this machine takes its time from the worker. So if frames were late while a tab was busy with one, it
# rests for twice as long. It then disturbs about a third of the frames, which is too few to move the governor.
REST_PER_WORK = 2
LONGEST_REST_S = 0.4


class Next(msgspec.Struct, tag="next"):
    original: bool  # the page's view needs it too
    paint_ms: Annotated[float, msgspec.Meta(ge=0, le=1e9)] | None = None  # of the previous frame


class Again(msgspec.Struct, tag="again"):
    """A frame once more, with its original: for a view change while the picture stands."""

    number: int


class Choose(msgspec.Struct, tag="choose"):
    """Only what the user has changed."""

    engine: Name | None = None
    strength: Strength | None = None


_messages = msgspec.json.Decoder(Next | Again | Choose)


@dataclass(frozen=True, eq=False)
class Shown:
    frame: Frame
    at_ns: int
    serial: int  # among those shown


class Tab:
    def __init__(self, socket: web.WebSocketResponse, context: SinkContext, newest: Callable[[], Shown | None]) -> None:
        self._socket = socket
        self._context = context
        self._newest = newest
        self._depth = BitDepth()
        self._sent: deque[Shown] = deque()  # of which a frozen page may want the originals
        self._request: Next | None = None
        self._asked_ns = time.monotonic_ns()  # opening the socket counts as the first request
        self._is_over = False
        self._sent_at_s = 0.0
        self._late_before = 0  # the count of late frames when the last one was sent
        self._encode_ms = 0.0
        self.changed = asyncio.Event()

    async def serve(self) -> None:
        try:
            async for message in self._socket:
                if message.type is WSMsgType.TEXT:
                    with suppress(msgspec.DecodeError):
                        await self._hear(_messages.decode(message.data))
        finally:
            self._is_over = True
            self.changed.set()

    async def stream(self, request: web.Request) -> web.StreamResponse:
        """Answers each `Next`. A page ends this while it is hidden, and starts it afresh."""
        response = web.StreamResponse(headers={"Content-Type": "application/octet-stream"})
        packer = Packer()
        self._request = None
        with suppress(ConnectionError):
            await response.prepare(request)
            while await self.changed.wait() and not self._is_over:
                self.changed.clear()
                wanted = self._request
                newest = self._newest()
                if wanted and newest and newest not in self._sent:
                    self._request = None
                    self._remember(newest)
                    self._late_before = self._context.statistics.late
                    self._sent_at_s = time.monotonic()
                    message = self._packed(packer, newest, "next", original=wanted.original)
                    self._encode_ms = 1000 * (time.monotonic() - self._sent_at_s)
                    await response.write(message)
        return response

    async def end(self) -> None:
        """Leaves the page with the last frame, in a form that serves every view."""
        with suppress(ConnectionError):
            if last := self._newest():
                await self._socket.send_bytes(self._packed(Packer(), last, "end", original=True))
            await self._socket.close()

    async def _hear(self, message: Next | Again | Choose) -> None:
        if isinstance(message, Choose):
            self._context.choose(message.engine, message.strength)
        elif isinstance(message, Next):
            self._asked_ns = time.monotonic_ns()
            if message.paint_ms is not None:
                self._record_paint(message.paint_ms)
                await self._make_way_for_late_frames()
            self._request = message
            self.changed.set()
        else:
            for shown in [shown for shown in self._sent if shown.frame.facts.tally.captured == message.number]:
                await self._socket.send_bytes(self._packed(Packer(), shown, "again", original=True))

    def _record_paint(self, paint_ms: float) -> None:
        self._context.statistics.paint.add(paint_ms)
        if self._context.trace and self._sent:
            number = self._sent[-1].frame.facts.tally.captured
            self._context.trace.add(Painted(number, self._encode_ms, paint_ms))

    async def _make_way_for_late_frames(self) -> None:
        if self._context.statistics.late > self._late_before:
            await asyncio.sleep(min(LONGEST_REST_S, REST_PER_WORK * (time.monotonic() - self._sent_at_s)))

    def _remember(self, newest: Shown) -> None:
        self._sent.append(newest)
        most = HISTORY_BYTES // (2 * newest.frame.pixels.nbytes)  # each frame has its original too
        while len(self._sent) > FEWEST_KEPT:
            is_too_old = newest.at_ns - self._sent[0].at_ns > HISTORY_NS
            if len(self._sent) <= most and not is_too_old:
                break
            self._sent.popleft()

    def _packed(self, packer: Packer, shown: Shown, why: str, *, original: bool) -> bytes:
        frame = shown.frame
        facts = frame.facts
        statistics = self._context.statistics
        more = {
            "why": why,
            "serial": shown.serial,
            "keptFrom": self._sent[0].frame.facts.tally.captured if self._sent else 0,
            # From the page's own request, so that it can tell age on its own clock, however late it reads this.
            "capturedAfterAskMs": (facts.captured_ns - self._asked_ns) / 1e6,
            "latencyMs": (shown.at_ns - facts.captured_ns) / 1e6,
            "budgetMs": statistics.budget_ms,
            "dropped": dict(statistics.counter.dropped),
            "failures": statistics.failures,
        }
        return packer.pack(frame, self._depth.follow(frame.pixels, facts.used_bits), original, more)
