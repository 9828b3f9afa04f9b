"""Where a server is and what it offers, in terms that need no import of the slow `mcp` package."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

MAX_MESSAGE = 64 << 20  # bytes


@dataclass(frozen=True, slots=True)
class Address:
    """Either a command or a url."""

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
    arguments: dict[str, bool]  # whether each is required


@dataclass(frozen=True, slots=True)
class Offer:
    tools: tuple[OfferedTool, ...] = ()
    prompts: tuple[OfferedPrompt, ...] = ()
    resources: tuple[str, ...] = ()  # a line about each, and about each template
    problems: tuple[str, ...] = ()  # what could not be listed, and why
