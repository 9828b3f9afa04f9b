"""Limits on the size and the time of one reply, from any provider. A reply that passes one is not retried."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager

from .base import ModelEvent, Remark
from .errors import ModelError
from .messages import AssistantMessage, ToolCall
from .model import Endpoint

MAX_CHARACTERS = 10_000_000  # A reply of 128,000 tokens has about 500,000.
MAX_EVENTS = 1_000_000  # Servers send about one event for each token.


@asynccontextmanager
async def reply_limits(endpoint: Endpoint) -> AsyncGenerator[Callable[[ModelEvent], None]]:
    """Limits the time of the block, and gives it a function with which to check each event of the reply."""
    loop, characters, events = asyncio.get_running_loop(), 0, 0

    def check(event: ModelEvent) -> None:
        nonlocal characters, events
        if isinstance(event, AssistantMessage):  # It repeats the deltas.
            characters = _characters_in(event)
        else:
            characters += len(event.text)
            events += 1
        if isinstance(event, Remark):  # The provider is still preparing, and a model's download may take hours.
            timeout.reschedule(loop.time() + endpoint.reply_timeout)
        check_size(endpoint, characters, events)

    timeout = asyncio.timeout(endpoint.reply_timeout)
    try:
        async with timeout:
            yield check
    except TimeoutError:
        if not timeout.expired():
            raise
        raise ModelError(
            f"The reply from {endpoint.name} took over {endpoint.reply_timeout:g} seconds, so it was cut off. "
            f"Try again, or raise reply_timeout in [providers.{endpoint.name}]."
        ) from None


def check_size(endpoint: Endpoint, characters: int, events: int) -> None:
    if characters > MAX_CHARACTERS:
        raise too_large(endpoint, f"{MAX_CHARACTERS:,} characters")
    if events > MAX_EVENTS:
        raise too_large(endpoint, f"{MAX_EVENTS:,} events")


def too_large(endpoint: Endpoint, limit: str) -> ModelError:
    return ModelError(
        f"The reply from {endpoint.name} passed the limit of {limit}, so it was cut off. "
        "Try again, set max_output_tokens for the model, or choose another model."
    )


def _characters_in(reply: AssistantMessage) -> int:
    return sum(len(block.arguments if isinstance(block, ToolCall) else block.text) for block in reply.content)
