"""Adapt a history, whoever wrote it and however it ended, to the model that is asked next."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from pydantic_core import from_json

from ..base import ModelRequest
from ..catalog import accepts_media
from ..http import well_formed
from ..messages import AssistantMessage, JsonObject, Media, Message, Reasoning, Text, ToolCall, ToolMessage, UserMessage
from ..model import Model
from .quirks import Quirks
from .schemas import digest, wire_name

SHORT_ID = re.compile(r"[a-zA-Z0-9]{9}")
LOST_RESULT = (Text("Interrupted, with an unknown result. Check its effects before a retry."),)
CUT_OFF = Text("\n\n[This reply was cut off here.]")


def hand_off(
    messages: Sequence[Message], model: Model, quirks: Quirks, start: int = 0, used_ids: set[str] | None = None
) -> list[Message]:
    """The history as any vendor accepts it. A history that has grown gives a result that has only grown.

    Each call has a unique `id` and a JSON object as arguments, and its one result follows the reply, in call order.
    No message and no text is blank. What opaque data and media are left, the model can read.
    For the rest of a history, give the place of its `start` and the `used_ids` so far, which are added to.
    """
    messages = [_sendable(place, message, model, quirks) for place, message in enumerate(messages, start)]
    results = {message.call_id: message for message in messages if isinstance(message, ToolMessage)}
    used_ids = set[str]() if used_ids is None else used_ids
    history: list[Message] = []
    for message in messages:
        if isinstance(message, UserMessage):
            history.append(UserMessage(message.content or (Text("(empty message)"),)))
        elif isinstance(message, AssistantMessage) and (blocks := list(message.content)):
            answers: list[Message] = []
            for index, call in enumerate(blocks):
                if isinstance(call, ToolCall):
                    # A model gets its own ids back, since its opaque data may refer to them.
                    own_id = call.vendor_id if message.model == model.id else None
                    wire_id = _wire_id(own_id or call.id, call.id, used_ids, quirks)
                    blocks[index] = ToolCall(wire_name(call.name), _object(call.arguments), wire_id, None, call.opaque)
                    result = results.get(call.id) or ToolMessage(call.id, LOST_RESULT, is_error=True)
                    answers.append(ToolMessage(wire_id, result.content or (Text("(no output)"),), result.is_error))
            history += [AssistantMessage(tuple(blocks), message.model), *answers]
    return history


def fingerprint(place: int, block: Text | Media | Reasoning | ToolCall) -> int:
    """Tells a block's media or opaque data from any other, even from the same image attached again later."""
    return hash((place, block.data if isinstance(block, Media) else repr(block.opaque)))


def _wire_id(preferred: str, unique: str, used: set[str], quirks: Quirks) -> str:
    wire_id = unique if preferred in used else preferred
    while wire_id in used or (quirks.short_ids and not SHORT_ID.fullmatch(wire_id)):
        wire_id = digest(unique + wire_id)[:9]
    used.add(wire_id)
    return wire_id


def _sendable(place: int, message: Message, model: Model, quirks: Quirks) -> Message:
    """The message without what is blank, what the model cannot read, and what it has refused."""
    if all(map(_is_plain, message.content)) and getattr(message, "finish", "stop") == "stop":
        return message  # Most are, and this runs for each of them at every turn.

    def refused(block: Text | Media | Reasoning | ToolCall) -> bool:
        return bool(quirks.refused_blocks) and fingerprint(place, block) in quirks.refused_blocks

    if not isinstance(message, AssistantMessage):
        content = (
            _note(block)
            if isinstance(block, Media) and (refused(block) or not accepts_media(model, block.media_type))
            else block
            for block in message.content
            if isinstance(block, Media) or block.text.strip()
        )
        return replace(message, content=tuple(content))
    blocks: list[Text | Reasoning | ToolCall] = []
    for block in message.content:
        if block.opaque and (block.opaque.origin != model.origin or refused(block)):
            block = replace(block, opaque=None)
        if isinstance(block, ToolCall) or (block.opaque if isinstance(block, Reasoning) else block.text.strip()):
            blocks.append(block)
    while blocks and isinstance(blocks[-1], Reasoning):  # vendors refuse reasoning that led to nothing
        blocks.pop()
    if blocks and message.finish in ("interrupted", "length") and not message.tool_calls:  # a call's result says it
        blocks.append(CUT_OFF)
    return AssistantMessage(tuple(blocks), message.model)


def _is_plain(block: Text | Media | Reasoning | ToolCall) -> bool:
    if isinstance(block, Text):
        return not block.opaque and bool(block.text) and not block.text.isspace()
    return isinstance(block, ToolCall) and not block.opaque


def _object(arguments: str) -> str:
    arguments = well_formed(arguments)
    try:
        return arguments if isinstance(from_json(arguments, allow_inf_nan=False), dict) else "{}"
    except ValueError:
        return "{}"


def _note(media: Media) -> Text:
    return Text(f"[{media.name or 'An attachment'} ({media.media_type}) is left out: it cannot be sent to this model.]")


Write = Callable[[list[Message]], Iterable[JsonObject]]
"""Is given the history in pieces, none of which parts a reply from its results."""


@dataclass
class Written:
    """Later requests share these lists and all that is in them, so copy what you change."""

    model: Model
    quirks: Quirks
    history: list[Message] = field(default_factory=list[Message])  # as it was handed off
    items: list[JsonObject] = field(default_factory=list[JsonObject])
    _given: tuple[Message, ...] = ()
    _call_ids: set[str] = field(default_factory=set[str])
    _wire_ids: set[str] = field(default_factory=set[str])

    @classmethod
    def of(cls, request: ModelRequest, quirks: Quirks, write: Write) -> "Written":
        messages, written = tuple(request.messages), request.memo.pop(cls, None)
        if not (isinstance(written, cls) and written._leads_to(messages, request.model, quirks)):
            written = cls(request.model, quirks)
        written._extend(messages, write)
        request.memo[cls] = written
        return written

    def _leads_to(self, messages: tuple[Message, ...], model: Model, quirks: Quirks) -> bool:
        known = len(self._given)
        is_the_same = (self._given, self.model, self.quirks) == (messages[:known], model, quirks)
        return is_the_same and self._call_ids.isdisjoint(_call_ids(messages[known:]))  # A late result changes the past.

    def _extend(self, messages: tuple[Message, ...], write: Write) -> None:
        known = len(self._given)
        history = hand_off(messages[known:], self.model, self.quirks, known, self._wire_ids)
        self.history += history
        self.items += write(history)
        self._call_ids.update(_call_ids(messages[known:]))
        self._given = messages


def _call_ids(messages: Sequence[Message]) -> Iterator[str]:
    for message in messages:
        if isinstance(message, AssistantMessage):
            yield from (call.id for call in message.tool_calls)
        elif isinstance(message, ToolMessage):
            yield message.call_id
