"""What the live viewer and `unspeckle view` share: the page, its address, and the form of a picture."""

import mimetypes
import os
import socket
import sys
from collections.abc import Mapping
from pathlib import Path

import msgspec
from aiohttp import web

from ....engines.pixels.depth import eight_bit
from ...endpoints.addresses import is_loopback
from ...frame import Frame
from .access import gate

PAGE = Path(__file__).resolve().parent / "page"  # an editable install is made of links, which are not served


def viewer_app(host: str, token: str, mode: str, routes: list[web.RouteDef]) -> web.Application:
    """`mode` names the page's module that drives it."""
    page = (PAGE / "index.html").read_text(encoding="utf-8").replace("MODE", mode)

    async def index(request: web.Request) -> web.StreamResponse:
        return web.Response(text=page, content_type="text/html")

    mimetypes.add_type("text/javascript", ".js")  # Windows may have it as plain text, which no browser runs
    app = web.Application(middlewares=[gate(None if is_loopback(host) else token)])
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


def packed(frame: Frame, bits: int, with_original: bool, facts: Mapping[str, object]) -> bytes:
    """A length, a JSON header, and 8-bit images, as frames.js reads them."""
    images = [eight_bit(frame.pixels, bits).data]
    if with_original:
        images.append(eight_bit(frame.original, bits).data)
        if frame.filtered_area:
            images.append(frame.filtered_area.tissue_bits.data)
    header = msgspec.json.encode(
        {
            "width": frame.pixels.shape[1],
            "height": frame.pixels.shape[0],
            "channels": 1 if frame.pixels.ndim == 2 else 3,
            "pixelAspect": frame.facts.pixel_aspect,
            # For calipers. A point belongs to the first whose box holds it, and the last is the whole frame.
            "panels": frame.facts.spacing.covering(frame.pixels.shape[1], frame.pixels.shape[0]),
            "withOriginal": with_original,
            "box": frame.filtered_area.box if frame.filtered_area else None,
            "number": frame.facts.tally.captured,
            "applied": frame.facts.engine,
            "filterStatus": frame.facts.filter_status,
            **facts,
        }
    )
    return b"".join([len(header).to_bytes(4, "little"), header, *images])
