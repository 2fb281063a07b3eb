"""Who may see the viewer."""

import secrets

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from ...endpoints.addresses import is_loopback

_COOKIE = "unspeckle-token"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def gate(token: str | None) -> Middleware:
    """Without a token only loopback names are served, which defeats DNS rebinding."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        # Any site that the user has open could otherwise read the socket.
        origin = request.headers.get("Origin")
        if origin is not None and origin.partition("//")[2] != request.host:
            raise web.HTTPForbidden(text="Other sites may not use this viewer.")
        given = request.query.get("token") or request.cookies.get(_COOKIE, "")
        if token is None and not is_loopback(request.url.host or ""):
            raise web.HTTPForbidden(text="Open this viewer as 127.0.0.1 or localhost.")
        if token and not (given.isascii() and secrets.compare_digest(given, token)):
            raise web.HTTPForbidden(text="Open the address that unspeckle printed, with its token.")
        response = await handler(request)
        if not response.prepared:
            response.headers.update(_HEADERS)
            if token:
                response.set_cookie(_COOKIE, token, httponly=True, samesite="Lax")
        return response

    return check
