"""Reads the set-up of other agents. It changes nothing, and does not look at Galley's own."""

import os
from collections.abc import Sequence
from pathlib import Path

from ...base.errors import UsageError, suggest
from .files import short_path
from .found import Found
from .readers import claude, codex, cursor, gemini, goose, opencode
from .rules import close_gaps

# If two agents differ about a model or about what a name stands for, the earlier one wins.
READERS = {"claude": claude, "codex": codex, "goose": goose, "gemini": gemini, "opencode": opencode, "cursor": cursor}


def scan(agents: Sequence[str] | None, cwd: Path) -> list[Found]:
    """With None, all the agents that this user has. A result holds its servers' tokens, so it is not for showing."""
    for name in agents or ():
        if name not in READERS:
            raise UsageError(f'Galley cannot import from "{name[:100]}". {suggest(name, READERS)}')
        if not os.path.isdir(folder := cwd / READERS[name].folder()):
            raise UsageError(f"{READERS[name].TITLE} has no set-up here: there is no folder {short_path(folder)}.")
    results: list[Found] = []
    for name in READERS if agents is None else dict.fromkeys(agents):
        reader = READERS[name]
        if os.path.isdir(folder := cwd / reader.folder()):
            results.append(found := Found(name, reader.TITLE, folder, cwd))
            reader.read(found)
            close_gaps(found)
            found.name_left_out(
                "The agent or model that these commands choose", dict.fromkeys(found.commands_with_agent)
            )
    return results
