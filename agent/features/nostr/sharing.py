"""Prepares a session for sharing, says what it holds, and fetches one. The command and the methods both use this."""

import asyncio
import gzip
import io
import zlib
from collections import Counter
from dataclasses import dataclass

from ....providers.messages import Media
from ...base.errors import UsageError
from ...base.extras import missing_extra, require_extra
from ...base.text import escape_controls
from ...config.settings import Settings
from ...log.entries import Note, Prompt, Result, StoredLog
from ...log.export import MAX_BYTES, to_json
from ...log.log import history_of
from ...sessions.backend import Backend
from .link import MAX_PARTS, Link

PART_BYTES = 30_000  # Encoded and encrypted, a part stays under the 64 KiB that relays commonly allow an event.
NO_RELAYS = 'Galley has no relay built in. Name yours in the config file: [share] relays = ["wss://relay.example.test"]'
NOTICE = """\
This sends all of the session "{title}" to {relays}.

It holds the prompts ({prompts}), the replies and their reasoning, the tool calls ({calls}) with the files, diffs \
and output that they saw, the images and other media ({media}), undone turns, the system prompt, and the paths of \
the folders. Galley's own API keys are hidden. Any other secret that a tool has read or printed is in it.

It is encrypted, and anyone who gets the link can read it. It cannot be taken back: relays may keep it for ever."""


def unavailable(settings: Settings) -> str | None:
    return missing_extra("nostr", "Sharing") or (None if settings.share.relays else NO_RELAYS)


@dataclass(frozen=True)
class Share:
    """A session that is ready to be sent. What is sent is what `notice` describes, even if the session goes on."""

    notice: str
    parts: list[bytes]
    relays: list[str]

    @classmethod
    def prepare(cls, backend: Backend, log: StoredLog) -> "Share":
        """Only the user's own settings can name a relay, and not those of a project."""
        if reason := unavailable(settings := backend.settings()):
            raise UsageError(reason)
        hide = backend.known_keys().hide  # A key may have been set up after the log was written.
        data = gzip.compress(hide(to_json(log)).encode(), compresslevel=6)
        if len(data) > MAX_PARTS * PART_BYTES:
            raise UsageError(
                f"Compressed, the session has {len(data) / 1e6:.1f} MB, and the limit for sharing is "
                f"{MAX_PARTS * PART_BYTES / 1e6} MB. Send the output of `galley sessions export` another way."
            )
        parts = [data[start : start + PART_BYTES] for start in range(0, len(data), PART_BYTES)]
        relays = list(dict.fromkeys(settings.share.relays))
        return cls(hide(_notice(log, relays)), parts, relays)

    async def send(self) -> tuple[str, list[str]]:
        """Returns the link, and what went wrong with each relay that it leaves out."""
        from .relays import publish

        link, problems = await publish(self.parts, self.relays)
        return link.text(), problems


async def fetch_export(link: Link) -> bytes:
    """Stops just past the limit of an import, which then refuses the result."""
    require_extra("nostr", "Importing a link")
    from .relays import fetch

    compressed = io.BytesIO(await fetch(link))
    try:
        return await asyncio.to_thread(gzip.GzipFile(fileobj=compressed).read, MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UsageError("What the link leads to is not a whole session. Copy the link again.") from None


def _notice(log: StoredLog, relays: list[str]) -> str:
    entries = [record.entry for record in log.records]
    messages = (entry.message for entry in entries if isinstance(entry, Prompt | Note | Result))
    media = sum(isinstance(part, Media) for message in messages for part in message.content)
    counts, title = Counter(map(type, entries)), history_of(log.records).title or "(no title)"
    text = NOTICE.format(
        title=title, relays=", ".join(relays), prompts=counts[Prompt], calls=counts[Result], media=media
    )
    return escape_controls(text)
