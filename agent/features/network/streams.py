"""The two ends of a connection, and how bytes and HTTP messages are passed between them."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from http import HTTPStatus

import h11

MAX_HEAD = 64 * 1024  # bytes in the first line and the headers of a request or a response
CHUNK = 64 * 1024
# These headers are about one connection only. h11 needs Transfer-Encoding to frame the body again, so that one stays.
HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te upgrade".split()
)

Headers = list[tuple[bytes, bytes]]


class Peer:
    """A connection, with the state of the HTTP that Galley speaks on it in the given role."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, role: type[h11.CLIENT] | type[h11.SERVER]
    ) -> None:
        self.reader, self.writer = reader, writer
        self.http = h11.Connection(role, MAX_HEAD)

    async def receive(self) -> h11.Event:
        while not isinstance(event := self.http.next_event(), h11.Event):
            self.http.receive_data(await self.reader.read(CHUNK))
        return event

    async def send(self, event: h11.Event) -> None:
        self.writer.write(self.http.send(event) or b"")
        await self.writer.drain()

    def send_error(self, status: int, text: str) -> None:
        """Does nothing if a response has already begun."""
        if self.http.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
            return
        body = f"{text}\n".encode()
        headers = [("Content-Type", "text/plain"), ("Content-Length", str(len(body))), ("Connection", "close")]
        if status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
            headers.append(("Proxy-Authenticate", 'Basic realm="Galley"'))
        head = h11.Response(status_code=status, headers=headers, reason=HTTPStatus(status).phrase)
        self.writer.write((self.http.send(head) or b"") + body)

    def close(self) -> None:
        self.writer.close()


class ClientReader(asyncio.StreamReader):
    """Tells whether the client has hung up, even if what it sent before has not been read."""

    has_hung_up = False

    def feed_eof(self) -> None:
        self.has_hung_up = True
        super().feed_eof()


def end_to_end(headers: Iterable[tuple[bytes, bytes]], *dropped: bytes) -> Headers:
    """The headers to pass on. Each connection carries one request, since the next may be for another host."""
    headers, unwanted = list(headers), {*HOP_BY_HOP, *dropped}
    if any(name.lower() == b"transfer-encoding" for name, _ in headers):
        unwanted.add(b"content-length")
    return [*((name, value) for name, value in headers if name.lower() not in unwanted), (b"Connection", b"close")]


async def tunnel(client: Peer, server: Peer) -> None:
    """Copy bytes in both directions, until both have ended."""

    async def copy(source: Peer, target: Peer) -> None:
        target.writer.write(source.http.trailing_data[0])
        while data := await source.reader.read(CHUNK):
            target.writer.write(data)
            await target.writer.drain()
        if target.writer.can_write_eof():
            target.writer.write_eof()

    await _side_by_side(copy(client, server), copy(server, client), asyncio.FIRST_EXCEPTION)


async def exchange(client: Peer, server: Peer, request: h11.Request, check: Callable[[int], None]) -> None:
    """Pass on one request and its response. `check` is given the response's status, and may raise."""

    async def upload() -> None:
        await server.send(request)
        while isinstance(event := await client.receive(), h11.Data):
            try:
                await server.send(event)
            except ConnectionError:  # A server may answer, and hang up, before it has read the whole body.
                break
        else:
            await server.send(h11.EndOfMessage())
        while await client.reader.read(CHUNK):  # A client that hangs up ends the exchange too.
            pass

    async def download() -> None:
        while not isinstance(event := await server.receive(), h11.EndOfMessage):
            if isinstance(event, h11.Response):
                check(event.status_code)
                headers = end_to_end(event.headers.raw_items())
                event = h11.Response(status_code=event.status_code, headers=headers, reason=event.reason)
            elif isinstance(event, h11.InformationalResponse):
                event = h11.InformationalResponse(status_code=event.status_code, headers=[], reason=event.reason)
            await client.send(event)
        await client.send(h11.EndOfMessage())

    await _side_by_side(upload(), download(), asyncio.FIRST_COMPLETED)


async def _side_by_side(one: Coroutine[None, None, None], other: Coroutine[None, None, None], until: str) -> None:
    tasks = [asyncio.create_task(one), asyncio.create_task(other)]
    try:
        done, _ = await asyncio.wait(tasks, return_when=until)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()
