"""Refuses requests that have a wrong Host, Origin or token."""

import hmac
import re
from collections.abc import Callable
from contextlib import suppress

from acp.http.protocol import CONNECTION_ID_HEADER
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ....base.errors import UsageError
from ..address import is_loopback
from .options import Options

HEALTH_PATH = "/health"
LOOPBACK = ("localhost", "127.0.0.1", "::1")


def error_response(status: int, reason: str) -> Response:
    return JSONResponse({"error": reason}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)


def is_from_another_machine(request: HTTPConnection) -> bool:
    """A proxy on this machine shows itself in the headers. A tunnel does not, so this must guard nothing."""
    hosts = request.client.host if request.client else "", _without_port(request.headers.get("host", ""))
    return not all(map(is_loopback, hosts)) or any(it in request.headers for it in ("forwarded", "x-forwarded-for"))


class Guard:
    def __init__(self, options: Options, token: str) -> None:
        self._token = token.encode(errors="replace")
        self._hosts = {*LOOPBACK, *map(_without_port, [options.host, *(options.allow_host or ())])}
        self._origins = [*map(_origin, options.allow_origin or ())]

    def wrap(self, app: ASGIApp) -> ASGIApp:
        """The token is checked only after CORS has been handled, since a browser's preflight request has no token."""
        app = CORSMiddleware(
            _checked(app, self._check_token),
            allow_origins=self._origins,
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["*"],
            allow_credentials=True,
            expose_headers=[CONNECTION_ID_HEADER],
        )
        return _checked(app, self._check_host_and_origin)

    def _check_host_and_origin(self, request: HTTPConnection) -> Response | None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        if _without_port(host) not in {*self._hosts, request.scope["server"][0]}:
            return error_response(403, "The Host header is not a name of this server. Add it with --allow-host.")
        if origin not in (None, f"http://{host}", f"https://{host}", *self._origins):
            return error_response(403, "Pages of that Origin may not connect. List it with --allow-origin.")
        return None

    def _check_token(self, request: HTTPConnection) -> Response | None:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        tokens = [request.query_params.get("token", ""), bearer.strip() if scheme.lower() == "bearer" else ""]
        if request.scope["path"] == HEALTH_PATH or any(hmac.compare_digest(it.encode(), self._token) for it in tokens):
            return None
        return error_response(401, "The token is missing or wrong. Send it as ?token= or as Authorization: Bearer.")


def _checked(app: ASGIApp, check: Callable[[HTTPConnection], Response | None]) -> ASGIApp:
    async def checked(scope: Scope, receive: Receive, send: Send) -> None:
        refused = None if scope["type"] == "lifespan" else check(HTTPConnection(scope))
        if refused and scope["type"] == "http":
            with suppress(ClientDisconnect):  # Hypercorn fails on a body that goes on after its response.
                async for _ in Request(scope, receive).stream():
                    pass
        await (refused or app)(scope, receive, send)

    return checked


def _without_port(host: str) -> str:
    match = re.fullmatch(r"\[(.+)\](?::\d+)?|([^:]+):\d+", host)
    return (match[1] or match[2] if match else host).lower()


def _origin(given: str) -> str:
    if not re.fullmatch(r"[\w+.-]+://[^/*]+/?", given):
        raise UsageError(f'--allow-origin takes one origin, such as https://app.example.com, and not "{given}".')
    return given.lower().removesuffix("/")
