"""Reads the permission rules and the hooks in one of Claude Code's settings files."""

import re
from collections.abc import Collection
from typing import Any

from pydantic import ValidationError

from ...base.text import code, shorten
from ...permissions.rules import Rule
from ...permissions.verdict import Effect
from ..settings import HookEvent, UserHook, plain_reason
from ..written_keys import hide_written_keys
from .translation import Table, Translation, items_in, table_in

MAX_RULES = 1000  # Of each effect.
MAX_HOOKS = 200
EFFECTS: tuple[Effect, ...] = ("deny", "ask", "allow")
KINDS = {"bash": "shell", "read": "read", "edit": "edit", "webfetch": "fetch", "websearch": "search"}
# These tools each do a part of what a kind of rule covers. So a rule for one can restrict that kind, but not allow it.
PARTS = {"write": "edit", "multiedit": "edit", "notebookedit": "edit", "grep": "read", "glob": "read", "ls": "read"}
NEED_NO_PERMISSION = {
    *("task", "agent", "skill", "todowrite", "todoread", "askuserquestion"),
    *("grep", "glob", "ls", "bashoutput", "killshell"),
}
EVENTS: dict[str, HookEvent] = {
    "pretooluse": "before_tool",
    "posttooluse": "after_tool",
    "userpromptsubmit": "prompt",
    "stop": "stop",
    "sessionstart": "session_start",
    "notification": "waiting",
}
# For events other than calls, a matcher chooses among occasions. These are the ones on which Galley runs the hook.
OCCASIONS = {"session_start": ("startup", "resume"), "waiting": ("permission_prompt", "idle_prompt")}
HOOK_TIMEOUT = 600  # Seconds. This is Claude Code's default.
# Such as C:\secret or ~\.ssh. Before a closing bracket, a backslash is an escape, and the others may then be too.
_WINDOWS_PATH = re.compile(r"(?:[A-Za-z]:|[~.])\\(?!.*\\[)\]])")


def translate_settings(settings: Table, *, of_project: bool) -> Translation:
    """Only `permissions.allow`, `.ask`, `.deny` and `hooks` are looked at. The caller decides about the other keys."""
    result = Translation()
    for effect in EFFECTS:
        if rules := _rules(items_in(table_in(settings.get("permissions")).get(effect)), effect, of_project, result):
            result.layer.setdefault("permissions", {})[effect] = rules
    if settings.get("disableAllHooks") is not True and (hooks := _hooks(table_in(settings.get("hooks")), result)):
        result.layer["hooks"] = hooks
    return result


def _rules(given: list[Any], effect: Effect, of_project: bool, result: Translation) -> list[str]:
    if len(given) > MAX_RULES:
        result.left_out.append(f"Only the first {MAX_RULES:,} of its {effect} rules are read.")
        if effect != "allow":
            result.unenforced.append(f"all after the first {MAX_RULES:,}")
    rules: list[str] = []
    for text in (texts := dict.fromkeys(map(str, given[:MAX_RULES]))):
        if is_covered_by_edit(text, effect, texts):
            continue
        try:
            rules += [str(Rule.parse(it)) for it in _rule(text, effect, of_project)]
        except ValueError as error:
            # After its first sentence, the error is about Galley's syntax.
            reason = re.split(r"(?<=\.) ", hide_written_keys(str(error)).rpartition("): ")[2])[0][:200]
            shown = shorten(hide_written_keys(text))
            result.left_out.append(f"The {effect} rule {code(shown)} is left out. {reason}")
            if effect != "allow":
                result.unenforced.append(shown)
    return list(dict.fromkeys(rules))


def is_covered_by_edit(rule: str, effect: Effect, rules: Collection[str]) -> bool:
    """Whether this allows a tool such as Write, and `rules` has the same rule for Edit, which covers that tool too."""
    for_edit = re.sub(r"^(Write|MultiEdit|NotebookEdit)\b", "Edit", rule)
    return effect == "allow" and for_edit != rule and for_edit in rules


def _rule(text: str, effect: Effect, of_project: bool) -> list[str]:
    """Galley's rules for one of Claude Code's. An allow rule never comes to cover more, nor another rule less."""
    if not (parts := re.fullmatch(r"([\w.*-]+)\s*(?:\((.*)\))?", text.replace("\xa0", " ").strip(), re.DOTALL)):
        raise ValueError("It is not of the form Tool or Tool(PATTERN).")
    tool, pattern = parts[1].lower(), (parts[2] or "").strip()
    pattern = "" if pattern == "*" else pattern
    if tool.startswith("mcp__"):
        if pattern and effect == "allow":
            raise ValueError("Galley's rules do not look at an MCP tool's arguments.")
        if "*" in tool.split("__")[1] and effect == "allow":
            raise ValueError("It names no server, so Claude Code ignores it too.")
        return [f"mcp({parts[1][len('mcp__') :]})"]
    if tool == "*" and effect != "allow":
        return [*KINDS.values(), "mcp"]
    if tool in NEED_NO_PERMISSION and effect == "allow":
        return []
    if tool in PARTS and (effect == "allow" or not (pattern or tool == "write")):
        raise ValueError(f"Galley has one kind of rule for all the tools that {PARTS[tool]} files.")
    if not (kind := KINDS.get(tool) or PARTS.get(tool)):
        raise ValueError("Galley has no rules for that tool.")
    if pattern and (kind, effect) == ("search", "allow"):
        raise ValueError("Galley's rules do not look at a query.")
    if not pattern or kind == "search":
        return [kind]
    if kind == "fetch":
        return [f"fetch({pattern.removeprefix('domain:').strip()})"]
    patterns = _commands(pattern, effect) if kind == "shell" else _paths(pattern, effect, of_project)
    return [f"{kind}({it})" for it in patterns]


def _commands(pattern: str, effect: Effect) -> list[str]:
    """`:*` means any further words. Older versions took it for any further text, which a restriction must cover."""
    pattern = re.sub(r"\\([()])", r"\1", pattern)
    if not pattern.endswith(":*"):
        return [pattern]
    start = pattern.removesuffix(":*").rstrip()
    return [f"{start} *", *([f"{start}*"] if effect != "allow" and " " in start else [])]


def _paths(pattern: str, effect: Effect, of_project: bool) -> list[str]:
    """`//` starts at the top of the disk, and `/` at the project. People often mean the disk by `/` too."""
    if effect != "allow" and _WINDOWS_PATH.match(pattern):  # An allow rule in this form may allow nothing there.
        pattern = re.sub(r"\\+", "/", pattern)
    if pattern.startswith("//"):
        return [pattern[1:]]
    if pattern.startswith("/"):
        meant = f".{pattern}" if of_project else f"~/.claude{pattern}"
        is_everything = not pattern.strip("/*")
        return [meant] if effect == "allow" or is_everything else [meant, pattern, f".{pattern}"]
    if effect != "allow" and (one_name := re.fullmatch(r"(?:\./)?([^/~!]+)(?:/\*\*)?", pattern)):
        return [one_name[1]]  # Claude Code matches a restriction of one name at any depth.
    return [pattern]


def _hooks(events: Table, result: Translation) -> list[Table]:
    given = [
        (name, table_in(group).get("matcher"), table_in(hook))
        for name, groups in events.items()
        for group in items_in(groups)
        for hook in items_in(table_in(group).get("hooks", [group]))
    ]
    if len(given) > MAX_HOOKS:
        result.left_out.append(f"Only the first {MAX_HOOKS} of its hooks are read.")
    hooks: list[Table] = []
    for name, matcher, hook in given[:MAX_HOOKS]:
        try:
            hooks.append(_hook(name, "" if matcher in (None, "*") else str(matcher), hook))
        except ValueError as error:
            reason = plain_reason(error) if isinstance(error, ValidationError) else str(error)
            result.left_out.append(f"A {code(shorten(name))} hook is left out. {reason.rstrip('.')}.")
            if name.lower() == "pretooluse":
                result.unenforced.append("a PreToolUse hook")
    return hooks


def _hook(name: str, matcher: str, given: Table) -> Table:
    if not (event := EVENTS.get(name.lower())):
        raise ValueError("Galley has no such event")
    if given.get("type", "command") != "command":
        raise ValueError("Galley runs only hooks that are commands")
    if matcher and event in OCCASIONS and not any(it in matcher for it in OCCASIONS[event]):
        raise ValueError(f"Galley runs no hook on {code(shorten(matcher))}")
    hook = {"event": event, "command": _command(given), "timeout": _timeout(given.get("timeout")), "like": "claude"}
    if event in ("before_tool", "after_tool"):
        hook |= {"tool": _tool_pattern(matcher)} if matcher else {}
        if condition := given.get("if"):
            hook["match"] = _rule(str(condition), "deny", of_project=True)[-1]
    UserHook.model_validate(hook)
    return hook


def _timeout(given: object) -> float:
    """A mistake here must not cost a project its guard."""
    return float(str(given)) if re.fullmatch(r"[1-9]\d{0,8}(\.\d+)?|0\.\d*[1-9]", str(given)) else HOOK_TIMEOUT


def _command(given: Table) -> Any:
    """With `args`, the command is a program that is started with no shell. Only the project's folder is filled in."""
    if "args" not in given or not isinstance(given.get("command"), str):
        return given.get("command")
    words = (
        re.sub(r'(["\\`]|\$(?!\{CLAUDE_PROJECT_DIR\}))', r"\\\1", str(it))
        for it in (given["command"], *items_in(given["args"]))
    )
    return " ".join(f'"{word}"' for word in words)


def _tool_pattern(matcher: str) -> str:
    """Plain names must match whole. Any other matcher is a regular expression that may match anywhere."""
    if re.fullmatch(r"[\w|, -]+", matcher):
        return "|".join(re.findall(r"[\w-]+", matcher))
    return f".*(?:{matcher}).*"
