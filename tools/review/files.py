"""The server of `unspeckle view`."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from aiohttp import web

from ...engines.errors import UnspeckleError
from ..replay.job import ReplaySettings, own_suffix
from ..replay.manifest import printable
from .orders import Export, Seek
from .reviewer import Reviewer
from .scans import ScanFile
from .server import Query, ReviewServer


class FileReview(ReviewServer[ScanFile]):
    def __init__(self, order: ReplaySettings, files: Sequence[Path], folder: Path) -> None:
        """The page shows the files by their paths from `folder`."""
        settings = order.settings
        super().__init__(settings.engine)
        self._order = order
        self._files = files
        self._folder = folder
        self._reviewer = Reviewer(order)
        self._reviewer.frames.despeckler(settings.engine, settings.strength)  # wrong settings fail now
        self._seeking = ThreadPoolExecutor(1, "review")

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/contents", self._contents), self.route("/file", self._file), *super().routes()]

    def scan(self, number: int) -> ScanFile:
        if number >= len(self._files):
            raise UnspeckleError("there is no such file; reload the page")
        return ScanFile.at(self._files[number], self._order.echoes)

    async def seek(self, scan: ScanFile, seek: Seek) -> bytes | int:
        return await asyncio.wrap_future(self._seeking.submit(self._reviewer.seek, scan, seek))

    async def export(self, scan: ScanFile, export: Export) -> bool:
        return await asyncio.to_thread(self._reviewer.export, scan, export)

    async def _contents(self, request: web.Request) -> web.StreamResponse:
        names = [printable(path.relative_to(self._folder).as_posix()) for path in self._files]
        settings = {"engine": self.first_engine, "strength": self._order.settings.strength}
        return web.json_response({"run": self.run, "files": names, "engines": list(self.engines), **settings})

    async def _file(self, request: web.Request, query: Query, scan: ScanFile) -> web.StreamResponse:
        def describe() -> dict[str, object]:
            recording = scan.open()
            return {"count": recording.count_frames(), "suffix": own_suffix(recording)}

        return web.json_response(await asyncio.to_thread(describe))
