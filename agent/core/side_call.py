"""Asks the model something that stays out of the conversation. No call that the model makes is run."""

from collections.abc import Iterator, Sequence
from contextlib import aclosing, suppress

from ...prompts.builder import render
from ...providers.base import ModelRequest, Provider
from ...providers.errors import AdaptedError, ContextOverflowError, PassingError
from ...providers.limits import reply_limits
from ...providers.messages import AssistantMessage, Media, Message, Text, ToolMessage, UserMessage
from ...providers.tokens import clip, estimate_tokens, message_tokens, text_tokens
from ..base.outcome import Spend
from ..log.log import History
from .model import ModelAccess
from .retry import MAX_ADAPTATIONS
from .window import SMALLEST_BUDGET

CALL_LIMITS = (2000, 500, 100)  # Tokens of one call or result in a transcript. Each is tried until the whole fits.
STILL_RUNNING = (Text("This call has not ended yet."),)


async def ask_once(provider: Provider, request: ModelRequest) -> AssistantMessage:
    """A request outside any session. It is sent again only if the provider has adapted it to the server."""
    for _ in range(MAX_ADAPTATIONS):
        with suppress(AdaptedError):
            return await _send(provider, request)
    return await _send(provider, request)


async def _send(provider: Provider, request: ModelRequest) -> AssistantMessage:
    reply = None
    async with reply_limits(request.model.endpoint) as check, aclosing(provider.stream(request)) as events:
        async for event in events:
            check(event)
            if isinstance(event, AssistantMessage):
                reply = event
    if not reply:
        raise PassingError(f"{request.model.id} ended its stream without a reply.")
    return reply


async def ask_about(
    access: ModelAccess, history: History, task: str, spend: Spend | None, first: int | None = None
) -> str:
    """Set the model a task about the conversation, or about its `first` messages. A refusal gives an empty text."""
    messages = [*history.messages, *(ToolMessage(call_id, STILL_RUNNING) for call_id in history.open_calls)]
    reply = None
    if history.system:  # Without one, no request has been made, and so nothing is cached.
        # The last request is known to fit and to be cached, so it is sent whole if it has all the messages in question.
        last_request = max((at for at, it in enumerate(messages) if isinstance(it, AssistantMessage)), default=0)
        prefix = messages[:last_request] if first is not None and first <= last_request else messages[:first]
        reply = await _ask_after_prefix(access, prefix, task, spend)
    if not reply or (reply.tool_calls and reply.finish != "refusal"):
        reply = await _ask_about_transcript(access, access.with_transcripts(messages[:first]), task, spend)
    return "" if reply.finish == "refusal" else reply.text.strip()


async def _ask_after_prefix(
    access: ModelAccess, prefix: Sequence[Message], task: str, spend: Spend | None
) -> AssistantMessage | None:
    """The cheap way, which reuses the session's cached prefix. Returns None if that does not fit in the window."""
    request = await access.side_request([*prefix, UserMessage.of(render("side_task", task=task))])
    size = await access.window.size()
    # The task and its answer are short, so they may take half of the reserve for a reply.
    if size and estimate_tokens(request) > (size + access.window.input_limit(size)) / 2:
        return None
    try:
        return await access.side_call(request, spend)
    except ContextOverflowError:
        return None


async def _ask_about_transcript(
    access: ModelAccess, messages: Sequence[Message], task: str, spend: Spend | None
) -> AssistantMessage:
    """The sure way: as much of the messages as fits, as one text, and with no tool that the model could call."""
    model = access.refresh()

    def request(text: str) -> ModelRequest:
        prompt = UserMessage.of(f"<transcript>\n{text}\n</transcript>\n\n{task}")
        return ModelRequest(model, render("side_system"), [prompt])

    size = await access.window.size()
    tokens = access.window.input_limit(size) - estimate_tokens(request("")) if size else 2 * message_tokens(messages)
    while True:
        text = transcript(messages, tokens)
        try:
            return await access.side_call(request(text), spend)
        except ContextOverflowError:
            if (tokens := text_tokens(text) // 2) < SMALLEST_BUDGET // 2:
                raise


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
