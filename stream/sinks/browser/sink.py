"""Serves the viewer from a thread of its own."""

import asyncio
import secrets
import threading
import time
import webbrowser
from collections.abc import Sequence
from contextlib import suppress

from aiohttp import web

from ...endpoints.addresses import listening_socket
from ...frame import Frame
from ...supervision.run_state import RunState, was_restarted
from ..contract import Sink, SinkContext
from .history import History, Shown
from .serving import has_desktop, viewer_app, viewer_url
from .tab import Tab

ANNOUNCE_AFTER_S = 3.0  # without a frame; sooner would open a tab for runs that fail at once
WAIT_FOR_TAB_S = 10.0


class BrowserSink(Sink):
    has_banners = True

    def __init__(self, name: str, context: SinkContext) -> None:
        self._context = context
        # After a restart, open tabs must find us where we were.
        state = RunState.of_this_run()
        earlier = state.read("viewer", tuple[int, str])
        port, token = earlier or (context.options.port, secrets.token_urlsafe(24))
        host = context.options.host
        listener = listening_socket(host, port, "the viewer", "choose another --port")
        port = listener.getsockname()[1]  # which differs if 0 was asked for
        state.write("viewer", (port, token))
        self.url = viewer_url(host, port, token)

        self._history = History()
        self._clips: dict[int, Sequence[Frame]] = {}  # of the tabs that are frozen
        self._tabs: dict[str, Tab] = {}  # by the name that each has given itself
        self._announced = threading.Lock()
        self._worth_waiting = threading.Event()  # cleared when a tab comes, or when none will
        self._loop = asyncio.new_event_loop()
        routes = [web.get("/frames", self._frames), web.get("/pixels", self._pixels)]
        self._review = context.options.review(self._clips) if context.options.review else None
        if self._review:
            routes += self._review.routes()
        app = viewer_app(host, token, "live", routes)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05, handler_cancellation=True)
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.SockSite(self._runner, listener).start())
        self._loop.call_later(ANNOUNCE_AFTER_S, self._announce)
        threading.Thread(target=self._loop.run_forever, name="viewer", daemon=True).start()

    def get_ready(self, sample: Frame) -> None:
        """Holds a short clip back until the tab that we opened is there to see it."""
        self._announce()
        deadline = time.monotonic() + WAIT_FOR_TAB_S
        while self._worth_waiting.is_set() and time.monotonic() < deadline:
            if self._context.stop.wait(0.02):
                break
        self._worth_waiting.clear()

    def show(self, frame: Frame) -> None:
        self._announce()
        shown = Shown(frame, time.monotonic_ns(), self._context.statistics.shown)
        self._loop.call_soon_threadsafe(self._offer, shown)

    def close(self) -> None:
        with suppress(TimeoutError):
            asyncio.run_coroutine_threadsafe(self._finish(), self._loop).result(0.3)
        self._loop.call_soon_threadsafe(self._loop.stop)
        if self._review:
            self._review.close()

    def _offer(self, shown: Shown) -> None:
        self._history.add(shown, is_watched=bool(self._tabs))
        for tab in self._tabs.values():
            tab.changed.set()

    async def _finish(self) -> None:
        await asyncio.gather(*(tab.end() for tab in self._tabs.values()))
        await self._runner.cleanup()

    def _announce(self) -> None:
        if was_restarted() or not self._announced.acquire(blocking=False):
            return
        print(f"Viewer: {self.url}  (Ctrl-C to stop)", flush=True)
        if self._context.options.open_browser and has_desktop():
            self._worth_waiting.set()
            threading.Thread(target=self._open_tab, daemon=True).start()

    def _open_tab(self) -> None:
        if not webbrowser.open(self.url):
            self._worth_waiting.clear()

    async def _frames(self, request: web.Request) -> web.StreamResponse:
        connection = web.WebSocketResponse(compress=False, max_msg_size=4096, timeout=0.1)
        await connection.prepare(request)
        name = request.query.get("tab", "")
        tab = self._tabs[name] = Tab(connection, self._context, self._history, self._clips)
        self._worth_waiting.clear()
        try:
            await tab.serve()
        finally:
            self._tabs.pop(name, None)
        return connection

    async def _pixels(self, request: web.Request) -> web.StreamResponse:
        tab = self._tabs.get(request.query.get("tab", ""))
        if tab is None:
            raise web.HTTPNotFound(text="There is no such tab.")
        return await tab.stream(request)
