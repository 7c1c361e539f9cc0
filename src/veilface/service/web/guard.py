"""What holds for every request: strict headers, no other site's writes, a bounded body, a count."""

import asyncio
import time

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from veilface.service.web.problems import RequestError
from veilface.service.web.store.tallies import Tallies

SMALL_BODY = 64_000
BODY_SECONDS = 60
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_ALWAYS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


class Guard:
    """A route that takes photos raises `state.max_body`, and an attempt sets `state.reason`."""

    def __init__(self, app: ASGIApp, tallies: Tallies) -> None:
        self._app, self._tallies = app, tallies

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, state = time.perf_counter(), scope.setdefault("state", {})
        status, received, arrived = 500, 0, False

        async def bounded() -> Message:
            nonlocal received, arrived
            if arrived:  # A long response waits here to hear of a disconnection.
                return await receive()
            limit = state.get("max_body", SMALL_BODY)
            if max(received, _declared_length(scope)) <= limit:
                try:
                    async with asyncio.timeout(start + BODY_SECONDS - time.perf_counter()):
                        message = await receive()
                except TimeoutError:
                    slow = f"the request took over {BODY_SECONDS} s to arrive"
                    raise RequestError(408, "too_slow", slow) from None
                if (received := received + len(message.get("body", b""))) <= limit:
                    arrived = not message.get("more_body")
                    return message
            raise RequestError(413, "too_large", f"this request may have at most {limit:,} bytes")

        async def stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *_ALWAYS]
            await send(message)

        try:
            await self._app(scope, bounded, stamped)
        finally:
            if route := state.get("route"):
                seconds = time.perf_counter() - start
                self._tallies.count(route, status, state.get("reason", ""), seconds)
        return None


async def admit(request: Request) -> None:
    """Refuse a change that another site's page asks for. No cookie exists for it to ride on."""
    request.state.route = request.scope["route"].name
    if request.method not in ("GET", "HEAD") and _from_elsewhere(request.headers):
        raise RequestError(403, "cross_site", "another site's page may not call this service")


def _from_elsewhere(headers: Headers) -> bool:
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")


def _declared_length(scope: Scope) -> int:
    length = Headers(scope=scope).get("content-length", "")
    return int(length[:20]) if length.isdecimal() else 0
