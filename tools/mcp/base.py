"""A server's address and what it offers, as plain data that does not need the slow import of the `mcp` package."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

MAX_MESSAGE_BYTES = 64 << 20


@dataclass(frozen=True, slots=True)
class Address:
    """How to reach a server: either a `command` to start, or a `url` to connect to."""

    cwd: Path
    command: str | None
    args: list[str]
    env: dict[str, str] = field(repr=False)
    url: str | None
    headers: dict[str, str] = field(repr=False)
    transport: Literal["http", "sse"]


@dataclass(frozen=True, slots=True)
class OfferedTool:
    name: str
    description: str
    schema: Any  # as the server sent it
    read_only: bool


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
