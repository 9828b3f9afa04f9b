"""Runs the relay: one thread reads the editor, one reads the server and reconnects, and one writes to the server."""

import os
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from queue import SimpleQueue
from threading import Condition, Thread
from typing import BinaryIO

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import ClientConnection

from ...base import jsonl
from ...base.errors import GalleyError
from .. import Message
from ..transports.address import Address
from ..transports.lines import MAX_LINE, TOO_LONG, ErrorReply, error_reply, parse, read_messages
from .relay import Relay
from .server import UnreachableError, connected

FIRST_PAUSE, LONGEST_PAUSE = 0.05, 2  # Seconds between two tries to reconnect.
PATIENCE = 5  # Seconds without a server after which new requests fail, and the user is told.
LAST_REPLIES_TIMEOUT = 10  # Seconds to wait for open requests, other than prompts, once the input has ended.
FIRST_REQUEST_TIMEOUT = 1  # Seconds to wait for a request, if all that is left is to answer it with an error.


def relay_stdio(url: str, source: BinaryIO, sink: int, warn: Callable[[str], None]) -> None:
    """Relay until the input ends. Raises a GalleyError if the first try finds no server."""
    pump = _Pump(sink, warn)
    tasks = _in_thread(lambda: pump.read_editor(source)), _in_thread(lambda: pump.serve(url))
    for task in wait(tasks, return_when=FIRST_COMPLETED).done:
        task.result()


class _Pump:
    def __init__(self, sink: int, warn: Callable[[str], None]) -> None:
        self._sink, self._warn = sink, warn
        self._relay = Relay(self._write)
        self._changed = Condition()  # Its lock guards the relay and the editor's output.
        self._has_connected = False

    def read_editor(self, source: BinaryIO) -> None:
        for message in read_messages(source):
            with self._changed:
                if isinstance(message, ErrorReply):
                    self._write(message.message)
                else:
                    self._relay.from_editor(message)
                self._changed.notify_all()
        with self._changed:
            self._changed.wait_for(
                lambda: self._has_connected and not self._relay.awaits_quick_replies, LAST_REPLIES_TIMEOUT
            )

    def serve(self, url: str) -> None:
        try:
            address = Address.parse(url)
            if not (address.is_loopback or address.url.startswith("wss:")):
                self._warn(f"{address.url} has no TLS, so the token and your code cross the network in the clear.")
            self._pass_on(address)
        except GalleyError as error:
            with self._changed:  # An editor shows the error of its first request, where it would hide stderr.
                self._changed.wait_for(lambda: self._relay.awaits_quick_replies, FIRST_REQUEST_TIMEOUT)
                self._relay.stop_waiting(str(error))
            raise
        while True:
            self._warn("The connection to the server was lost. Reconnecting.")
            self._reconnect(address)

    def _reconnect(self, address: Address) -> None:
        """Returns when the new connection has ended too."""
        lost, pause = time.monotonic(), FIRST_PAUSE
        while True:
            time.sleep(pause)
            try:
                return self._pass_on(address)
            except UnreachableError as error:
                pause = min(2 * pause, LONGEST_PAUSE)
                if time.monotonic() - lost >= PATIENCE:
                    with self._changed:
                        self._relay.stop_waiting(str(error))

    def _pass_on(self, address: Address) -> None:
        """Connect, and pass on the server's messages until the connection ends."""
        with connected(address) as connection:
            # A write to the server must not hold up the reading, since the server stops reading if nobody reads it.
            outbox = SimpleQueue[bytes | None]()
            _in_thread(lambda: _send_all(outbox, connection))
            with self._changed:
                self._has_connected = True
                self._relay.connect(lambda message: self._send(message, outbox))
                self._changed.notify_all()
            with suppress(ConnectionClosed):
                while True:
                    if isinstance(message := parse(connection.recv(decode=False)), ErrorReply):
                        raise GalleyError(f"What answers at {address.url} does not speak ACP. Check the URL.")
                    with self._changed:
                        self._relay.from_server(message)
                        self._changed.notify_all()
            outbox.put(None)
            with self._changed:
                self._relay.disconnect()

    def _send(self, message: Message, outbox: SimpleQueue[bytes | None]) -> None:
        """A key or a new id can take a message over the limit, and the server would close each connection for it."""
        if len(line := _encoded(message)) <= MAX_LINE:
            outbox.put(line)
        elif "method" in message:
            self._relay.from_server(error_reply(message.get("id"), -32600, TOO_LONG))
        else:
            outbox.put(_encoded(error_reply(message["id"], -32600, TOO_LONG)))

    def _write(self, message: Message) -> None:
        rest = memoryview(_encoded(message))
        while rest:
            rest = rest[os.write(self._sink, rest) :]


def _send_all(outbox: SimpleQueue[bytes | None], connection: ClientConnection) -> None:
    with suppress(ConnectionClosed):
        while line := outbox.get():
            connection.send(line, text=True)


def _encoded(message: Message) -> bytes:
    return jsonl.to_line(jsonl.to_text(message))


def _in_thread(work: Callable[[], None]) -> Future[None]:
    """Unlike that of an executor, this thread does not keep the process alive."""
    outcome = Future[None]()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=run, daemon=True).start()
    return outcome
