"""The user's own proxy, which Galley uses for a command. No message holds its URL, since that may have a password."""

import asyncio
import urllib.request
from base64 import b64encode
from dataclasses import dataclass, field
from http import HTTPStatus
from urllib.parse import unquote_to_bytes, urlsplit

import h11

from ...permissions.network import Destination
from .streams import Headers, Peer

PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class Upstream:
    host: str
    port: int
    uses_tls: bool
    login: Headers = field(repr=False)

    @classmethod
    def for_destination(cls, destination: Destination, scheme: str) -> "Upstream | None":
        proxies = urllib.request.getproxies()
        setting = proxies.get(scheme) or proxies.get("all")
        if not setting or destination.is_loopback or urllib.request.proxy_bypass(str(destination)):
            return None
        try:
            url = urlsplit(setting if "://" in setting else f"http://{setting}")
            host, usual_port, port = url.hostname, PORTS.get(url.scheme), url.port
        except ValueError:
            raise OSError("the address of the user's proxy is not a valid URL") from None
        if not (host and usual_port):
            raise OSError("the user's proxy is not an http:// or https:// one, and the sandbox can use no other kind")
        credentials = b64encode(unquote_to_bytes(f"{url.username}:{url.password or ''}"))
        login = [(b"Proxy-Authorization", b"Basic " + credentials)] if url.username else []
        return cls(host, port or usual_port, url.scheme == "https", login)

    async def connect(self) -> Peer:
        try:
            return Peer(*await asyncio.open_connection(self.host, self.port, ssl=self.uses_tls or None), h11.CLIENT)
        except (OSError, UnicodeError) as error:
            raise OSError(f"the user's proxy cannot be reached ({type(error).__name__})") from None

    async def open_tunnel(self, proxy: Peer, destination: Destination) -> None:
        target = str(destination)
        await proxy.send(
            h11.Request(method="CONNECT", target=target, headers=[(b"Host", target.encode()), *self.login])
        )
        await proxy.send(h11.EndOfMessage())
        while not isinstance(response := await proxy.receive(), h11.Response):
            pass
        check_login(response.status_code)
        if response.status_code >= HTTPStatus.MULTIPLE_CHOICES:
            raise OSError(f"the user's proxy answered with status {response.status_code}")


def check_login(status: int) -> None:
    if status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
        raise OSError("the user's proxy wants another name or password (status 407)")
