"""The flags of `galley serve`. They are apart from the server, so that its help works without the extra `serve`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

Seconds = Annotated[float, Parameter(validator=Number(gt=0))]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Options:
    """Where a server listens, and whom it lets in.

    Args:
        host: The address to listen on. Any but loopback needs TLS, or --insecure.
        port: 0 takes a free one.
        tls_cert: A PEM file with the certificate, for wss:// and https://.
        tls_key: A PEM file with its private key.
        insecure: Listen beyond loopback without TLS, as behind a proxy that adds it.
        allow_origin: A web page that may connect, such as https://app.example.com. Repeatable.
        allow_host: Another name by which clients reach this server. Repeatable.
        max_connections: How many clients may be connected at once.
        client_timeout: Seconds without a sign of life after which a client is dropped.
        idle_timeout: Seconds without use after which a session leaves memory.
    """

    host: str = "127.0.0.1"
    port: Annotated[int, Parameter(validator=Number(gte=0, lte=65535))] = 7411
    tls_cert: Path | None = None
    tls_key: Path | None = None
    insecure: bool = False
    allow_origin: list[str] | None = None
    allow_host: list[str] | None = None
    max_connections: Annotated[int, Parameter(validator=Number(gt=0))] = 1000
    client_timeout: Seconds = 60
    idle_timeout: Seconds = 600


DEFAULTS = Options()
