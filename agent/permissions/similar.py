"""The commands that get a wider answer, such as those that only look."""

import re
from collections.abc import Callable
from pathlib import Path

from .shell.script import Script, SimpleCommand
from .verdict import Grant

LOOKING = Grant("commands that only look, even outside the project", "look")
EDITING = Grant("edits in this project", "edit(./**)")

# These only pick the candidates. The read-only sandbox is what keeps them from changing anything.
_LOOKS = re.compile(
    r"(ls|cat|head|tail|wc|grep|rg|fd|tree|pwd|echo|printf|stat|file|du|df|diff|cmp|sort|uniq|cut|tr|nl|jq|which|true"
    r"|basename|dirname|realpath|readlink|date|uname|test|\[|sed -n|find(?!.* -(exec|ok|delete|fprint|fls))"
    r"|git( --no-pager)? (status|diff|log|show|blame|grep|ls-files|ls-tree|rev-parse|describe|shortlog"
    r"|stash (list|show)|remote( -v)?(?= $)|branch( (-a|-r|-v|-vv|--all|--list|--show-current))*(?= $))) ",
    re.DOTALL,
)
# Each does one kind of job. A start that can be given any program to run, such as `python` or `uv run`, is not here.
# Nor is `git mv`, which can move a file onto a protected one, such as a hook.
_PREFIX = re.compile(
    r"(git (add|commit|switch|stash (push|pop|apply)|merge)"
    r"|((uv|poetry|pdm) run )?(python3? -m )?(pytest|unittest|mypy|pyright|black|ruff (check|format))"
    r"|(npm|pnpm|yarn) (test|run [\w:-]+)|(npx )?(tsc|eslint|prettier|jest|vitest)"
    r"|cargo (build|check|test|clippy|fmt)|go (build|test|vet|fmt)|dotnet (build|test)"
    r"|docker (ps|images|logs|compose (ps|logs))|gh (pr|issue|run) (list|view|status|checks|diff)) ",
    re.ASCII,
)


def only_looks(script: Script, is_in_roots: Callable[[Path], bool]) -> bool:
    """A line that names the machine's /tmp is no candidate, since the sandbox has a /tmp of its own."""
    in_tmp = (Path(word.text) for word in script.words if word.text.startswith("/tmp"))
    if not script.commands or script.writes or not all(map(is_in_roots, in_tmp)):
        return False
    return all(
        not it.assignments and it.words[0].kind == "literal" and _LOOKS.match(_text(it)) for it in script.commands
    )


def prefix_of(command: SimpleCommand) -> str | None:
    """The program with its subcommand, such as `git commit`, if that is narrow enough to allow with any arguments."""
    if command.assignments or not (found := _PREFIX.match(_text(command))):
        return None
    words = found[1].split()
    return found[1] if [word.text for word in command.words[: len(words)]] == words else None


def _text(command: SimpleCommand) -> str:
    return "".join(f"{word.text} " for word in command.words)
