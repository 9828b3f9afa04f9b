"""The ports that Galley listens on inside the sandbox's network: the HTTP proxy's, and those that it forwards."""

import asyncio
import secrets
import socket
from base64 import b64encode
from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus

import h11

from ....tools.workspace.sandbox import Sandbox, SandboxedCommand
from ...permissions.network import Destination
from ...permissions.rules import Rulebook
from .approvals import Approvals, Caller, RefusedError
from .connection import Connection, ProxyError
from .environment import USER_NAME, proxy_variables
from .loopback import allowed_ports, forwarded_ports
from .streams import CHUNK, ClientReader, Peer

MAX_CONNECTIONS = 256  # at once, in a session
HEAD_TIMEOUT = 30  # seconds in which a client must send its request's headers
GRACE = 2  # seconds that a connection may outlive its command, to deliver what has been sent
TOO_MANY = f"The sandbox refused a connection, because {MAX_CONNECTIONS} were open, which is the limit."

Address = tuple[str, int]


class Proxy:
    def __init__(self, approvals: Approvals, rules: Rulebook) -> None:
        self._approvals, self._rules = approvals, rules
        self._callers: dict[bytes, Caller] = {}  # by the credentials that hold their token
        self._server: asyncio.Server | None = None
        self._forwards: dict[Address, asyncio.Server] = {}
        self._connections: dict[asyncio.Task[None], Sequence[Caller]] = {}
        self._opening = asyncio.Lock()

    @asynccontextmanager
    async def serving(self, command: SandboxedCommand) -> AsyncGenerator[None]:
        caller, token = Caller(command.command), secrets.token_hex(16)
        async with self._opening:
            self._server = self._server or await self._listen(command.sandbox, ("127.0.0.1", 0), None)
            await self._update_forwards(command.sandbox, caller)
        port = self._server.sockets[0].getsockname()[1]
        command.environment |= proxy_variables(port, token)
        command.open_ports |= {port, *allowed_ports(self._rules, self._approvals)}
        self._callers[credentials := b64encode(f"{USER_NAME}:{token}".encode())] = caller
        try:
            yield
        finally:
            del self._callers[credentials]
            caller.has_ended = True
            for connection, callers in self._connections.items():
                if callers and all(it.has_ended for it in callers):
                    asyncio.get_running_loop().call_later(GRACE, connection.cancel)
        # A program may give up before the user answers. Its result waits, so that the model learns the answer.
        if caller.waiting and (task := asyncio.current_task()) and not task.cancelling():
            await asyncio.wait(caller.waiting.values())

    async def close(self) -> None:
        for server in filter(None, [self._server, *self._forwards.values()]):
            server.close()
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    async def _update_forwards(self, sandbox: Sandbox, caller: Caller) -> None:
        """Lasting answers can change the rules between commands."""
        wanted = forwarded_ports(self._rules, self._approvals)
        for address in self._forwards.keys() - wanted.keys():
            self._forwards.pop(address).close()
        for address in wanted.keys() - self._forwards.keys():
            try:
                self._forwards[address] = await self._listen(sandbox, address, wanted[address])
            except OSError as error:
                caller.note(f"{wanted[address]} does not lead to the user's machine for now: {error}")

    async def _listen(self, sandbox: Sandbox, address: Address, forward_to: Destination | None) -> asyncio.Server:
        def protocol() -> asyncio.StreamReaderProtocol:
            reader = ClientReader()
            return asyncio.StreamReaderProtocol(reader, lambda _, writer: self._accept(reader, writer, forward_to))

        listener = await sandbox.loopback_socket()
        try:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(address)
            return await asyncio.get_running_loop().create_server(protocol, sock=listener, backlog=MAX_CONNECTIONS)
        except OSError:
            listener.close()
            raise

    def _accept(self, reader: ClientReader, writer: asyncio.StreamWriter, forward_to: Destination | None) -> None:
        client, callers = Peer(reader, writer, h11.SERVER), list(self._callers.values())
        if not callers or len(self._connections) >= MAX_CONNECTIONS:
            for caller in callers:
                caller.note(TOO_MANY)
            client.close()
            return
        if forward_to:
            task = asyncio.create_task(self._serve_port(reader, client, callers, forward_to))
        else:
            task = asyncio.create_task(self._serve(reader, client, callers))
        self._connections[task] = callers
        task.add_done_callback(self._connections.pop)
        task.add_done_callback(lambda _: client.close())

    async def _serve_port(self, reader: ClientReader, client: Peer, callers: list[Caller], to: Destination) -> None:
        """Such a connection has no token, so it counts as coming from each of the commands that are running."""
        with suppress(OSError, RefusedError, ProxyError):
            await Connection(reader, client, callers, self._approvals).serve_port(to)

    async def _serve(self, reader: ClientReader, client: Peer, callers: list[Caller]) -> None:
        try:
            if isinstance(request := await asyncio.wait_for(client.receive(), HEAD_TIMEOUT), h11.Request):
                callers[:] = [self._caller_of(request)]  # From here on, the connection ends with this command.
                await Connection(reader, client, callers, self._approvals).serve_request(request)
            return
        except RefusedError as error:
            client.send_error(HTTPStatus.FORBIDDEN, str(error))
        except ProxyError as error:
            client.send_error(error.status, str(error))
        except h11.ProtocolError as error:
            if client.http.their_state is h11.ERROR:
                client.send_error(error.error_status_hint, f"The sandbox's proxy cannot read the request: {error}")
            else:
                client.send_error(HTTPStatus.BAD_GATEWAY, "The server hung up, or its answer was not valid HTTP.")
        except OSError:
            return
        # Closing with unread data would reset the connection, and the client could lose the error.
        with suppress(OSError):
            client.writer.write_eof()
            async with asyncio.timeout(GRACE):
                while await reader.read(CHUNK):
                    pass

    def _caller_of(self, request: h11.Request) -> Caller:
        credentials = dict(request.headers).get(b"proxy-authorization", b"").rpartition(b" ")[2]
        if caller := self._callers.get(credentials):
            return caller
        text = "The sandbox's proxy needs the name and password that $HTTPS_PROXY holds in the running command."
        raise ProxyError(HTTPStatus.PROXY_AUTHENTICATION_REQUIRED, text)
