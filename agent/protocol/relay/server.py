"""Opens a WebSocket to the server, or says plainly why that fails."""

import logging
import socket
import ssl
from collections.abc import Generator
from contextlib import ExitStack, contextmanager

from websockets.exceptions import ConnectionClosed, InvalidMessage, InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from ...base.errors import GalleyError
from ..transports.address import TOKEN, Address

OPEN_TIMEOUT = 5  # Seconds.
PING_INTERVAL = 10  # Seconds. A server that then takes twice as long to answer counts as gone.
NO_ANSWER = "Check that `galley serve` is running, and whether it takes ws:// or wss://."
REFUSALS = {
    401: f"refuses the token. Use the one that it printed. Unless {TOKEN} is set for it, each start makes a new one.",
    403: "does not answer to that name. Start it with --allow-host and the name.",
    503: "has as many connections as it takes. Close one, or start it with a higher --max-connections.",
}

_silent = logging.Logger("relay", logging.CRITICAL)  # The library would log a traceback for each lost connection.


class UnreachableError(GalleyError):
    pass


@contextmanager
def connected(address: Address) -> Generator[ClientConnection]:
    with ExitStack() as stack:
        try:
            opening = connect(
                address.url,
                additional_headers={"Authorization": f"Bearer {address.token}"},
                proxy=None if address.is_loopback else True,
                compression=None,
                max_size=None,
                open_timeout=OPEN_TIMEOUT,
                ping_interval=PING_INTERVAL,
                ping_timeout=2 * PING_INTERVAL,
                close_timeout=1,
                logger=_silent,
            )
            connection = stack.enter_context(opening)
        except (OSError, WebSocketException, ValueError, ImportError) as error:
            raise UnreachableError(_reason(address.url, error)) from None
        yield connection


def _reason(url: str, error: Exception) -> str:
    match error:
        case InvalidStatus(response=response) if response.status_code == 403 and not response.body:
            return f"The server has nothing at {url}. Check the URL's path, which is /acp unless a proxy changes it."
        case InvalidStatus(response=response) if response.status_code in REFUSALS:
            return f"The server at {url} {REFUSALS[response.status_code]}"
        case ssl.SSLCertVerificationError():
            advice = "To trust one of your own, set SSL_CERT_FILE to its path."
            return f"The certificate of {url} is not trusted: {error.verify_message.rstrip('.')}. {advice}"
        case socket.gaierror():
            return f"The host of {url} is not known. Check the URL and your network."
        case ImportError():
            return f"The proxy for {url} is a SOCKS proxy. Install python-socks, or add the host to NO_PROXY."
        case ConnectionClosed() | ConnectionResetError() | InvalidMessage(__cause__=EOFError() | OSError()):
            # A tunnel or a proxy does this while the server behind it is down.
            return f"The connection to {url} was closed without an answer. {NO_ANSWER}"
        case ssl.SSLError() | WebSocketException() | ValueError():
            return f"What answers at {url} is no Galley server ({error}). Check the URL, and its ws:// or wss://."
        case _:
            cause = getattr(error, "strerror", None) or error
            return f"No Galley server answers at {url} ({cause}). Start one with `galley serve`."
