"""Goes through the stored sessions, the latest first, and yields those that have a text."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ....tools.base import JsonObject
from ....tools.spelling import is_stored_name_of, real_path
from ...base.errors import GalleyError, UsageError
from ...log.entries import Listing
from ...log.files import FileStore
from . import cache
from .text import SessionText, fold, one_line

DEFAULT_LIMIT = 50
MAX_QUERY = 1000  # Characters.


@dataclass(frozen=True, slots=True)
class Match:
    listing: Listing
    snippet: str

    def to_json(self) -> JsonObject:
        return self.listing.to_json() | {"snippet": self.snippet}


def find(store: FileStore, query: str, cwd: Path | None = None, in_tool_output: bool = False) -> Iterator[Match]:
    """Archived sessions are searched too. The output of tools is not cached, since it is most of a log."""
    if not query.strip():
        raise UsageError("The text to search for is empty. Give a word or a phrase.")
    if len(query) > MAX_QUERY:
        raise UsageError(f"The text to search for is over the limit of {MAX_QUERY:,} characters. Give a part of it.")
    wanted, folder = fold(one_line(query)).encode(errors="replace"), cwd and real_path(cwd)
    for log in store.logs():
        with suppress(GalleyError):  # One damaged session must not hide the others.
            if folder and not any(is_stored_name_of(it, folder) for it in store.listing(log).roots[:1]):
                continue
            text = SessionText.of(store.read(log.id).records, True) if in_tool_output else cache.text_of(store, log)
            if (snippet := text.snippet(wanted)) and (listing := store.listing(log)).roots:
                yield Match(listing, snippet)
