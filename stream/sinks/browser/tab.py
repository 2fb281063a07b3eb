"""The conversation with one open tab. It asks for each frame, so a slow tab skips and never lags."""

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
from .serving import packed

# How much a frozen page can look back on. It has at least two frames, as it may freeze while one is on its way.
HISTORY_NS = 5_000_000_000
HISTORY_BYTES = 128 << 20
FEWEST_KEPT = 2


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
        self._asked_ns = 0
        self._ending = False
        self._encode_ms = 0.0
        self.changed = asyncio.Event()

    async def serve(self) -> None:
        sender = asyncio.create_task(self._send_when_due())
        try:
            async for message in self._socket:
                if message.type is WSMsgType.TEXT:
                    with suppress(msgspec.DecodeError):
                        await self._hear(_messages.decode(message.data))
        finally:
            sender.cancel()

    async def end(self) -> None:
        """Leaves the page with the last frame, in a form that serves every view."""
        self._ending = True
        with suppress(ConnectionError):
            last = self._newest()
            if self._asked_ns and last:
                await self._send(last, "end", original=True)
            await self._socket.close()

    async def _hear(self, message: Next | Again | Choose) -> None:
        if isinstance(message, Choose):
            self._context.choose(message.engine, message.strength)
        elif isinstance(message, Next):
            if message.paint_ms is not None:
                self._record_paint(message.paint_ms)
            self._request = message
            self._asked_ns = time.monotonic_ns()
            self.changed.set()
        else:
            for shown in [shown for shown in self._sent if shown.frame.facts.tally.captured == message.number]:
                await self._send(shown, "again", original=True)

    def _record_paint(self, paint_ms: float) -> None:
        self._context.statistics.paint.add(paint_ms)
        if self._context.trace and self._sent:
            number = self._sent[-1].frame.facts.tally.captured
            self._context.trace.add(Painted(number, self._encode_ms, paint_ms))

    async def _send_when_due(self) -> None:
        with suppress(ConnectionError):
            while await self.changed.wait() and not self._ending:
                self.changed.clear()
                request = self._request
                newest = self._newest()
                if request and newest and newest not in self._sent:
                    self._request = None
                    self._remember(newest)
                    await self._send(newest, "next", original=request.original)

    def _remember(self, newest: Shown) -> None:
        self._sent.append(newest)
        most = HISTORY_BYTES // (2 * newest.frame.pixels.nbytes)  # each frame has its original too
        while len(self._sent) > FEWEST_KEPT:
            is_too_old = newest.at_ns - self._sent[0].at_ns > HISTORY_NS
            if len(self._sent) <= most and not is_too_old:
                break
            self._sent.popleft()

    async def _send(self, shown: Shown, why: str, *, original: bool) -> None:
        frame = shown.frame
        facts = frame.facts
        statistics = self._context.statistics
        started = time.monotonic()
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
        await self._socket.send_bytes(packed(frame, self._depth.follow(frame.pixels, facts.used_bits), original, more))
        self._encode_ms = 1000 * (time.monotonic() - started)
