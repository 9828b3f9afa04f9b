"""One connection from a command: it waits for permission, finds its way to the server, and is then relayed."""

import asyncio
import re
import socket
from collections.abc import Generator, Sequence
from contextlib import closing, contextmanager
from http import HTTPStatus

import h11

from ...permissions.network import Destination, HostPattern
from .approvals import Approvals, Caller
from .streams import ClientReader, Peer, end_to_end, exchange, tunnel
from .upstream import Upstream, check_login

CONNECT_TIMEOUT = 10  # seconds, for each of a name's addresses
UPSTREAM_TIMEOUT = 60  # seconds


class ProxyError(Exception):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


class Connection:
    def __init__(self, reader: ClientReader, client: Peer, callers: Sequence[Caller], approvals: Approvals) -> None:
        self._reader, self._client, self._callers, self._approvals = reader, client, callers, approvals

    async def serve_port(self, destination: Destination) -> None:
        """Serve a connection to a forwarded port, which may speak any protocol."""
        await self._require(destination)
        with closing(await self._connect(destination)) as server:
            await tunnel(self._client, server)

    async def serve_request(self, request: h11.Request) -> None:
        if request.method == b"CONNECT":
            await self._serve_tunnel(_parse(request.target.decode()))
        elif request.method.upper() == b"TRACE":  # The user's proxy could echo the request, with its password.
            raise ProxyError(HTTPStatus.METHOD_NOT_ALLOWED, "The sandbox's proxy does not pass on TRACE requests.")
        elif url := re.fullmatch(r"(?i)http://(?:[^/?#]*@)?+([^/?#]++)/?([^#]*)", request.target.decode()):
            await self._serve_http(request, _parse(url[1], default_port=80), f"/{url[2]}")
        else:
            raise ProxyError(HTTPStatus.BAD_REQUEST, "The sandbox's proxy takes only CONNECT and http:// URLs.")

    async def _serve_tunnel(self, destination: Destination) -> None:
        await self._require(destination)
        with self._reporting_failure(destination):
            upstream = Upstream.for_destination(destination, "https")
        with closing(await self._connect(destination, upstream)) as server:
            if upstream:
                with self._reporting_failure(destination):
                    await asyncio.wait_for(upstream.open_tunnel(server, destination), UPSTREAM_TIMEOUT)
            await self._client.send(h11.Response(status_code=200, headers=[], reason="Connection established"))
            await tunnel(self._client, server)

    async def _serve_http(self, request: h11.Request, destination: Destination, path: str) -> None:
        await self._require(destination)
        with self._reporting_failure(destination):
            upstream = Upstream.for_destination(destination, "http")
        # The Host header is written anew, so that it cannot pick another site of the same server.
        host = str(destination).removesuffix(":80")
        headers = [(b"Host", host.encode()), *end_to_end(request.headers.raw_items(), b"host")]
        if upstream:
            path, headers = f"http://{host}{path}", headers + upstream.login

        def check(status: int) -> None:
            if upstream:
                with self._reporting_failure(destination):
                    check_login(status)

        with closing(await self._connect(destination, upstream)) as server:
            await exchange(
                self._client, server, h11.Request(method=request.method, target=path, headers=headers), check
            )

    async def _require(self, destination: Destination) -> None:
        may_wait = self._approvals.verdict(destination).effect == "ask"
        await self._approvals.require(destination, self._callers)
        if may_wait and (self._reader.has_hung_up or self._client.writer.is_closing()):
            raise ConnectionAbortedError  # The program takes this request to have failed, so it must not be sent.

    async def _connect(self, destination: Destination, upstream: Upstream | None = None) -> Peer:
        """Call it only once the destination is allowed, since even a lookup carries data out."""
        with self._reporting_failure(destination):
            if upstream:
                return await asyncio.wait_for(upstream.connect(), UPSTREAM_TIMEOUT)
            failure = OSError("it has no address")
            for address in await self._allowed_addresses(destination):
                try:
                    opening = asyncio.open_connection(address.host, address.port)
                    return Peer(*await asyncio.wait_for(opening, CONNECT_TIMEOUT), h11.CLIENT)
                except OSError as error:
                    failure = error
            raise failure

    async def _allowed_addresses(self, destination: Destination) -> Sequence[Destination]:
        """An allowed name covers its public addresses, unless they are denied. Any other needs a rule of its own."""

        def is_allowed(address: Destination) -> bool:
            is_covered = not address.is_local or HostPattern(destination.host, destination.port).names(address)
            effect = self._approvals.verdict(address).effect
            return effect == "allow" or (effect == "ask" and is_covered)

        addresses = await look_up(destination)
        if not (allowed := list(filter(is_allowed, addresses))):
            await self._require(addresses[0])
        return allowed or addresses[:1]

    @contextmanager
    def _reporting_failure(self, destination: Destination) -> Generator[None]:
        """Programs show little more than a proxy's status code, so the model gets the cause as a note."""
        try:
            yield
        except (OSError, h11.RemoteProtocolError) as error:
            cause = (str(error) or "it timed out") if isinstance(error, OSError) else "the answer was not valid HTTP"
            text = f"The connection to {destination} was allowed, but it failed: {cause}."
            for caller in self._callers:
                caller.note(text)
            raise ProxyError(HTTPStatus.BAD_GATEWAY, text) from None


async def look_up(destination: Destination) -> list[Destination]:
    """IPv4 addresses come first, since they are tried one by one and a broken IPv6 route is common."""
    found = await asyncio.get_running_loop().getaddrinfo(destination.host, destination.port, type=socket.SOCK_STREAM)
    hosts = dict.fromkeys(str(address[0]).partition("%")[0] for *_, address in sorted(found, key=lambda it: it[0]))
    return [Destination.parse(host, destination.port) for host in hosts]


def _parse(text: str, default_port: int | None = None) -> Destination:
    try:
        return Destination.parse(text, default_port)
    except ValueError as error:
        raise ProxyError(HTTPStatus.BAD_REQUEST, f"The sandbox's proxy cannot connect there. {error}") from None
