"""Runs the server until a stop signal comes."""

import asyncio
import gc
import logging
import ssl
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from pkgutil import resolve_name
from typing import Any, cast
from urllib.parse import quote

from acp.http.protocol import ACP_ENDPOINT_PATH
from hypercorn.asyncio import serve  # pyright: ignore[reportUnknownVariableType]
from hypercorn.config import Config, Sockets

from .....tools.workspace.process import in_background
from ....base.errors import UsageError
from ....base.signals import on_stop_signal
from ....diagnostics import logger
from ....sessions.backend import Backend
from ....wiring import Wiring
from ..lines import MAX_LINE
from .guard import Guard
from .options import Options
from .routes import Routes
from .sockets import Listener, with_back_pressure

SHUTDOWN_TIMEOUT = 0.3  # Seconds that the streams get to end at shutdown, once their last replies are queued.
SESSION_CLOSE_TIME = 0.02  # Seconds that a stop may take for each open session, whose log is synced.
# A closed connection leaves old objects that refer to each other. With the thresholds that suit the start of a command,
# those of thousands of connections would wait for a full collection.
GC_THRESHOLDS = (50_000, 2, 2)


def new_loop() -> asyncio.AbstractEventLoop:
    """The loop to run `serve_network` in."""
    if sys.platform == "win32":
        from .windows_loop import WindowsLoop

        return WindowsLoop()
    return asyncio.new_event_loop()


async def serve_network(wiring: Wiring, options: Options, token: str, announce: Callable[[str], None]) -> None:
    guard, config, manager = Guard(options, token), _Config(options), wiring.manager()
    routes = Routes(wiring, manager, config.listener, options.max_connections)
    app, stop = guard.wrap(with_back_pressure(routes.app(), config.listener)), asyncio.Event()
    asyncio.get_running_loop().set_exception_handler(_log_loop_error)
    gc.freeze()  # The imported objects are never freed, so the garbage collector can skip them.
    gc.set_threshold(*GC_THRESHOLDS)

    async def free_unused_until_stopped() -> None:
        while not stop.is_set():
            try:
                routes.drop_timed_out(options.client_timeout)
                await manager.unload_idle(options.idle_timeout)
            except Exception:  # A failure in one session must not stop the server.
                logger.exception("Could not free an idle session or a silent client")
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), min(options.client_timeout, options.idle_timeout) / 4)

    async def run_until_stopped() -> None:
        """Hypercorn calls this once it is listening, and shuts down when it returns."""
        announce(f"{config.url}?token={quote(token, safe='', errors='replace')}")
        async with AsyncExitStack() as services:
            for feature in wiring.features:
                if feature.service:
                    service = _run_service(feature.name, feature.service, wiring.backend(manager))
                    await services.enter_async_context(in_background(service))
            await free_unused_until_stopped()
        await manager.close()
        await routes.close()
        asyncio.get_running_loop().call_later(SHUTDOWN_TIMEOUT, config.listener.disconnect_all)

    with on_stop_signal(stop.set, lambda: len(manager.sessions) * SESSION_CLOSE_TIME):
        try:
            await serve(cast(Any, app), config, shutdown_trigger=run_until_stopped)
        finally:
            await manager.close()  # A request may have opened a session at the last moment.


async def _run_service(name: str, target: str, backend: Backend) -> None:
    try:
        await resolve_name(target)(backend)
    except Exception:
        logger.exception("The service of the feature %s has failed, and the server goes on without it", name)


def _log_loop_error(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Ignores two harmless errors: a connection that is cancelled at shutdown, and a client that cuts off TLS."""
    if not isinstance(context.get("exception"), asyncio.CancelledError | ssl.SSLError):
        loop.default_exception_handler(context)


class _Config(Config):
    errorlog = logging.getLogger("hypercorn")  # There is no access log, since a URL can hold the token.
    include_server_header = False
    backlog = 1024
    graceful_timeout = 2 * SHUTDOWN_TIMEOUT
    keep_alive_timeout = 75  # Longer than that of clients, so that no request is sent to a closing connection.
    keep_alive_max_requests = sys.maxsize  # Reaching it would end the streams of an HTTP/2 connection.
    h2_max_concurrent_streams = 900  # Each session takes one, and Hypercorn fails at 1000.
    websocket_max_message_size = MAX_LINE

    def __init__(self, options: Options) -> None:
        self.websocket_ping_interval = options.client_timeout / 4
        if options.tls_cert or options.tls_key:
            self._use_tls(options)
        self.listener = Listener(options)
        host = f"[{options.host}]" if ":" in options.host else options.host
        self.url = f"{'wss' if self.ssl_enabled else 'ws'}://{host}:{self.listener.getsockname()[1]}{ACP_ENDPOINT_PATH}"

    def create_sockets(self) -> Sockets:
        return Sockets([self.listener], [], []) if self.ssl_enabled else Sockets([], [self.listener], [])

    def _use_tls(self, options: Options) -> None:
        if not (options.tls_cert and options.tls_key):
            raise UsageError("Give both --tls-cert and --tls-key.")
        self.certfile, self.keyfile = str(options.tls_cert), str(options.tls_key)
        self.keyfile_password = ""  # Otherwise OpenSSL would ask for one on the terminal.
        try:
            self.create_ssl_context()
        except OSError as error:
            raise UsageError(
                f"Cannot use the certificate {self.certfile} with the key {self.keyfile}: {error.strerror}. "
                "Give two PEM files that belong together, with no password on the key."
            ) from None
