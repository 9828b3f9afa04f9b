"""The sockets under the ASGI server, which can neither tell that a client has gone silent nor hang up on one."""

import socket
import sys
import time
from contextlib import suppress
from ipaddress import ip_address
from typing import Any
from weakref import WeakValueDictionary

from ...base.errors import GalleyError, UsageError
from .options import Options

OPEN_FILES = 10240  # the most that every macOS grants


class Wire(socket.socket):
    """An accepted socket."""

    last_heard = 0.0
    bytes_sent = 0

    def recv(self, *arguments: Any) -> bytes:
        self.last_heard = time.monotonic()
        return super().recv(*arguments)

    def recv_into(self, *arguments: Any, **options: Any) -> int:
        self.last_heard = time.monotonic()
        return super().recv_into(*arguments, **options)

    def send(self, *arguments: Any) -> int:
        self.bytes_sent += (count := super().send(*arguments))
        return count

    def sendmsg(self, *arguments: Any) -> int:
        self.bytes_sent += (count := super().sendmsg(*arguments))
        return count

    def cut(self) -> None:
        with suppress(OSError):
            self.shutdown(socket.SHUT_RDWR)


class Listener(socket.socket):
    def __init__(self, options: Options) -> None:
        host, port = options.host, options.port
        if not (_is_loopback(host) or options.tls_cert or options.insecure):
            raise UsageError(
                f"{host} is not a loopback address, so the token would cross the network in the clear. "
                "Give --tls-cert and --tls-key, or --insecure if something else encrypts the traffic."
            )
        try:
            bound = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            reason = str(error.strerror).partition(" (while")[0]
            raise GalleyError(f"Cannot listen on {host}, port {port}: {reason}. Change --port or --host.") from None
        super().__init__(fileno=bound.detach())
        self.wires = WeakValueDictionary[tuple[str, int], Wire]()  # by the client's address
        _allow_more_files()

    def accept(self) -> tuple[socket.socket, Any]:
        accepted, address = super().accept()
        wire = self.wires[address[:2]] = Wire(fileno=accepted.detach())
        return wire, address

    def cut_all(self) -> None:
        for wire in self.wires.values():
            wire.cut()


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _allow_more_files() -> None:
    """The usual limit, 256 or 1024, is too low for some hundred sessions and their clients."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < OPEN_FILES:
            resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES if hard < 0 else min(OPEN_FILES, hard), hard))
