"""Answers the page's requests. It names files and engines by their place in our lists, and never by a path."""

import asyncio
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec
from aiohttp import web

from ...engines.catalogue import ENGINES, find_engine
from ...engines.errors import UnspeckleError
from ...stream.files import open_recording
from ...stream.frame import Count, Strength
from ...stream.sinks.browser.packing import Packer
from ..replay.job import Replayer, ReplaySettings, own_suffix
from ..replay.manifest import printable
from .frames import Frames, Setting

PATIENCE_S = 0.2  # after so long a seek reports its progress, and may be given up


class Query(msgspec.Struct):
    file: Count
    engine: str = ""
    strength: Strength = 1.0
    frame: Count = 0
    last: Count = 0
    beside: str = ""
    kind: Literal[".png", ".mp4", ".mkv", ".tif", "own"] = ".png"


class Review:
    def __init__(self, order: ReplaySettings, files: Sequence[Path], folder: Path) -> None:
        self._order = order
        self._files = files
        self._folder = folder
        self._first = find_engine(order.settings.engine).name
        self._engines = {name: name for name in ENGINES} | {self._first: order.settings.engine}
        self._frames = Frames(order.settings, order.deinterlace, order.echoes)
        self._thread = ThreadPoolExecutor(1, "review")
        self._frames.despeckler(order.settings.engine, order.settings.strength)  # wrong settings fail now

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/contents", self._contents),
            web.get("/file", partial(self._answer, self._file)),
            web.get("/frame", partial(self._answer, self._frame)),
            web.get("/export", partial(self._answer, self._export)),
        ]

    async def _contents(self, request: web.Request) -> web.StreamResponse:
        names = [printable(path.relative_to(self._folder).as_posix()) for path in self._files]
        settings = {"engine": self._first, "strength": self._order.settings.strength}
        return web.json_response({"files": names, "engines": list(self._engines), **settings})

    async def _answer(
        self, handler: Callable[[web.Request, Query, Path], Awaitable[web.StreamResponse]], request: web.Request
    ) -> web.StreamResponse:
        try:
            query = msgspec.convert(dict(request.query), Query, strict=False)
            are_engines_known = all(name in self._engines for name in (query.engine, query.beside) if name)
            if query.file >= len(self._files) or not are_engines_known:
                raise web.HTTPNotFound(text="There is no such file or engine. Reload the page.")
            return await handler(request, query, self._files[query.file])
        except (UnspeckleError, msgspec.ValidationError, OSError) as error:
            raise web.HTTPUnprocessableEntity(text=printable(error)) from error

    async def _file(self, request: web.Request, query: Query, path: Path) -> web.StreamResponse:
        return web.json_response({"frames": await asyncio.to_thread(lambda: open_recording(path).count_frames())})

    async def _frame(self, request: web.Request, query: Query, path: Path) -> web.StreamResponse:
        setting = Setting(path, self._engines[query.engine or self._first], query.strength)
        found = await asyncio.wrap_future(self._thread.submit(self._frames.seek, setting, query.frame, PATIENCE_S))
        if isinstance(found, int):
            return web.json_response({"done": found}, status=202)
        facts = {"timeS": found.frame.facts.source_time_s}
        return web.Response(body=Packer().pack(found.frame, found.bits, True, facts))

    async def _export(self, request: web.Request, query: Query, path: Path) -> web.StreamResponse:
        settings = replace(
            self._order.settings, engine=self._engines[query.engine or self._first], strength=query.strength
        )
        others = (self._engines[query.beside],) if query.beside else ()
        frames = slice(query.frame, max(query.frame, query.last) + 1)
        order = replace(self._order, settings=settings, compare=bool(others), other_engines=others, frames=frames)
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, "export")
            suffix = await asyncio.to_thread(_write, order, path, output, query.kind)
            response = web.StreamResponse(headers={"X-Suffix": suffix, "Cache-Control": "no-store"})
            await response.prepare(request)
            with output.open("rb") as file:
                while chunk := file.read(1 << 20):
                    await response.write(chunk)
        return response


def _write(order: ReplaySettings, source: Path, output: Path, kind: str) -> str:
    recording = order.open(source)
    suffix = own_suffix(recording) if kind == "own" else kind
    Replayer(order).to_file(recording, output, suffix)
    return suffix
