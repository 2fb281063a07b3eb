"""What the live viewer and `unspeckle view` share: the page and its address."""

import mimetypes
import os
import socket
import sys
from pathlib import Path

from aiohttp import web

from ...endpoints.addresses import is_loopback
from .access import guard

PAGE = Path(__file__).resolve().parent / "page"  # an editable install is made of links, which are not served


def viewer_app(host: str, token: str, mode: str, routes: list[web.RouteDef]) -> web.Application:
    """`mode` names the page's module that drives it."""
    page = (PAGE / "index.html").read_text(encoding="utf-8").replace("MODE", mode)

    async def index(request: web.Request) -> web.StreamResponse:
        return web.Response(text=page, content_type="text/html")

    mimetypes.add_type("text/javascript", ".js")  # Windows may have it as plain text, which no browser runs
    app = web.Application()
    guard(app, None if is_loopback(host) else token)
    app.add_routes([web.get("/", index), *routes, web.static("/", PAGE)])
    return app


def viewer_url(host: str, port: int, token: str) -> str:
    if host in ("0.0.0.0", "::"):
        name = socket.gethostname()
    elif ":" in host:
        name = f"[{host}]"
    else:
        name = host
    query = "" if is_loopback(host) else f"?token={token}"
    return f"http://{name}:{port}/{query}"


def has_desktop() -> bool:
    """Without one, webbrowser would start a text browser in this terminal."""
    return sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys())
