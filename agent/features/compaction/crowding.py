"""Tells when the tools and the system prompt leave the conversation too little room, which no summary can change."""

from ....providers.tokens import preamble_tokens, text_tokens
from ....tools.text import pluralize
from ...core.feature import ModelAccess
from ...core.window import ContextWindow

CROWDED = 2 / 3  # A share of the tokens that a request may take.


def is_full(window: ContextWindow, size: int) -> bool:
    """Whether even a request with no messages would reach into the reserve for the reply."""
    return window.preamble() >= window.input_limit(size)


def is_crowded(window: ContextWindow, size: int) -> bool:
    return window.overhead() > CROWDED * window.input_limit(size)


def explain_crowding(model: ModelAccess, size: int) -> str:
    request = model.next_request()
    tools = f"the definitions of {pluralize(len(request.tools), 'tool')}"
    if preamble_tokens("", request.tools) > text_tokens(request.system):
        larger, smaller, advice = tools, "the system prompt", "Use fewer MCP servers"
    else:
        larger, smaller, advice = "the system prompt", tools, "Shorten the instruction files and start a new session"
    return (
        f"The context window of {request.model.id} is filled by {larger}. With {smaller}, that is about "
        f"{model.window.overhead():,} of its {size:,} tokens, and a summary cannot make room. "
        f"{advice}, or choose a model with a larger window."
    )
