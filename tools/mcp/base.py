"""What a server offers and asks, as plain data that does not need the slow import of the `mcp` package."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal, cast

from ..base import JsonObject, ToolError

MAX_MESSAGE_BYTES = 64 << 20


class ConnectionEndedError(ToolError):
    """No further request can be made on this connection."""


class SessionExpiredError(ConnectionEndedError):
    """The server has refused a request unread, because it no longer knows the session that the request names."""


@dataclass(frozen=True, slots=True)
class OfferedTool:
    name: str
    description: str
    schema: Any  # as the server sent it
    read_only: bool
    sent: JsonObject  # its whole definition


@dataclass(frozen=True, slots=True)
class OfferedPrompt:
    name: str
    description: str
    arguments: dict[str, bool]  # each argument's name, and whether it is required


@dataclass(frozen=True, slots=True)
class Offer:
    """Everything that a server lists."""

    tools: tuple[OfferedTool, ...] = ()
    prompts: tuple[OfferedPrompt, ...] = ()
    resources: tuple[str, ...] = ()  # one line of text for each resource and each resource template
    problems: tuple[str, ...] = ()  # what could not be listed, and why
    instructions: str = ""  # how to use the server, written for a model
    apps: tuple[JsonObject, ...] = ()  # the entries of the resources that are MCP Apps


@dataclass(frozen=True, slots=True)
class Elicitation:
    """A server's question for the user: a form to fill in or, if there is a `url`, a web page to open."""

    message: str
    fields: dict[str, JsonObject]  # each field's name and its JSON Schema
    required: tuple[str, ...] = ()
    url: str | None = None


Answer = JsonObject | Literal["declined", "cancelled"]  # Consent to open a web page is an empty object.
Ask = Callable[[Elicitation], Awaitable[Answer]]


def as_dict(value: Any) -> JsonObject:
    return cast(JsonObject, value) if isinstance(value, dict) else {}
