"""The URL that `galley serve` prints, taken apart so that its token goes into no message."""

import os
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import parse_qs, urlsplit

from ...base.errors import UsageError

TOKEN = "GALLEY_TOKEN"
SCHEMES = {"ws": "ws", "http": "ws", "wss": "wss", "https": "wss"}
EXAMPLE = "Give the URL that `galley serve` prints, such as ws://127.0.0.1:7411/acp."


@dataclass(frozen=True)
class Address:
    url: str  # It has no token.
    given_token: str = field(repr=False)  # The one that was in the URL, if any.

    @classmethod
    def parse(cls, text: str) -> "Address":
        try:
            parts = urlsplit(text.strip())
            is_valid = parts.scheme in SCHEMES and parts.hostname and parts.port != 0 and "@" not in parts.netloc
        except ValueError:
            raise UsageError(f"The server's URL is not valid. {EXAMPLE}") from None
        if not is_valid:
            raise UsageError(f"The server's URL needs ws:// or wss://, a host, and no user name. {EXAMPLE}")
        url = f"{SCHEMES[parts.scheme]}://{parts.netloc}{parts.path.rstrip('/') or '/acp'}"
        return cls(url, parse_qs(parts.query).get("token", [""])[0])

    @property
    def token(self) -> str:
        if not (token := (self.given_token or os.environ.get(TOKEN, "")).strip()):
            raise UsageError(f"The server at {self.url} needs its token. Set {TOKEN}, or add ?token= to the URL.")
        if not (token.isascii() and token.isprintable()):
            raise UsageError(f"The token must be printable ASCII. Start the server with another {TOKEN}.")
        return token

    @property
    def is_loopback(self) -> bool:
        return is_loopback(urlsplit(self.url).hostname or "")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
