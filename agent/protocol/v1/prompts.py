"""A prompt's content on the way in, and its turn's report on the way out."""

import re
from urllib.parse import quote, unquote

from acp import schema

from ....providers.messages import Media, Text, UserMessage
from ...base.errors import UsageError
from ...base.outcome import STOP_REASONS, Report, token_counts
from ...core.turn import Mention
from ..lines import Message

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)

MAX_LABEL, MAX_LINK = 100, 2000  # characters


def read_prompt(blocks: list[Block]) -> tuple[UserMessage, list[Mention]]:
    """What is attached stands in the prompt as a link. Its content is for the session to judge and to read."""
    read = [_read_block(block) for block in blocks]
    parts = [part for part, _ in read if isinstance(part, Media) or part.text.strip()]
    if not parts:
        raise UsageError("The prompt is empty. Send some text.")
    return UserMessage(tuple(parts)), [mention for _, mention in read if mention]


def _read_block(block: Block) -> tuple[Text | Media, Mention | None]:
    match block:
        case schema.TextContentBlock():
            return Text(block.text), None
        case schema.ImageContentBlock(uri=str(uri)) if uri.startswith("file:"):  # so that read rules cover it
            return _link(uri), Mention(uri, Media(block.mime_type, block.data))
        case schema.ImageContentBlock() | schema.AudioContentBlock():
            return Media(block.mime_type, block.data), None
        case schema.ResourceContentBlock():
            return _link(block.uri, block.name), Mention(block.uri)
        case _:
            resource, uri = block.resource, block.resource.uri
            if isinstance(resource, schema.TextResourceContents):
                return _link(uri), Mention(uri, resource.text)
            media = Media(resource.mime_type or "application/octet-stream", resource.blob, _name(uri))
            return _link(uri), Mention(uri, media)


def _name(uri: str) -> str:
    path = re.split("[?#]", uri[:MAX_LINK])[0].rstrip("/\\")
    return unquote(re.split(r"[/\\]", path)[-1])


def _link(uri: str, name: str = "") -> Text:
    label = re.sub(r"[][\\<`]", r"\\\g<0>", " ".join((name or _name(uri))[:MAX_LABEL].split()))
    address = re.sub(r"[\s()<>\\]", lambda found: quote(found[0]), uri[:MAX_LINK])
    return Text(f"[@{label.removeprefix('@')}]({address})")


def block_of(part: Text | Media) -> Message:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    if (kind := part.media_type.partition("/")[0]) in ("image", "audio"):
        return {"type": kind, "mimeType": part.media_type, "data": part.data}
    return {"type": "resource", "resource": {"uri": part.name or "", "mimeType": part.media_type, "blob": part.data}}


def prompt_reply(report: Report) -> Message:
    if report.outcome.error:
        raise report.outcome.error
    return ending(report)


def ending(report: Report) -> Message:
    first_token = report.time_to_first_token
    facts = {
        "model": report.model,
        "cost": report.spend.cost,
        "costSource": report.spend.cost_source,
        "elapsedMs": round(report.elapsed * 1000),
        "timeToFirstTokenMs": None if first_token is None else round(first_token * 1000),
    }
    reply: Message = {"stopReason": STOP_REASONS.get(report.outcome.reason, "error"), "_meta": {"galley": facts}}
    if usage := report.spend.usage:
        reply["usage"] = {name: count for name, count in token_counts(usage).items() if count is not None}
    return reply
