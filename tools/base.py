"""The tool seam."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from .output import Output
from .workspace.base import Confinement, Version, Workspace

JsonObject = dict[str, Any]

ToolKind = Literal["read", "search", "edit", "execute", "fetch", "think", "switch_mode", "other"]
"""What a call does. Some clients approve calls by their kind, so it must never understate."""


class ToolError(Exception):
    """A call cannot be carried out. The message goes to the model, and tells it what to do next."""


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: str
    description: str
    parameters: JsonObject  # a JSON Schema
    kind: ToolKind
    parallel: bool = False  # may run beside its neighbours, as reads and searches always may


@dataclass(frozen=True, slots=True)
class Access:
    """One thing that a call needs permission for."""

    kind: Literal["read", "edit", "shell", "fetch", "mcp"]
    target: str  # a resolved path, a whole command line, a host or a tool's name
    sandbox: Literal["inside", "outside"] | None = None  # for a command; None where the mode has no sandbox
    read_only: bool = False  # for an MCP tool whose server says so


@dataclass(frozen=True, slots=True)
class Location:
    path: str  # an absolute path to a file, never a folder
    line: int | None = None


@dataclass(frozen=True, slots=True)
class FileChange:
    """A file's exact bytes before and after a call. None means that there is no file."""

    path: Path
    before: bytes | None
    after: bytes | None


@dataclass(frozen=True, slots=True)
class Image:
    media_type: str
    data: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class ToolResult:
    text: str
    images: tuple[Image, ...] = ()
    is_error: bool = False
    exit_code: int | None = None


@dataclass(frozen=True, slots=True)
class Action:
    """A call that is ready to be shown, decided on, and run."""

    title: str
    accesses: tuple[Access, ...]
    run: Callable[[Output], Awaitable[ToolResult]]  # what it writes to the Output shows live, and outlasts a cancel
    locations: tuple[Location, ...] = ()
    changes: tuple[FileChange, ...] = ()  # what `run` will do, all of it or none


class Gate(Protocol):
    """For accesses that cannot wait for, or are not known to, the Action."""

    async def permit(self, access: Access) -> None:
        """Return once the access is allowed, by the rules or by the user. Raises a ToolError if it is not."""
        ...

    def hides(self, path: Path) -> bool:
        """Whether a search must leave out this file, which it has come across in a folder that it may read."""
        ...

    def resolve(self, text: str) -> Path:
        """Where a path that the model wrote really leads. The rules that refuse then hold for both names."""
        ...

    async def confinement(self) -> Confinement | None:
        """The sandbox that commands get in the present mode, if there is one."""
        ...


@dataclass(frozen=True, slots=True)
class ToolContext:
    cwd: Path
    workspace: Workspace
    gate: Gate
    seen: dict[Path, Version]  # the version of each file that the model last read or wrote in this session
    call_id: str = ""  # of its card


class Tool(Protocol):
    @property
    def spec(self) -> ToolSpec: ...

    async def prepare(self, args: JsonObject, context: ToolContext) -> Action:
        """Work out what the call would do. Changes nothing, and opens no file that the gate has not permitted."""
        ...
