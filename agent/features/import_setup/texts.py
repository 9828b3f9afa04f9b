"""Takes over the Markdown that users write for an agent: instructions, commands, agents and skills."""

import os
import re
from pathlib import Path

import yaml

from ....tools.base import ToolError
from ....tools.spelling import real_path
from ...base.text import code
from ...config.other_agents.translation import Table
from ...config.user_files import (
    find_file,
    left_out_message,
    list_folder,
    one_line,
    parse_front_matter,
    quote_loose_values,
)
from .files import read_prose, short_path, text_in
from .found import Found

# Group 1 is code, in which an @ imports nothing.
_IMPORT = re.compile(r"(^ *```(?s:.*?)(?:^ *```|\Z)|`[^`\n]*`)|(?<!\S)@((?:\\ |[^\s`])+)", re.MULTILINE)
_NAME = re.compile(r"\A\s*---[ \t]*\n(?:(?!---).*\n)*?name:[ \t]*(\S.*)", re.IGNORECASE)
_OPEN_AWK_PROGRAM = re.compile(r"awk [^'\n]*'[^'\n]*\Z")
# A price, such as $4,050, is no placeholder.
_POSITION = re.compile(r"(?<![\\$])\$(\d)(?![.,]?\d)")


def add_instructions(found: Found, *paths: Path) -> None:
    """Takes the first of the files that is not empty."""
    for path in filter(os.path.lexists, paths):
        try:
            if text := read_prose(path).strip():
                found.instructions.append(anchor_imports(text, path))
                return
        except (ToolError, OSError) as error:
            found.left_out.append(left_out_message(Path(short_path(path)), error))


def anchor_imports(text: str, source: Path) -> str:
    """An import is relative to the file that holds it. So a copy has to name the whole path."""

    def anchored(match: re.Match[str]) -> str:
        if match[1] or match[2].startswith(("~", "/")):
            return match[0]
        for written in (match[2], match[2].rstrip(".,;:!?)")):
            for folder in (source.resolve().parent, source.parent):
                path = os.path.normpath(folder / written.replace("\\ ", " "))
                if os.path.lexists(path) and not os.path.isdir(path):
                    return "@" + short_path(Path(path)).replace(" ", "\\ ") + match[2][len(written) :]
        return match[0]

    return _IMPORT.sub(anchored, text)


def number_from_zero(prompt: str) -> str:
    """For a program whose first argument is `$0`. In Galley's own files it is `$1`."""

    def rewritten(match: re.Match[str]) -> str:
        is_for_awk = _OPEN_AWK_PROGRAM.search(prompt[max(match.start() - 300, 0) : match.start()])
        return match[0] if is_for_awk else f"$ARGUMENTS[{match[1]}]"

    return _POSITION.sub(rewritten, prompt)


def escape_positions(prompt: str, digits: str = "0123456789") -> str:
    """For a program in which `$N` with one of these digits is plain text."""
    return _POSITION.sub(lambda match: f"\\{match[0]}" if match[1] in digits else match[0], prompt)


def add_command(found: Found, name: str, fields: Table, prompt: str, *, expands: bool) -> None:
    """`expands` says whether the agent runs the prompt's shell commands and attaches its files."""
    if not prompt.strip():
        raise ToolError("it holds no prompt")
    kept: Table = {key: one_line(text_in(fields.get(key))) for key in ("description", "argument-hint")}
    kept["expand"] = expands if re.search(r"!`|```!|@", prompt) else None
    found.commands[name] = _with_front_matter(kept, prompt)
    if any(fields.get(key) for key in ("disallowed-tools", "hooks")):
        found.warn(f"The limits that {code(f'/{name}')} puts on tools are left out.")
    if any(fields.get(key) for key in ("model", "agent")):
        found.commands_with_agent.append(f"/{name}")


def parse_fields(text: str) -> tuple[Table, str]:
    return parse_front_matter(text, quote_loose_values)


def add_agent(found: Found, name: str, fields: Table, prompt: str) -> None:
    """`fields` are those of Galley's files."""
    if not (description := one_line(text_in(fields.get("description")))):
        raise ToolError("it needs a `description` that says when to use the agent")
    name = file_name(text_in(fields.get("name")) or name)
    found.agents[name] = _with_front_matter(fields | {"name": name, "description": description}, prompt)


def copy_agent(found: Found, name: str, text: str) -> None:
    """For a file that Galley reads as it is."""
    if not re.match(r"\s*---[ \t]*\n(?:(?!---).*\n)*?description:", text, re.IGNORECASE):
        raise ToolError("its front matter needs a `description` that says when to use the agent")
    found.agents[declared_name(text) or file_name(name.rpartition("/")[2])] = text


def declared_name(text: str) -> str | None:
    """The `name` in the front matter of an agent or a skill. Many such files are not quite YAML."""
    return file_name(named[1]) if (named := _NAME.match(text)) else None


def file_name(name: str) -> str:
    """Only what can be the name of a command or an agent. So it cannot lead out of a folder."""
    return re.sub(r"[^\w.-]+", "-", name.lower()).strip("-.")[:64] or "unnamed"


def add_skills(found: Found, folder: Path) -> None:
    """Galley reads ~/.agents/skills by itself, and other agents' folders often hold links to that."""
    shared = (Path.home() / ".agents/skills").resolve()
    for skill in list_folder(folder):
        is_shared = real_path(skill).parent == shared
        if not (skill.name.startswith(".") or is_shared) and find_file(skill, "SKILL.md"):
            found.skills.append(skill)


def _with_front_matter(fields: Table, body: str) -> str:
    given = {key: value for key, value in fields.items() if value not in (None, "")}
    lines = yaml.safe_dump(given, sort_keys=False, allow_unicode=True, width=float("inf")) if given else ""
    return f"---\n{lines}---\n\n{body.strip()}\n" if lines or body.lstrip().startswith("---") else f"{body.strip()}\n"
