"""Who may see the viewer."""

import secrets

from aiohttp import web
from aiohttp.typedefs import Handler

from ...endpoints.addresses import is_loopback

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    # For browsers and addresses where a request does not say which site it comes from.
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def guard(app: web.Application, token: str | None) -> None:
    """Covers every route. Without a token only loopback names are served, which defeats DNS rebinding."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if _is_from_other_site(request):
            raise web.HTTPForbidden(text="Other sites may not use this viewer.")
        cookie = f"unspeckle-token-{request.url.port}"  # all the ports of a host share their cookies
        given = request.query.get("token") or request.cookies.get(cookie, "")
        if token is None and not is_loopback(request.url.host or ""):
            raise web.HTTPForbidden(text="Open this viewer as 127.0.0.1 or localhost.")
        if token and not (given.isascii() and secrets.compare_digest(given, token)):
            raise web.HTTPForbidden(text="Open the address that unspeckle printed, with its token.")
        response = await handler(request)
        if token and not response.prepared:
            response.set_cookie(cookie, token, httponly=True, samesite="Strict")
        return response

    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    app.middlewares.append(check)
    app.on_response_prepare.append(add_headers)


def _is_from_other_site(request: web.Request) -> bool:
    """Another port counts as another site. A link to the page itself is let through, as it gives that site nothing."""
    origin = request.headers.get("Origin")
    if origin is not None and origin.partition("//")[2] != request.host:
        return True
    is_link_to_page = request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document"
    return request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none") and not is_link_to_page
