"""What both versions of ACP write in the same way: prompts, tool calls, the end of a turn, and errors."""

import re
from collections.abc import Callable
from urllib.parse import quote, unquote

from acp import RequestError, schema

from ...providers.errors import AuthError
from ...providers.messages import Media, Text, UserMessage
from ...tools.base import App
from ..base.cards import Card, Diff
from ..base.errors import UnknownSessionError, UsageError
from ..base.outcome import STOP_REASONS, Report, token_counts
from ..base.text import fenced
from ..core.turn import Mention
from . import Message

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)

MAX_LABEL, MAX_LINK = 100, 2000  # Characters of a link's label and of its address.
EXTENSION_PREFIX = "_galley/"
NOT_FOUND = -32002
_ERROR_CODES = ((AuthError, -32000), (UnknownSessionError, NOT_FOUND), (UsageError, -32602))


def read_prompt(request: schema.PromptRequest) -> tuple[UserMessage, list[Mention]]:
    """Each attachment becomes a link in the message, and a Mention, which the session reads if its rules allow."""
    read = [_read_block(block) for block in request.prompt]
    parts = [part for part, _ in read if isinstance(part, Media) or part.text.strip()]
    if not parts:
        raise UsageError("The prompt is empty. Send some text.")
    return UserMessage(tuple(parts)), [mention for _, mention in read if mention]


def _read_block(block: Block) -> tuple[Text | Media, Mention | None]:
    match block:
        case schema.TextContentBlock():
            return Text(block.text), None
        case schema.ImageContentBlock(uri=str(uri)) if uri.startswith("file:"):  # The read rules must cover a file.
            return _markdown_link(uri), Mention(uri, Media(block.mime_type, block.data))
        case schema.ImageContentBlock() | schema.AudioContentBlock():
            return Media(block.mime_type, block.data), None
        case schema.ResourceContentBlock():
            return _markdown_link(block.uri, block.name), Mention(block.uri)
        case _:
            resource, uri = block.resource, block.resource.uri
            if isinstance(resource, schema.TextResourceContents):
                return _markdown_link(uri), Mention(uri, resource.text)
            media = Media(resource.mime_type or "application/octet-stream", resource.blob, _file_name(uri))
            return _markdown_link(uri), Mention(uri, media)


def _file_name(uri: str) -> str:
    path = re.split("[?#]", uri[:MAX_LINK])[0].rstrip("/\\")
    return unquote(re.split(r"[/\\]", path)[-1])


def _markdown_link(uri: str, name: str = "") -> Text:
    label = re.sub(r"[][\\<`]", r"\\\g<0>", " ".join((name or _file_name(uri))[:MAX_LABEL].split()))
    address = re.sub(r"[\s()<>\\]", lambda found: quote(found[0]), uri[:MAX_LINK])
    return Text(f"[@{label.removeprefix('@')}]({address})")


def block_of(part: Text | Media) -> Message:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    if (kind := part.media_type.partition("/")[0]) in ("image", "audio"):
        return {"type": kind, "mimeType": part.media_type, "data": part.data}
    return {"type": "resource", "resource": {"uri": part.name or "", "mimeType": part.media_type, "blob": part.data}}


def call_fields(card: Card, diff_content: Callable[[Diff], Message]) -> Message:
    """A card as a tool call. Each version has its own form of a diff."""
    face = card.face
    fields: Message = {
        "toolCallId": card.id,
        "name": card.tool,
        "title": face.title,
        "kind": face.kind,
        "status": card.status,
        "rawInput": card.raw_input,
        "locations": [{"path": at.path} | ({"line": at.line} if at.line else {}) for at in face.locations],
        "content": [*map(diff_content, face.diffs)] or output_content(card.output, is_prose=face.kind == "switch_mode"),
    }
    if face.app:
        fields["_meta"] = {"galley": {"app": _app_fields(face.app)}}
    return fields if card.exit_code is None else fields | {"rawOutput": {"exitCode": card.exit_code}}


def _app_fields(app: App) -> Message:
    fields = {"server": app.server, "tool": app.tool, "uri": app.uri, "result": app.result, "problem": app.problem}
    return {name: value for name, value in fields.items() if value is not None}


def output_content(text: str, is_prose: bool = False) -> list[Message]:
    """Clients render text as Markdown, so output that is not prose goes in a code block."""
    return [{"type": "content", "content": block_of(Text(text if is_prose else fenced(text)))}] if text else []


def terminal_content(terminal_id: str) -> Message:
    return {"type": "terminal", "terminalId": terminal_id}


def turn_ending(report: Report) -> Message:
    first_token = report.time_to_first_token
    facts = {
        "model": report.model,
        "cost": report.spend.cost,
        "costSource": report.spend.cost_source,
        "elapsedMs": round(report.elapsed * 1000),
        "timeToFirstTokenMs": None if first_token is None else round(first_token * 1000),
    }
    ending: Message = {"stopReason": STOP_REASONS.get(report.outcome.reason, "error"), "_meta": {"galley": facts}}
    if usage := report.spend.usage:
        ending["usage"] = {name: count for name, count in token_counts(usage).items() if count is not None}
    return ending


def request_error(error: Exception) -> RequestError:
    code = next((code for kind, code in _ERROR_CODES if isinstance(error, kind)), -32603)
    data = {"sessionId": error.session_id} if isinstance(error, UnknownSessionError) else None
    return RequestError(code, str(error), data)
