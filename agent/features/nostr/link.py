"""The link to a shared session, which has all that is needed to fetch it and to decrypt it."""

import re
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from ...base.errors import UsageError
from ...config.settings import MAX_RELAYS, check_relay

PREFIX = "galley://nostr/"
VERSION = 1
MAX_PARTS = 250
MAX_LENGTH = 10_000  # Characters.
DAMAGED = "The link is damaged or cut short. Copy all of it, up to and including /end."
_FIELDS = re.compile(r"([0-9a-f]{64})/([0-9a-f]{64})/([1-9][0-9]{0,5})/([^\ud800-\udfff]+)/end")


def is_link(text: str) -> bool:
    return text[:100].lstrip().lower().startswith(PREFIX)


@dataclass(frozen=True)
class Link:
    author: str  # The public key that has signed the parts, in hex.
    key: str = field(repr=False)  # The secret key that decrypts them, in hex. It cannot sign, so it changes nothing.
    parts: int
    relays: tuple[str, ...]

    def text(self) -> str:
        """It has no character that a shell would interpret."""
        relays = "/".join(quote(relay, safe="") for relay in self.relays)
        return f"{PREFIX}{VERSION}/{self.author}/{self.key}/{self.parts}/{relays}/end"

    @classmethod
    def parse(cls, text: str) -> "Link":
        """White space is ignored, because mail programs wrap long lines. No error quotes the link, which is secret."""
        if len(text) > MAX_LENGTH or not is_link(text):
            raise UsageError(f"This is not a link to a shared session. One starts with {PREFIX}.")
        version, _, rest = "".join(text.split())[len(PREFIX) :].partition("/")
        if version.isdecimal() and version != str(VERSION):
            raise UsageError("This link is from a newer Galley. Update Galley to import it.")
        if version != str(VERSION) or not (found := _FIELDS.fullmatch(rest)):
            raise UsageError(DAMAGED)
        try:
            link = cls(found[1], found[2], int(found[3]), tuple(check_relay(unquote(it)) for it in found[4].split("/")))
        except ValueError:
            raise UsageError(DAMAGED) from None
        if link.parts > MAX_PARTS or len(link.relays) > MAX_RELAYS:
            raise UsageError(f"The link is over the limit of {MAX_PARTS} parts and {MAX_RELAYS} relays.")
        return link
