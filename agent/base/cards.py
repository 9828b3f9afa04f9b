"""A card is a tool call as the user sees it: its title, input, diffs, status and output."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import unified_diff
from typing import Literal, cast

from pydantic_core import from_json, to_json

from ...providers.messages import ToolCall
from ...tools.base import App, FileChange, JsonObject, Location, ToolError, ToolKind
from .excerpts import CONTEXT_LINES, changed_parts

# The diff of a larger file holds only the changed parts, to keep messages and the log small.
WHOLE_FILE_LINES = 300
WHOLE_FILE_BYTES = 100_000

# The results that the model gets for calls that a cancel or a crash has cut short.
NOT_STARTED = "Not run: the turn ended before this call started."
INTERRUPTED = "Interrupted while it was running, so it may have had some of its effects."
# What the user is shown for a call that was never complete. The model is not told of such a call.
NEVER_MADE = "Not run: the model's reply ended before this call was complete."


@dataclass(frozen=True, slots=True)
class Diff:
    path: str
    old: str | None  # None for a new file
    new: str | None  # None for a deleted file
    line: int = 1  # the line of the file at which both texts start

    @classmethod
    def of(cls, change: FileChange) -> "list[Diff]":
        path, old, new = str(change.path), change.before, change.after
        if old is None or new is None or (len(old) <= WHOLE_FILE_BYTES and old.count(b"\n") <= WHOLE_FILE_LINES):
            return [cls(path, _decode(old), _decode(new))]
        parts = changed_parts(old, new)
        return [cls(path, _decode(old[a]), _decode(new[b]), old.count(b"\n", 0, a.start) + 1) for a, b in parts]

    def hunks(self) -> list[str]:
        """Returns the lines of a unified diff, without its headers."""
        old, new = ((text or "").splitlines() for text in (self.old, self.new))
        lines = list(unified_diff(old, new, lineterm="", n=CONTEXT_LINES))[3:]
        return ["..." if line.startswith("@@") else line for line in lines]


def _decode(data: bytes | None) -> str | None:
    return None if data is None else data.decode("utf-8-sig", "replace")


@dataclass(frozen=True, slots=True)
class CallSummary:
    """What a call does. A call that is not prepared yet has no locations or diffs."""

    title: str
    kind: ToolKind
    locations: tuple[Location, ...] = ()
    diffs: tuple[Diff, ...] = ()
    app: App | None = None


@dataclass(frozen=True, slots=True)
class Card:
    """The whole state of a call. It is also an event, which is sent again whenever the state changes."""

    id: str
    tool: str
    raw_input: object
    face: CallSummary
    status: Literal["pending", "in_progress", "completed", "failed"] = "pending"
    output: str = ""
    exit_code: int | None = None

    @property
    def finished(self) -> bool:
        return self.status in ("completed", "failed")


def parse_arguments(call: ToolCall) -> JsonObject:
    """Invalid JSON is never repaired, because completing cut-off arguments could write half a file."""
    try:
        arguments = from_json(call.arguments.strip().encode(errors="replace") or b"{}")
    except ValueError as error:
        cut_off = "They were cut off, probably by the output limit. Send smaller pieces, in several calls."
        advice = cut_off if "EOF" in str(error) else "Call it again with valid JSON."
        raise ToolError(f"Not run: the arguments are not valid JSON ({error}). {advice}") from None
    if not isinstance(arguments, dict):
        raise ToolError("Not run: the arguments must be a JSON object.")
    return cast(JsonObject, arguments)


def unwrap_mcp_call(call: ToolCall) -> ToolCall:
    """With many MCP tools, the model calls each through `mcp_call`. Returns the call that such a one stands for."""
    with suppress(ToolError):
        given = parse_arguments(call) if call.name == "mcp_call" else {}
        if isinstance(tool := given.get("tool"), str) and given.keys() <= {"tool", "arguments"}:
            arguments = given.get("arguments") or "{}"  # Some models write the object itself, and not its JSON.
            return replace(
                call, name=tool, arguments=arguments if isinstance(arguments, str) else json.dumps(arguments)
            )
    return call


def pending_card(call: ToolCall, summary: CallSummary) -> Card:
    try:
        raw_input = from_json(to_json(parse_arguments(call), inf_nan_mode="null"))  # Clients cannot read NaN.
    except ToolError:
        raw_input = call.arguments
    return Card(call.id, call.name, raw_input, summary)
