"""The review of a frozen feed, which the display stage serves. What was shown live it has at hand.

Anything else is filtered by a process of its own, which gives way to the live ones. The display could not even load an
engine without holding up its frames.
"""

import asyncio
import multiprocessing
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from aiohttp import web

from ...engines.catalogue import find_engine
from ...engines.errors import UnspeckleError
from ...engines.pixels.depth import BitDepth
from ...engines.settings import Settings
from ...stream.frame import Frame
from ...stream.sinks.browser.packing import Packer
from .orders import Export, Seek
from .retuning import serve_orders
from .scans import Clip
from .server import Query, ReviewServer

IDLE_S = 300.0  # after which the process ends, and its memory is free again


class FrozenReview(ReviewServer[Clip]):
    def __init__(self, settings: Settings, clips: Mapping[int, Sequence[Frame]]) -> None:
        """`clips` has those of the tabs that are frozen."""
        super().__init__(settings.engine)
        self._clips = clips
        self._depth = BitDepth()
        self._process = _ReviewProcess(settings)
        self._asking = ThreadPoolExecutor(1, "review")
        self._idle: asyncio.TimerHandle | None = None

    def routes(self) -> list[web.RouteDef]:
        return [self.route("/shown", self._shown), *super().routes()]

    def close(self) -> None:
        self._asking.shutdown(wait=False, cancel_futures=True)
        self._process.interrupt()

    def scan(self, number: int) -> Clip:
        if number not in self._clips:
            raise UnspeckleError("these frames are no longer kept; resume, and freeze again")
        return Clip(self._clips[number])

    async def seek(self, scan: Clip, seek: Seek) -> bytes | int:
        index = min(seek.index, len(scan.frames) - 1)
        if scan.was_shown_with(index, find_engine(seek.engine).name, seek.strength):
            return self._as_shown(scan, index)
        found: bytes | int = await self._ask(scan, seek)
        return found

    async def export(self, scan: Clip, export: Export) -> bool:
        return bool(await self._ask(scan, export))

    async def _shown(self, request: web.Request, query: Query, clip: Clip) -> web.StreamResponse:
        return web.Response(body=self._as_shown(clip, min(query.frame, len(clip.frames) - 1)))

    def _as_shown(self, clip: Clip, index: int) -> bytes:
        frame = clip.frames[index]
        bits = self._depth.follow(frame.pixels, frame.facts.used_bits)
        return Packer().pack(frame, bits, True, {"index": index, "timeS": clip.times_s[index]})

    async def _ask(self, clip: Clip, order: Seek | Export) -> Any:
        if self._idle:
            self._idle.cancel()
        self._idle = asyncio.get_running_loop().call_later(IDLE_S, self._asking.submit, self._process.end)
        return await asyncio.wrap_future(self._asking.submit(self._process.ask, clip.frames, order))


class _ReviewProcess:
    """For one thread. It starts when it is first asked, and holds one clip."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._running: tuple[BaseProcess, Connection] | None = None
        self._held: list[int] = []  # the capture times of its clip's frames

    def ask(self, frames: Sequence[Frame], order: Seek | Export) -> object:
        _, connection = self._running or self._start()
        times_ns = [frame.facts.captured_ns for frame in frames]
        try:
            if times_ns != self._held:
                for frame in frames:  # one by one, as pickling holds up the display's other threads
                    connection.send(frame)
                self._held = times_ns
            connection.send(order)
            answer = connection.recv()
        except (EOFError, OSError) as error:
            self.end()
            raise UnspeckleError("the process that filters frozen frames has stopped; try again") from error
        if isinstance(answer, Exception):
            raise answer
        return answer

    def interrupt(self) -> None:
        """From any thread. A question that is under way fails at once."""
        if running := self._running:
            running[0].kill()

    def end(self) -> None:
        if self._running:
            process, connection = self._running
            connection.close()
            process.kill()
            process.join()
        self._running = None
        self._held = []

    def _start(self) -> tuple[BaseProcess, Connection]:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=serve_orders, args=(theirs, self._settings), daemon=True)
        process.start()
        theirs.close()
        self._running = (process, ours)
        return self._running
