"""Answers the requests of the page's reviewer.js. Scans and engines are named by our lists, and never by a path."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Generic, Literal, TypeVar

import msgspec
from aiohttp import web

from ...engines.catalogue import ENGINES, find_engine
from ...engines.errors import UnspeckleError
from ...stream.frame import Count, Strength
from ..replay.manifest import printable
from .janitor import temporary_folder
from .orders import Export, Seek

S = TypeVar("S")


class Query(msgspec.Struct):
    file: Count
    run: str | None = None  # the one whose list the page has
    engine: str = ""
    strength: Strength = 1.0
    frame: Count = 0
    last: Count = 0
    beside: str = ""
    kind: Literal[".png", ".mp4", ".mkv", ".tif", "own"] = ".png"


class ReviewServer(ABC, Generic[S]):
    """Of scans of the type S."""

    def __init__(self, engine: str) -> None:
        self.run = secrets.token_hex(8)
        self.first_engine = find_engine(engine).name
        self.engines = {name: name for name in ENGINES} | {self.first_engine: engine}

    @abstractmethod
    def scan(self, number: int) -> S:
        """Raises UnspeckleError if there is none."""

    @abstractmethod
    async def seek(self, scan: S, seek: Seek) -> bytes | int: ...

    @abstractmethod
    async def export(self, scan: S, export: Export) -> bool: ...

    def routes(self) -> list[web.RouteDef]:
        return [self.route("/frame", self._frame), self.route("/export", self._export)]

    def route(
        self, path: str, handler: Callable[[web.Request, Query, S], Awaitable[web.StreamResponse]]
    ) -> web.RouteDef:
        return web.get(path, partial(self._answer, handler), allow_head=False)

    async def _answer(
        self, handler: Callable[[web.Request, Query, S], Awaitable[web.StreamResponse]], request: web.Request
    ) -> web.StreamResponse:
        try:
            query = msgspec.convert(dict(request.query), Query, strict=False)
            if query.run not in (None, self.run):  # its numbers stand for other files
                raise web.HTTPConflict(text="unspeckle was started again. Reload the page.")
            return await handler(request, query, self.scan(query.file))
        except (UnspeckleError, msgspec.ValidationError, OSError) as error:
            raise web.HTTPUnprocessableEntity(text=printable(error)) from error

    def _engine(self, name: str) -> str:
        if name and name not in self.engines:
            raise UnspeckleError(f"there is no engine {name} here; choose another, or give its file as --engine")
        return self.engines[name or self.first_engine]

    async def _frame(self, request: web.Request, query: Query, scan: S) -> web.StreamResponse:
        found = await self.seek(scan, Seek(self._engine(query.engine), query.strength, query.frame))
        if isinstance(found, int):
            return web.json_response({"done": found}, status=202)
        return web.Response(body=found)

    async def _export(self, request: web.Request, query: Query, scan: S) -> web.StreamResponse:
        """If the page gives up, this is cancelled, and the export with it."""
        with temporary_folder() as folder:
            export = Export(
                engine=self._engine(query.engine),
                beside=self._engine(query.beside) if query.beside else None,
                strength=query.strength,
                frames=range(query.frame, max(query.frame, query.last) + 1),
                suffix=None if query.kind == "own" else query.kind,
                folder=folder,
            )
            export.ticket.touch()
            found_tissue = await self.export(scan, export)
            response = web.StreamResponse(headers={"X-Found-Tissue": "yes" if found_tissue else "no"})
            response.content_length = export.file.stat().st_size  # so that a download that is cut off fails
            await response.prepare(request)
            with export.file.open("rb") as file:
                while chunk := file.read(1 << 20):
                    await response.write(chunk)
        return response
