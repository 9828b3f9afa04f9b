"""The interface of a tool. A call has two stages: `prepare` describes it, and once it is allowed, `run` does it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from .output import Output
from .workspace.base import Confinement, Version, Workspace

JsonObject = dict[str, Any]

ToolKind = Literal["read", "search", "edit", "execute", "fetch", "think", "switch_mode", "other"]
"""What a call does. Some clients approve calls by their kind, so never give a milder kind than is true."""


class ToolError(Exception):
    """A call cannot be carried out. The message goes to the model, so it should say what to do next."""


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: str
    description: str
    parameters: JsonObject  # a JSON Schema
    kind: ToolKind
    parallel: bool = False  # whether it may run at the same time as other calls; reads and searches always may
    in_subagents: bool = True  # whether subagents are offered it too


@dataclass(frozen=True, slots=True)
class Access:
    """One thing that a call needs permission for."""

    kind: Literal["read", "edit", "shell", "fetch", "network", "mcp", "search"]
    target: str  # by `kind`: a resolved path, a whole command line, a host, HOST:PORT, an MCP tool's name or a query
    # Where a command runs, or None if the mode has no sandbox. A file is "inside" if the sandbox leaves it open.
    sandbox: Literal["inside", "outside"] | None = None
    read_only: bool = False  # whether an MCP tool is declared to change nothing, or a command could run read-only
    warning: str = ""  # why the user must be asked about a command, although the sandbox would let it run
    workdir: Path | None = None  # the folder in which a command starts, if that is not the session's


@dataclass(frozen=True, slots=True)
class Location:
    """A place in a file that an editor can show while the call runs."""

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
    """An image, or a PDF."""

    media_type: str
    data: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class ToolResult:
    text: str
    images: tuple[Image, ...] = ()
    is_error: bool = False
    exit_code: int | None = None
    is_whole: bool = False  # whether the text must not be truncated, because the tool has a limit of its own
    sent: JsonObject | None = field(default=None, repr=False, compare=False)  # an MCP server's whole answer


@dataclass(frozen=True, slots=True)
class App:
    """The web page with which a client can show a call of an MCP tool."""

    server: str
    tool: str  # as the server names it
    uri: str
    result: JsonObject | None = None  # the server's answer, once there is one
    problem: str | None = None  # why its answer is left out


@dataclass(frozen=True, slots=True)
class Action:
    """A call that is ready to be shown, decided on, and run."""

    title: str
    accesses: tuple[Access, ...]
    run: Callable[[Output], Awaitable[ToolResult]]  # text written to the Output is shown live, and kept on a cancel
    locations: tuple[Location, ...] = ()
    changes: tuple[FileChange, ...] = ()  # `run` makes all of these changes or none of them
    app: App | None = None
    # The executor fills these in, for hooks.
    tool: str = ""
    arguments: JsonObject = field(default_factory=JsonObject)


@dataclass(frozen=True, slots=True)
class Placement:
    """Where a command would run."""

    access: Access
    confinement: Confinement | None = None  # its sandbox, if it has one
    off_path: tuple[Path, ...] = ()  # folders in which its PATH must not find a program


class Gate(Protocol):
    """The permission checks that a tool makes itself, for accesses that it cannot list in its Action."""

    async def permit(self, access: Access) -> None:
        """Return once the access is allowed, by the rules or by the user. Raises a ToolError if it is not."""
        ...

    def hides(self, path: Path) -> bool:
        """Whether the rules keep this file out of search results, although its folder may be searched."""
        ...

    async def resolve(self, text: str, may_create: bool = False) -> Path:
        """Resolve a path that the model wrote. Deny and ask rules then apply to both the written and the real path.

        If commands run in a sandbox, /tmp is theirs. For a file that it lacks, the machine's is tried, unless the
        call `may_create` the file.
        """
        ...

    def display(self, path: Path) -> str:
        """How to name a resolved path to the model and the user."""
        ...

    async def place(self, script: str, wants_outside: bool, workdir: Path | None = None) -> Placement: ...


@dataclass(frozen=True, slots=True)
class ToolContext:
    cwd: Path
    workspace: Workspace
    gate: Gate
    seen: dict[Path, Version]  # the version of each file that the model last read or wrote in this session
    call_id: str = ""  # the id under which the client shows this call
    accepts_media: Callable[[str], bool] = lambda media_type: False  # whether the model takes media of this type


class Tool(Protocol):
    @property
    def spec(self) -> ToolSpec: ...

    async def prepare(self, args: JsonObject, context: ToolContext) -> Action:
        """Work out what the call would do. Changes nothing, and opens no file that the gate has not permitted."""
        ...
