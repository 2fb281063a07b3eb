"""The conversation with one open tab. It asks for each frame, so a slow tab skips and never lags.

It talks over a WebSocket, but the frames that it asks for come in one endless HTTP response. That costs the same,
except under a browser's developer tools or automation, which make a WebSocket's bytes over ten times as dear.
"""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import msgspec
from aiohttp import WSMsgType, web

from ....engines.pixels.depth import BitDepth
from ...endpoints.addresses import is_loopback
from ...frame import Frame, Name, Strength
from ...monitoring.trace import Painted
from ..contract import SinkContext
from .history import History, Shown
from .packing import Packer

# A browser on this machine takes its time from the worker. So if frames were late while a tab was busy with one, it
# rests for twice as long. It then disturbs about a third of the frames, which is too few to move the governor.
REST_PER_WORK = 2
LONGEST_REST_S = 0.4
SENT_KEPT = 4  # a page may freeze, or change its view, while newer frames are on their way


class Next(msgspec.Struct, tag="next"):
    original: bool  # the page's view needs it too
    paint_ms: Annotated[float, msgspec.Meta(ge=0, le=1e9)] | None = None  # of the previous frame


class Again(msgspec.Struct, tag="again"):
    """A frame once more, with its original: for a view change while the picture stands."""

    serial: int


class Choose(msgspec.Struct, tag="choose"):
    """Only what the user has changed."""

    engine: Name | None = None
    strength: Strength | None = None


class Freeze(msgspec.Struct, tag="freeze"):
    """Keeps the seconds up to that frame as a clip, until the tab resumes or goes."""

    serial: int


class Resume(msgspec.Struct, tag="resume"):
    pass


class Pulse(msgspec.Struct, tag="pulse"):
    """A frozen page gets no frames, so it asks whether they still come."""

    asked_at: float  # on the page's clock


Message = Next | Again | Choose | Freeze | Resume | Pulse
_messages = msgspec.json.Decoder(Message)


class Tab:
    def __init__(
        self, socket: web.WebSocketResponse, context: SinkContext, history: History, clips: dict[int, Sequence[Frame]]
    ) -> None:
        """While it is frozen, its clip is among `clips`."""
        self._socket = socket
        self._context = context
        self._history = history
        self._clips = clips
        self._clip_number = secrets.randbits(48)  # so that it is no other run's, and fits a JavaScript number
        self._depth = BitDepth()
        self._sent: deque[Shown] = deque(maxlen=SENT_KEPT)
        self._request: Next | None = None
        self._response: web.StreamResponse | None = None  # the one that the page reads
        self._asked_ns = time.monotonic_ns()  # opening the socket counts as the first request
        self._is_over = False
        self._is_on_this_machine = True
        self._sent_at_s = 0.0
        self._late_before = 0  # the count of late frames when the last one was sent
        self._encode_ms = 0.0
        self.changed = asyncio.Event()

    async def serve(self) -> None:
        try:
            async for message in self._socket:
                if message.type is WSMsgType.TEXT:
                    with suppress(msgspec.DecodeError, ConnectionError):
                        await self._hear(_messages.decode(message.data))
        finally:
            self._clips.pop(self._clip_number, None)
            self._is_over = True
            self.changed.set()

    async def stream(self, request: web.Request) -> web.StreamResponse:
        """Answers each `Next`. A page ends this while it is hidden, and starts it afresh.

        We may hear of that end only after the new start, and the page may not have read the last frame before it.
        So only the latest response answers, and it begins with the newest frame even if an earlier one had that.
        """
        response = self._response = web.StreamResponse(headers={"Content-Type": "application/octet-stream"})
        self._is_on_this_machine = is_loopback(request.remote or "")
        packer = Packer()
        last: Shown | None = None
        self._request = None
        with suppress(ConnectionError):
            await response.prepare(request)
            while await self.changed.wait() and not self._is_over and response is self._response:
                self.changed.clear()
                wanted = self._request
                newest = self._history.newest
                if wanted and newest and newest is not last:
                    last = newest
                    self._request = None
                    self._sent.append(newest)
                    self._late_before = self._context.statistics.late
                    self._sent_at_s = time.monotonic()
                    message = self._packed(packer, newest, "next", original=wanted.original)
                    self._encode_ms = 1000 * (time.monotonic() - self._sent_at_s)
                    await response.write(message)
        return response

    async def end(self) -> None:
        """Leaves the page with the last frame, in a form that serves every view."""
        with suppress(ConnectionError):
            if last := self._history.newest:
                await self._socket.send_bytes(self._packed(Packer(), last, "end", original=True))
            await self._socket.close()

    async def _hear(self, message: Message) -> None:
        match message:
            case Next():
                self._asked_ns = time.monotonic_ns()
                if message.paint_ms is not None:
                    self._record_paint(message.paint_ms)
                    await self._make_way_for_late_frames()
                self._request = message
                self.changed.set()
            case Again():
                if shown := self._sent_as(message.serial):
                    await self._socket.send_bytes(self._packed(Packer(), shown, "again", original=True))
            case Choose():
                self._context.choose(message.engine, message.strength)
            case Freeze():
                await self._freeze(self._sent_as(message.serial))
            case Resume():
                self._clips.pop(self._clip_number, None)
            case Pulse():
                await self._answer_pulse(message.asked_at)

    def _sent_as(self, serial: int) -> Shown | None:
        return next((shown for shown in self._sent if shown.serial == serial), None)

    async def _freeze(self, last: Shown | None) -> None:
        """With no frames if the page's own came from a display before this one."""
        frames = [each.frame for each in self._history.up_to(last)] if last else []
        if frames:
            self._clips[self._clip_number] = frames
        times_ms = [(frame.facts.captured_ns - frames[-1].facts.captured_ns) / 1e6 for frame in frames]
        await self._socket.send_json({"type": "clip", "file": self._clip_number, "timesMs": times_ms})

    async def _answer_pulse(self, asked_at: float) -> None:
        if newest := self._history.newest:
            captured_at = asked_at - (time.monotonic_ns() - newest.frame.facts.captured_ns) / 1e6
            failures = self._context.statistics.failures
            await self._socket.send_json({"type": "pulse", "capturedAt": captured_at, "failures": failures})

    def _record_paint(self, paint_ms: float) -> None:
        self._context.statistics.paint.add(paint_ms)
        if self._context.trace and self._sent:
            number = self._sent[-1].frame.facts.tally.captured
            self._context.trace.add(Painted(number, self._encode_ms, paint_ms))

    async def _make_way_for_late_frames(self) -> None:
        if self._is_on_this_machine and self._context.statistics.late > self._late_before:
            await asyncio.sleep(min(LONGEST_REST_S, REST_PER_WORK * (time.monotonic() - self._sent_at_s)))

    def _packed(self, packer: Packer, shown: Shown, why: str, *, original: bool) -> bytes:
        frame = shown.frame
        facts = frame.facts
        statistics = self._context.statistics
        more = {
            "why": why,
            "serial": shown.serial,
            # From the page's own request, so that it can tell age on its own clock, however late it reads this.
            "capturedAfterAskMs": (facts.captured_ns - self._asked_ns) / 1e6,
            "latencyMs": (shown.at_ns - facts.captured_ns) / 1e6,
            "budgetMs": statistics.budget_ms,
            "dropped": dict(statistics.counter.dropped),
            "failures": statistics.failures,
        }
        return packer.pack(frame, self._depth.follow(frame.pixels, facts.used_bits), original, more)
