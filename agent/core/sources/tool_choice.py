"""Which of the session's tools an agent has. A choice only takes away: each call still passes the session's gate."""

from __future__ import annotations

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import cast

from ....tools.base import Access, Action, ToolError, ToolSpec
from ....tools.habits import own_name
from ...base.text import code, shorten
from ...permissions.shell.patterns import CommandPattern
from ...permissions.shell.script import parse

_ENTRY = re.compile(r"[\s,]*([\w.*:-]+)(?:\(([^()]*)\))?[\s,]*")  # Such as `Read` or `Bash(git diff:*)`.
# A model is offered only one of the two ways to edit, and a background command is of no use without `job`.
_COMPANIONS = {"edit": ("apply_patch",), "apply_patch": ("edit",), "shell": ("job",)}
_LOOKING = ("read", "search", "fetch")  # The kinds of tool, and of access, that change nothing.


@dataclass(frozen=True)
class ToolChoice:
    """Tools are named by patterns in lower case, in which `*` matches any text."""

    allowed: tuple[str, ...] = ("*",)
    removed: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()  # If there are any, they are the patterns of the only commands that it may run.
    read_only: bool = False

    @classmethod
    def parse(cls, tools: object, disallowed: object, read_only: bool) -> ToolChoice:
        """From the values in a file's front matter. Raises a ToolError that says what is wrong with them."""
        removed = tuple(pattern for name, _ in _entries("disallowedTools", disallowed) for pattern in _patterns(name))
        if tools is None or (isinstance(tools, str) and tools.strip().lower() in ("", "all", "all tools", "inherit")):
            return cls(removed=removed, read_only=read_only)
        entries = _entries("tools", tools)
        for name, limit in entries:
            if limit and own_name(name) not in ("shell", "task"):
                raise ToolError(f"only Bash can have a limit in `tools`. Use permission rules for {code(name)}")
        allowed = tuple(pattern for name, _ in entries for pattern in _patterns(name))
        limits = [limit for name, limit in entries if own_name(name) == "shell"]
        return cls(allowed, removed, tuple(map(_command_pattern, limits)) if all(limits) else (), read_only)

    def includes(self, spec: ToolSpec) -> bool:
        if not spec.in_subagents or (self.read_only and spec.kind not in _LOOKING):
            return False
        return _matches(spec.name, self.allowed) and not _matches(spec.name, self.removed)

    def require_within(self, action: Action, cwd: Path) -> None:
        """Raises a ToolError if the call does more than the agent may, whichever tool makes it."""
        if self.read_only and (action.changes or not all(map(_only_looks, action.accesses))):
            raise ToolError("Not run: you are a read-only agent. Say in your report what should be changed.")
        lines = (access.target for access in action.accesses if access.kind == "shell")
        if self.commands and not all(self._covers(line, cwd) for line in lines):
            known = ", ".join(map(code, self.commands))
            raise ToolError(f"Not run: you may run only these commands, with no redirection to a file: {known}.")

    def _covers(self, line: str, cwd: Path) -> bool:
        script, patterns = parse(line, cwd), [*map(CommandPattern, self.commands)]
        matched = all(any(pattern.surely_matches(command) for pattern in patterns) for command in script.commands)
        return script.understood and matched and not script.writes


def _only_looks(access: Access) -> bool:
    return access.kind in _LOOKING or (access.kind == "mcp" and access.read_only)


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name.lower(), pattern) for pattern in patterns)


def _entries(key: str, value: object) -> list[tuple[str, str]]:
    """Each tool's name, with the limit that follows it in brackets. That is empty if it limits nothing."""
    items = [] if value is None else cast(list[object], value) if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise ToolError(f"its `{key}` has to be a list of names, such as `Read, Grep`")
    text, at = ", ".join(map(str, items)).strip(), 0
    entries: list[tuple[str, str]] = []
    while at < len(text):
        if not (found := _ENTRY.match(text, at)):
            raise ToolError(f"{code(shorten(text[at:]))} in its `{key}` is not a tool's name. Put commas between names")
        limit, at = (found[2] or "").strip(), found.end()
        entries.append((found[1], "" if limit == "*" else limit))
    return entries


def _patterns(name: str) -> tuple[str, ...]:
    """The name as written is kept too, since a program may have given one of its own tools that name."""
    written = name.lower()
    if written.startswith("mcp__"):
        tool = written.removeprefix("mcp__")
        return (tool if "__" in tool else f"{tool}__*",)
    own = own_name(written)
    return (written, own, *_COMPANIONS.get(own, ()))


def _command_pattern(limit: str) -> str:
    pattern = re.sub(r":\*$", " *", limit)
    try:
        CommandPattern(pattern)
    except ValueError as error:
        raise ToolError(f"{code(limit)} in its `tools` cannot be used. {error}") from None
    return pattern
