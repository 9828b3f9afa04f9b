"""Adapts a history to the next request's model, whichever models wrote it, and caches its encoded form."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar, cast

from pydantic_core import from_json

from ..base import ModelRequest
from ..catalog import accepts_media
from ..http import well_formed
from ..http.body import Repeated
from ..messages import (
    AssistantMessage,
    JsonObject,
    Media,
    Message,
    Opaque,
    Reasoning,
    Text,
    ToolCall,
    ToolMessage,
    UserMessage,
)
from ..model import Model
from . import stamps
from .quirks import Quirks
from .schemas import digest, wire_name

Item = TypeVar("Item")
Block = Text | Media | Reasoning | ToolCall

SHORT_ID = re.compile(r"[a-zA-Z0-9]{9}")
LOST_RESULT = (Text("Interrupted, with an unknown result. Check its effects before a retry."),)
CUT_OFF = Text("\n\n[This reply was cut off here.]")


def adapt_history(
    messages: Sequence[Message], model: Model, quirks: Quirks, start: int = 0, used_ids: set[str] | None = None
) -> list[Message]:
    """Return the history in a form that every vendor accepts. Appending to the input only appends to the output.

    Each call has a unique `id` and a JSON object as arguments, and its one result follows the reply, in call order.
    No message or text is blank, and opaque data or media that the model cannot read are removed.
    To adapt only the end of a history, pass its `start` index and the `used_ids` so far. New ids are added to them.
    """
    messages = [_sendable(position, message, model, quirks) for position, message in enumerate(messages, start)]
    results = {message.call_id: message for message in messages if isinstance(message, ToolMessage)}
    used_ids = set[str]() if used_ids is None else used_ids
    history: list[Message] = []
    for message in messages:
        if isinstance(message, UserMessage):
            history.append(UserMessage(message.content or (Text("(empty message)"),)))
        elif isinstance(message, AssistantMessage) and (blocks := list(message.content)):
            call_results: list[Message] = []
            for index, call in enumerate(blocks):
                if isinstance(call, ToolCall):
                    # A model gets its own ids back, since its opaque data may refer to them.
                    own_id = call.vendor_id if message.model == model.id else None
                    wire_id = _wire_id(own_id or call.id, call.id, used_ids, quirks)
                    arguments = _valid_arguments(call.arguments)
                    blocks[index] = ToolCall(wire_name(call.name), arguments, wire_id, opaque=call.opaque)
                    result = results.get(call.id) or ToolMessage(call.id, LOST_RESULT, is_error=True)
                    call_results.append(ToolMessage(wire_id, result.content or (Text("(no output)"),), result.is_error))
            history += [AssistantMessage(tuple(blocks), message.model), *call_results]
    return history


def can_read(model: Model, opaque: Opaque) -> bool:
    """Only its own model can read opaque data. Gemini's dialect also reads what that model sent in the chat dialect."""
    return opaque.origin == model.origin or (model.endpoint.api, opaque.origin) == ("gemini", f"openai-chat:{model.id}")


def fingerprint(position: int, block: Block) -> int:
    """Identifies a block's media or opaque data. The position counts, so an image that is attached again is new."""
    if isinstance(block, Media):
        return hash((position, block.data))
    data = block.opaque.data if block.opaque else {}
    return hash((position, repr([item for item in data.items() if item[0] != stamps.AFTER_REJECTION])))


def _wire_id(preferred: str, unique: str, used: set[str], quirks: Quirks) -> str:
    """The id to send for a call: the preferred one, unless another call has it or the vendor needs a short one."""
    wire_id = unique if preferred in used else preferred
    while wire_id in used or (quirks.short_ids and not SHORT_ID.fullmatch(wire_id)):
        wire_id = digest(unique + wire_id)[:9]
    used.add(wire_id)
    return wire_id


def _sendable(position: int, message: Message, model: Model, quirks: Quirks) -> Message:
    """The message without blank text, and without media or opaque data that the model cannot read or has rejected."""
    if all(map(_needs_no_change, message.content)) and getattr(message, "finish", "stop") == "stop":
        return message  # a fast path: most messages need no change, and each turn checks them all

    def is_rejected(block: Block) -> bool:
        return bool(quirks.rejected_blocks) and fingerprint(position, block) in quirks.rejected_blocks

    if not isinstance(message, AssistantMessage):
        content = (
            _media_note(block)
            if isinstance(block, Media) and (is_rejected(block) or not accepts_media(model, block.media_type))
            else block
            for block in message.content
            if isinstance(block, Media) or block.text.strip()
        )
        return replace(message, content=tuple(content))
    blocks: list[Text | Reasoning | ToolCall] = []
    for block in message.content:
        if block.opaque and (not can_read(model, block.opaque) or is_rejected(block)):
            block = replace(block, opaque=None)
        if isinstance(block, ToolCall) or (block.opaque if isinstance(block, Reasoning) else block.text.strip()):
            blocks.append(block)
    while blocks and isinstance(blocks[-1], Reasoning):  # Vendors reject a reply that ends with reasoning.
        blocks.pop()
    if blocks and message.finish in ("interrupted", "length") and not message.tool_calls:
        blocks.append(CUT_OFF)  # A reply with calls needs no such note, since their results say what happened.
    return AssistantMessage(tuple(blocks), message.model)


def _needs_no_change(block: Block) -> bool:
    if isinstance(block, Text):
        return not block.opaque and bool(block.text) and not block.text.isspace()
    return isinstance(block, ToolCall) and not block.opaque


def _valid_arguments(arguments: str) -> str:
    """The arguments if they are a JSON object, and otherwise an empty object."""
    arguments = well_formed(arguments)
    try:
        return arguments if isinstance(from_json(arguments, allow_inf_nan=False), dict) else "{}"
    except ValueError:
        return "{}"


def _media_note(media: Media) -> Text:
    return Text(f"[{media.name or 'An attachment'} ({media.media_type}) is left out: it cannot be sent to this model.]")


@dataclass
class EncodedHistory(Generic[Item]):
    """A history in a dialect's format. Later requests reuse these lists and their items, so change only copies."""

    context: object  # everything besides the messages that the encoding depends on
    prefix: stamps.Prefix | None  # only for a model that binds its reasoning to what came before it
    messages: list[Message] = field(default_factory=list[Message])  # the result of `adapt_history`
    items: list[Item] = field(default_factory=list[Item])  # the same messages, encoded
    source: tuple[Message, ...] = ()  # the messages as the last request gave them
    call_ids: set[str] = field(default_factory=set[str])  # the ids in `source`
    wire_ids: set[str] = field(default_factory=set[str])  # the ids in `messages`
    unrecorded_rejection: bool = False  # Rejected reasoning is left out, and no reply's stamp says so yet.

    def is_prefix_of(self, source: tuple[Message, ...], origin: str) -> bool:
        new = source[len(self.source) :]
        # A late result for an old call belongs next to that call, so it changes what is already encoded.
        changes_the_past = self.call_ids.intersection(_call_ids(new)) or stamps.last_rejection(new, origin) is not None
        return self.source == source[: len(self.source)] and not changes_the_past

    def extend(self, adapted: list[Message], encode: Callable[[list[Message]], Iterable[Item]]) -> None:
        if not self.prefix:
            self.messages += adapted
            self.items += map(_repeated, encode(adapted))
            return
        for first, *results in _with_their_results(adapted):
            message = self.prefix.without_stale_reasoning(first) if isinstance(first, AssistantMessage) else first
            self.messages += [message, *results]
            for item in list(encode([message, *results])):
                self.items.append(_repeated(item))
                self.prefix.add(item)


def encode_history(
    request: ModelRequest, quirks: Quirks, encode: Callable[[list[Message]], Iterable[Item]]
) -> EncodedHistory[Item]:
    """Adapt and encode only what is new since the last request. `encode` always gets a reply with all its results."""
    model, source, binds = request.model, tuple(request.messages), stamps.binds_reasoning(request.model)
    context = model, quirks, bool(request.cache_key), binds and (request.system, tuple(request.tools))
    # The last request of this turn has left its encoded history in `request.memo`.
    history = cast("EncodedHistory[Item] | None", request.memo.pop(EncodedHistory, None))
    if not (history and history.context == context and history.is_prefix_of(source, model.origin)):
        history = EncodedHistory[Item](context, stamps.Prefix(request) if binds else None)
    known = len(history.source)
    new: Sequence[Message] = source[known:]
    if (rejection := stamps.last_rejection(new, model.origin)) is not None:
        new = stamps.without_rejected_reasoning(new, rejection)
    history.unrecorded_rejection |= bool(quirks.rejected_blocks) and _has_rejected_reasoning(new, known, quirks)
    history.extend(adapt_history(new, model, quirks, known, history.wire_ids), encode)
    history.call_ids.update(_call_ids(new))
    history.source, request.memo[EncodedHistory] = source, history
    return history


def stamp_for_reply(request: ModelRequest) -> stamps.Stamp:
    """Call this as soon as the request's body is built, since the next request changes the memo."""
    history = cast("EncodedHistory[object]", request.memo[EncodedHistory])
    return stamps.Stamp(request.model.origin, history.prefix and history.prefix.digest, history.unrecorded_rejection)


def _repeated(item: Item) -> Item:
    return cast(Item, Repeated(cast(JsonObject, item)))


def _has_rejected_reasoning(messages: Sequence[Message], start: int, quirks: Quirks) -> bool:
    replies = ((at, it) for at, it in enumerate(messages, start) if isinstance(it, AssistantMessage))
    signed = (fingerprint(at, block) for at, reply in replies for block in reply.content if block.opaque)
    return not quirks.rejected_blocks.isdisjoint(signed)


def _with_their_results(history: list[Message]) -> list[list[Message]]:
    groups: list[list[Message]] = []
    for message in history:
        if isinstance(message, ToolMessage):
            groups[-1].append(message)
        else:
            groups.append([message])
    return groups


def _call_ids(messages: Sequence[Message]) -> Iterator[str]:
    for message in messages:
        if isinstance(message, AssistantMessage):
            yield from (call.id for call in message.tool_calls)
        elif isinstance(message, ToolMessage):
            yield message.call_id
