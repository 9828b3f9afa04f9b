"""Stores bytes on Nostr relays as encrypted events, and fetches them again. Only this module imports nostr-sdk."""
# pyright: reportMissingTypeStubs=false

import asyncio
from base64 import b64decode, b64encode
from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager
from datetime import timedelta

import nostr_sdk as nostr
from tenacity import retry, retry_if_exception_message, stop_after_delay, wait_exponential

from ...base.errors import GalleyError, UsageError
from ...base.text import bullets, escape_controls, shorten
from .link import DAMAGED, Link

KIND = 30078  # An application's own data (NIP-78), which social clients do not show.
BATCH = 10  # How many parts one request asks for.
TIMEOUT = timedelta(seconds=20)  # For connecting, and for each answer of a relay.
RATE_LIMIT_PATIENCE = 120  # Seconds for which one part is tried again, while a relay asks Galley to slow down.
SdkError: type[Exception] = nostr.NostrSdkError  # pyright: ignore[reportAssignmentType]


class RelayError(GalleyError):
    """What went wrong with one relay."""

    def __init__(self, url: str, cause: str) -> None:
        super().__init__(escape_controls(f"{url}: {shorten(cause)}"))


async def publish(parts: Sequence[bytes], urls: Sequence[str]) -> tuple[Link, list[str]]:
    """Returns a link that names the relays which took every part, and what went wrong with each of the others."""
    author, key = nostr.Keys.generate(), nostr.Keys.generate()  # The author's secret key is never kept.
    events = await asyncio.to_thread(lambda: [_seal(part, index, author, key) for index, part in enumerate(parts)])
    problems = await asyncio.gather(*(_send_all(url, events) for url in urls))
    took_all = tuple(url for url, problem in zip(urls, problems, strict=True) if not problem)
    if not took_all:
        raise GalleyError(f"No relay took the whole session, so there is no link.\n{bullets(problems)}")
    link = Link(author.public_key().to_hex(), key.secret_key().to_hex(), len(parts), took_all)
    return link, [problem for problem in problems if problem]


async def fetch(link: Link) -> bytes:
    """Each relay in turn is asked for the parts that are still missing."""
    try:
        author, key = nostr.PublicKey.parse(link.author), nostr.Keys.parse(link.key)
    except SdkError:
        raise UsageError(DAMAGED) from None
    missing, found = [*map(str, range(link.parts))], dict[str, str]()
    problems: list[str] = []
    for url in link.relays:
        try:
            await _fetch_into(found, url, author, missing)
        except RelayError as error:
            problems.append(str(error))
        if not (missing := [name for name in missing if name not in found]):
            return await asyncio.to_thread(_open_all, [found[str(index)] for index in range(link.parts)], author, key)
    lacking = f"The relays did not send {len(missing)} of the session's {link.parts} parts. They may have deleted it."
    raise GalleyError(f"{lacking}\n{bullets(problems)}".strip())


def _seal(part: bytes, index: int, author: nostr.Keys, key: nostr.Keys) -> nostr.Event:
    content = author.nip44_encrypt(key.public_key(), b64encode(part).decode())
    return nostr.EventBuilder(nostr.Kind(KIND), content).tags([nostr.Tag.identifier(str(index))]).finalize(author)


def _open_all(contents: Sequence[str], author: nostr.PublicKey, key: nostr.Keys) -> bytes:
    try:
        return b"".join(b64decode(key.nip44_decrypt(author, content), validate=True) for content in contents)
    except (SdkError, ValueError):
        raise UsageError("The key in the link does not decrypt the session. Copy the link again.") from None


@asynccontextmanager
async def _connected(url: str) -> AsyncGenerator[nostr.Relay]:
    """The SDK checks each event's signature, and that it is one that was asked for."""
    client = nostr.ClientBuilder().verify_subscriptions(True).build()
    try:
        await client.add_relay(nostr.RelayUrl.parse(url))
        (relay,) = (await client.relays()).values()
        await relay.try_connect(TIMEOUT)
        yield relay
    except SdkError as error:
        raise RelayError(url, str(error).strip("'")) from None
    finally:
        await client.shutdown()


async def _send_all(url: str, events: Sequence[nostr.Event]) -> str:
    """Returns what went wrong, or an empty text."""
    try:
        async with _connected(url) as relay:
            for event in events:
                await _send(relay, event)
    except RelayError as error:
        return str(error)
    return ""


@retry(
    retry=retry_if_exception_message(match=".*rate-limited:"),  # NIP-01 gives this prefix to such a refusal.
    wait=wait_exponential(multiplier=0.5, max=15),
    stop=stop_after_delay(RATE_LIMIT_PATIENCE),
    reraise=True,
)
async def _send(relay: nostr.Relay, event: nostr.Event) -> None:
    await relay.send_event(event, wait_for_ok=True, ok_timeout=TIMEOUT)


async def _fetch_into(found: dict[str, str], url: str, author: nostr.PublicKey, names: list[str]) -> None:
    async with _connected(url) as relay:
        for start in range(0, len(names), BATCH):
            # The kind is left out. With it, the SDK's own relay sends only one of the parts.
            wanted = nostr.Filter().author(author).identifiers(names[start : start + BATCH])
            if not (events := await relay.fetch_events(wanted, TIMEOUT, max_events=2 * BATCH)):
                raise RelayError(url, "it did not send the parts that were asked for")
            for event in events:
                found |= {tag.content() or "": event.content() for tag in event.tags() if tag.kind() == "d"}
