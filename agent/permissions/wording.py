"""Says what a rule covers, for a user who does not know the syntax of rules."""

import os
import re
from collections.abc import Callable, Iterator

from ..base.text import code
from .network import HostPattern
from .rules import Rule, Rulebook
from .similar import EDITING, LOOKING
from .verdict import RESTRICTIVE

_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*+"|\\.""", re.DOTALL)


def scope_in_words(rule: str) -> str:
    """As `in_words`, for a rule that Galley offers in a question. Such a rule names just what the call has named."""
    kind, _, target = rule.removesuffix(")").partition("(")
    match kind:
        case "edit":
            return f"edits to {target.removeprefix('./')}"
        case "read":
            return f"reading {'everything in ' * os.path.isdir(target)}{target}"
        case "mcp" if "__" not in target:  # It is a function that a program has given the session.
            return f"the tool {target}"
        case _:
            return in_words(rule)


def in_words(rule: str, mark: Callable[[str], str] = str) -> str:
    """What a valid allow rule covers. `mark` is given each path, host and name, to make it fit for Markdown.

    The rule may be a stranger's, so no path in it is looked at: Windows would sign in to a network share for that.
    """
    kind, _, pattern = (it.strip() for it in rule.strip().removesuffix(")").partition("("))
    match kind.lower():
        case "edit":
            return EDITING.words if pattern in ("", "./**") else f"edits {_place(pattern, mark)}"
        case "read":
            return f"reading {_place(pattern, mark)}" if pattern else "reading in this project"
        case "shell":
            return _commands(pattern)
        case "unconfined":
            return f"{_commands(pattern)} outside the sandbox"
        case "look":
            return LOOKING.words
        case "fetch":
            return f"fetching from {'any site' if pattern in ('', '*') else mark(pattern)}"
        case "network":
            hosts = "any public host" if pattern in ("", "*") else mark(pattern)
            return f"connections to {hosts}{'' if HostPattern.parse(pattern or '*').port else ' on any port'}"
        case "mcp":
            return _tools(pattern, mark)
        case _:
            return "web searches"


def doubtful_rules(rules: Rulebook) -> Iterator[str]:
    """Warns of each deny or ask rule that may be in Claude Code's spelling, but is taken as it is written."""
    for effect in RESTRICTIVE:
        for rule in (*rules.of(effect, "shell"), *rules.of(effect, "unconfined")):
            if rule.pattern and rule.pattern.endswith(":*") and not rule.other_meanings:
                start = rule.pattern.removesuffix(":*")
                wide, literal = (code(Rule(rule.kind, start + end)) for end in (" *", "':'*"))
                yield (
                    f"The {effect} rule {code(rule)} covers only commands that have that colon. "
                    f"For any arguments, write {wide}. If you mean the colon, write {literal}."
                )


def _place(pattern: str, mark: Callable[[str], str]) -> str:
    """A rule that matches a folder covers all that is in it."""
    at_any_depth = "/" not in pattern.rstrip("/") and pattern.rstrip("/") not in ("", "~", ".", "..")
    return f"at or below {mark(pattern.removeprefix('./') or '.')}{' in any folder' * at_any_depth}"


def _commands(pattern: str) -> str:
    start = pattern.removesuffix(" *")
    if pattern in ("", "*"):
        return "any command"
    if "*" in _QUOTED.sub("", start) or start.endswith("\\"):
        return f"any command that matches {code(pattern)}"
    return code(start) + " with any arguments" * (start != pattern)


def _tools(pattern: str, mark: Callable[[str], str]) -> str:
    if pattern in ("", "*"):
        return "all MCP tools"
    match pattern.split("__"):
        case _ if re.search(r"[*?\[]", pattern):
            return f"the MCP tools that match {mark(pattern)}"
        case [server]:
            return f"all tools of the server {mark(server)}"
        case [server, tool] if server and tool:
            return f"the tool {mark(tool)} of the server {mark(server)}"
        case _:
            return f"the tool {mark(pattern)}"
