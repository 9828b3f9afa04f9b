"""What an agent is, and how its file is read. Files that were written for Claude Code work as they are."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from ....tools.base import ToolError
from ...base.text import escape_controls
from ...config.user_files import one_line, parse_front_matter
from .tool_choice import ToolChoice

MAX_CHARACTERS = 100_000  # Of a file.
MAX_NAME, MAX_DESCRIPTION = 64, 1024  # Characters.

_KEYS = "name|((dis)?allowed.?)?tools|model|permission.?mode|max.?turns|skills|mcpServers|hooks|memory|color"
_WHOLE_DESCRIPTION = re.compile(rf"^description:(.*?)(?=^[ \t]*(?:{_KEYS}):|\Z)", re.DOTALL | re.MULTILINE | re.I)
_BARE_STAR = re.compile(r"^(tools:) *\* *$", re.MULTILINE | re.IGNORECASE)
_EXAMPLES = re.compile(r"\bExamples?: *<|<example>", re.IGNORECASE)


@dataclass(frozen=True)
class Agent:
    name: str
    description: str
    prompt: str = ""  # It is added to the session's system prompt.
    tools: ToolChoice = field(default_factory=ToolChoice)
    model: str | None = None  # As the file has it. None stands for the session's.
    max_steps: int | None = None
    path: Path | None = None  # None for one that is built in.
    is_trusted: bool = True  # False for a file that may come from a stranger.


def parse_agent(path: Path, text: str, is_trusted: bool) -> Agent:
    """Raises a ToolError that says what is wrong with the file."""
    if len(text) > MAX_CHARACTERS:
        raise ToolError(f"it is past the limit of {MAX_CHARACTERS:,} characters")
    written, prompt = parse_front_matter(text, _quote_loose_values)
    # Skills and commands spell these fields in other ways. To ignore one would give the agent more than was meant.
    fields = {re.sub("[-_]", "", key): value for key, value in written.items()}
    name = plain_name(_text(fields, "name") or path.stem)
    if not re.fullmatch(r"\w([\w.:-]*\w)?", name) or len(name) > MAX_NAME:
        raise ToolError(f"an agent's name has up to {MAX_NAME} letters and digits, with `-`, `_` or `.` between them")
    if not (description := _without_examples(_text(fields, "description"))):
        raise ToolError("its front matter needs a `description` that says when to use the agent")
    read_only = _text(fields, "permissionMode").lower() == "plan"  # Each other mode could only grant more.
    tools = ToolChoice.parse(fields.get("tools", fields.get("allowedtools")), fields.get("disallowedtools"), read_only)
    steps = fields.get("maxturns")
    if not (steps is None or (type(steps) is int and steps > 0)):
        raise ToolError("its `maxTurns` has to be a whole number above 0")
    model = _text(fields, "model")
    return Agent(
        name, description, prompt, tools, None if model.lower() in ("", "inherit") else model, steps, path, is_trusted
    )


def plain_name(name: str) -> str:
    return "-".join(name.lower().split())


def _text(fields: dict[str, object], key: str) -> str:
    if not isinstance(value := fields.get(key.lower()), str | None):
        raise ToolError(f"its `{key}` has to be text. Put it in quotes")
    return escape_controls(one_line(value or ""))


def _without_examples(description: str) -> str:
    """Claude Code writes long sample dialogues into a description, and a line break as a backslash and an n."""
    text = one_line(description.replace("\\n", " "))
    return (_EXAMPLES.split(text)[0].strip() or text)[:MAX_DESCRIPTION]


def _quote_loose_values(front_matter: str) -> str:
    """Many files have a description that runs over several lines with no quotes, or `tools: *`. Neither is YAML."""

    def quote(found: re.Match[str]) -> str:
        return f"description: {json.dumps(one_line(found[1]), ensure_ascii=False)}\n"

    return _BARE_STAR.sub(r'\1 "*"', _WHOLE_DESCRIPTION.sub(quote, front_matter, count=1))
