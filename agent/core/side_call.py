"""Asks the model about the conversation, without adding to it. The model is offered no tools, so it can run none."""

from collections.abc import Iterator, Sequence

from ...prompts.builder import render
from ...providers.base import ModelRequest
from ...providers.errors import ContextOverflowError
from ...providers.messages import AssistantMessage, Media, Message, ToolMessage, UserMessage
from ...providers.tokens import clip, estimate_tokens, message_tokens, text_tokens
from ..base.outcome import Spend
from .model import ModelAccess
from .window import SMALLEST_BUDGET

CALL_LIMITS = (2000, 500, 100)  # Tokens of one call or result in a transcript. Each is tried until the whole fits.


async def ask_about(access: ModelAccess, messages: Sequence[Message], task: str, spend: Spend | None) -> str:
    """Show the model as much of the messages as fits, and set it a task. Returns an empty text if it refuses."""
    model = access.refresh()

    def request(text: str) -> ModelRequest:
        prompt = UserMessage.of(f"<transcript>\n{text}\n</transcript>\n\n{task}")
        return ModelRequest(model, render("side_system"), [prompt])

    size = await access.window.size()
    tokens = access.window.input_limit(size) - estimate_tokens(request("")) if size else 2 * message_tokens(messages)
    while True:
        text = transcript(messages, tokens)
        try:
            reply = await access.side_call(request(text), spend)
        except ContextOverflowError:
            if (tokens := text_tokens(text) // 2) < SMALLEST_BUDGET // 2:
                raise
        else:
            return "" if reply.finish == "refusal" else reply.text.strip()


def transcript(messages: Sequence[Message], tokens: int) -> str:
    """The messages as plain text. To make it fit, calls and results are shortened, and then its middle is left out."""
    text = ""
    for limit in (tokens, *CALL_LIMITS):
        text = "\n\n".join(section for message in messages for section in _sections(message, limit))
        if text_tokens(text) <= tokens:
            break
    return clip(text, tokens)


def as_text(message: UserMessage | ToolMessage) -> str:
    return "\n".join(
        f"[attached: {block.name or block.media_type}]" if isinstance(block, Media) else block.text
        for block in message.content
    )


def _sections(message: Message, call_limit: int) -> Iterator[str]:
    match message:
        case UserMessage():
            yield f"[user]\n{as_text(message)}"
        case AssistantMessage():
            if message.text:
                yield f"[agent]\n{message.text}"
            for call in message.tool_calls:
                yield f"[agent calls {call.name}]\n{clip(call.arguments, call_limit)}"
        case ToolMessage():
            yield f"[{'error' if message.is_error else 'result'}]\n{clip(as_text(message), call_limit)}"
