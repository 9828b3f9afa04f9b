"""The user's own slash commands. Each is a Markdown file that holds a prompt."""

import os
import re
from functools import partial
from pathlib import Path

from ...providers.messages import UserMessage
from ...tools.base import ToolError
from ..base.errors import UsageError
from ..base.text import code, shorten
from ..config.places import config_file
from ..config.project import FOLDER, Project
from ..config.user_files import left_out_message, read_text, split_front_matter
from ..core.feature import Command, Feature, Part, SessionContext, Turn

MAX_COMMANDS = 500
MAX_CHARACTERS = 100_000
_PLACEHOLDER = re.compile(r"\$(ARGUMENTS\b|[1-9](?!\d))")
_WORD = re.compile(r""""([^"]*)"(?!\S)|(\S+)""")


def setup(context: SessionContext) -> list[Part]:
    files, taken = _files(context.config.project), context.parts.commands
    if len(files) > MAX_COMMANDS:
        context.warnings.append(f"Of {len(files)} command files, only {MAX_COMMANDS} are used.")
    commands: list[Part] = []
    for name, (path, data) in sorted(files.items())[:MAX_COMMANDS]:
        try:
            commands.append(_command(name, context.secrets.hide(read_text(path, data))))
            if name in taken:
                context.warnings.append(f"{code(f'/{name}')} is built in. Rename your command's file to use it.")
        except (ToolError, OSError) as error:
            context.warnings.append(left_out_message(path, error))
    return commands


def _files(project: Project) -> dict[str, tuple[Path, bytes | None]]:
    """Each command's file, by name. A project's file replaces the user's, and comes with its trusted content."""
    own, shared = config_file().parent / "commands", project.root / FOLDER / "commands"
    found = [
        *((own, Path(folder, name), None) for folder, _, names in os.walk(own) for name in sorted(names)),
        *((shared, project.root / FOLDER / name, data) for name, data in sorted(project.files.items())),
    ]
    return {
        ":".join(path.relative_to(folder).with_suffix("").parts).lower(): (path, data)
        for folder, path, data in found
        if path.is_relative_to(folder) and path.suffix.lower() == ".md" and not path.name.startswith(".")
    }


def _command(name: str, text: str) -> Command:
    if not re.fullmatch(r"[\w.:-]+", name):
        raise ToolError("a command's name may hold only letters, digits, dots, `-` and `_`. Rename the file")
    if len(text) > MAX_CHARACTERS:
        raise ToolError(f"it is past the limit of {MAX_CHARACTERS:,} characters")
    fields, template = split_front_matter(text)
    if not template:
        raise ToolError("it holds no prompt")
    hint = fields.get("argument-hint") or ("arguments" if _PLACEHOLDER.search(template) else None)
    return Command(name, fields.get("description") or shorten(template.lstrip("# ")), partial(_run, template), hint)


async def _run(template: str, turn: Turn, arguments: str) -> UserMessage:
    words = [quoted or plain for quoted, plain in _WORD.findall(arguments)]
    values = {"ARGUMENTS": arguments} | {str(number): word for number, word in enumerate(words[:9], 1)}
    text, filled = _PLACEHOLDER.subn(lambda placeholder: values.get(placeholder[1], ""), template)
    if not (text := (text if filled else f"{text}\n\n{arguments}").strip()):
        raise UsageError("This command needs an argument. Put it after the name.")
    return turn.prompt_with_text(text)


FEATURE = Feature(setup)
