"""Which runs of a hook a tool call causes, and what each is told of the call."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ....tools.base import Access, Action, JsonObject, ToolResult
from ....tools.paths import name_as_written
from .configured import ConfiguredHook

CLAUDE_TOOL_NAMES = {
    "shell": "Bash",
    "read": "Read",
    "write": "Write",
    "edit": "Edit",
    "apply_patch": "Edit",
    "grep": "Grep",
    "glob": "Glob",
    "fetch": "WebFetch",
    "web_search": "WebSearch",
    "task": "Task",
}
# The other tools of Claude Code whose work each of Galley's does, so that a hook for one of those misses no call.
CLAUDE_ALIASES = {"edit": ("MultiEdit", "NotebookEdit"), "apply_patch": ("MultiEdit", "Write"), "task": ("Agent",)}


def inputs_for(hook: ConfiguredHook, action: Action, cwd: Path) -> list[JsonObject]:
    """A call that names several files runs the hook for each, so that a script that reads `file_path` misses none."""
    matching = [it for it in action.accesses if any(map(hook.covers, _spellings(it, action, cwd)))]
    if hook.match and hook.setting.event == "after_tool":  # A formatter would fail on a file that has been removed.
        removed = {str(change.path) for change in action.changes if change.after is None}
        matching = [it for it in matching if it.target not in removed]
    if hook.match and not matching:
        return []
    name, aliases = action.tool, ()
    if hook.is_for_claude_code:
        is_mcp = any(access.kind == "mcp" for access in action.accesses)
        name = f"mcp__{name}" if is_mcp else CLAUDE_TOOL_NAMES.get(name, name)
        aliases = CLAUDE_ALIASES.get(action.tool, ())
    if hook.setting.tool and not any(re.fullmatch(hook.setting.tool, it, re.IGNORECASE) for it in (name, *aliases)):
        return []
    paths = dict.fromkeys(it.target for it in matching if it.kind in ("read", "edit"))
    arguments = [action.arguments | {"file_path": path} for path in paths] or [action.arguments]
    return [{"tool_name": name, "tool_input": it} for it in arguments]


def response_of(result: ToolResult) -> JsonObject:
    of_command = {} if result.exit_code is None else {"exit_code": result.exit_code, "stdout": result.text}
    return {"output": result.text, "success": not result.is_error, **of_command}


def _spellings(access: Access, action: Action, cwd: Path) -> list[Access]:
    """As a deny rule does, a match also covers the name as written, which may be a link."""
    if access.kind in ("read", "edit") and isinstance(written := action.arguments.get("path"), str):
        with suppress(ValueError):
            return [access, replace(access, target=str(name_as_written(cwd, written, [Path(access.target)])))]
    return [access]
