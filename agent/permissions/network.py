"""Where a sandboxed command connects to, and the patterns of the `network` rules that cover such places."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

LOCALHOST = ("localhost", "127.0.0.1", "::1")  # A rule for one of these covers the others.
WEB_PORTS = (80, 443)
MAX_NAME = 253  # characters, as in DNS
NAT64 = IPv6Network("64:ff9b::/96")


@dataclass(frozen=True)
class Destination:
    host: str  # a name in lower-case ASCII, or an address in its shortest form
    port: int

    @classmethod
    def parse(cls, text: str, default_port: int | None = None) -> "Destination":
        """Reads HOST:PORT, and raises a ValueError for anything else."""
        host, port = _split(text)
        if "*" in host or not (port := port or default_port):
            raise ValueError("Give one host and its port, such as example.com:443.")
        return cls(host, port)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        address = _address(self.host)
        return address.is_loopback if address else self.host.rpartition(".")[2] == "localhost"

    @property
    def is_local(self) -> bool:
        """Whether it is known, with no lookup, to lie outside the public internet."""
        address = _address(self.host)
        return not _is_public(address) if address else self.is_loopback

    @property
    def is_one_host(self) -> bool:
        address = _address(self.host)
        return not (address and (address.is_multicast or address.is_unspecified))

    @property
    def rule(self) -> str:
        """The rule to suggest. It names the port, unless this is an ordinary web server."""
        is_ordinary = self.port in WEB_PORTS and not self.is_local
        return f"network({self.host if is_ordinary else self})"


@dataclass(frozen=True)
class HostPattern:
    host: str  # `*` stands for any text.
    port: int | None  # None covers every port.

    @classmethod
    def parse(cls, text: str) -> "HostPattern":
        return cls(*_split(text))

    def names(self, destination: Destination) -> bool:
        """Whether it covers the destination without the help of a wildcard."""
        return self.port in (None, destination.port) and self.host in _spellings(destination.host)

    def covers(self, destination: Destination) -> bool:
        hosts = _spellings(destination.host)
        return self.port in (None, destination.port) and any(fnmatchcase(host, self.host) for host in hosts)


def _spellings(host: str) -> tuple[str, ...]:
    return LOCALHOST if host in LOCALHOST else (host,)


def _split(text: str) -> tuple[str, int | None]:
    if address := _address(text):
        return str(address), None
    if not (parts := re.fullmatch(r"(?:\[([^\]:]*:[^\]]*)\]|([^:/@\s\[\]]+))(?::([0-9]{1,5}))?", text)):
        raise ValueError("Give HOST or HOST:PORT, with no scheme or path, such as *.example.com or localhost:8080.")
    port = int(parts[3]) if parts[3] else None
    if port is not None and not 0 < port < 65536:
        raise ValueError("A port is a number from 1 to 65535.")
    host = parts[1] or parts[2]
    return str(_address(host) or _name(host)), port


def _name(text: str) -> str:
    try:
        name = text.removesuffix(".").encode("idna").decode().lower()
    except UnicodeError:
        name = ""
    if len(name) > MAX_NAME or not re.fullmatch(r"[a-z0-9_*-]+(\.[a-z0-9_*-]+)*", name):
        raise ValueError("The host is neither a name nor an address.")
    # A resolver takes 127.1 and 0x7f000001 for addresses, which would let them pass the rules as names.
    if "*" not in name and re.fullmatch(r"[0-9]+|0x[0-9a-f]*", name.rpartition(".")[2]):
        raise ValueError("Write an IPv4 address as four decimal numbers, such as 192.0.2.1.")
    return name


def _address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text)
    except ValueError:
        return None
    if isinstance(address, IPv4Address):
        return address
    return None if address.scope_id else address.ipv4_mapped or address


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        # A gateway passes these two kinds on to the IPv4 address that they hold.
        if inner := IPv4Address(address.packed[-4:]) if address in NAT64 else address.sixtofour:
            return _is_public(inner)
        if address.is_site_local:
            return False
    return address.is_global and not address.is_multicast and not address.is_reserved
