"""AGENTS.md files. Those at or above the cwd go in the system prompt, and any other once a file under it is used."""

import asyncio
import os
from pathlib import Path

from ....prompts.builder import render
from ....tools.base import Action, ToolError
from ....tools.paths import display_path, is_within
from ....tools.secrets import Secrets
from ...base.events import Listener, Notice
from ...base.text import code, fenced
from ...config.places import config_file
from ...config.project import folders_from_repo_root
from ...config.user_files import find_file, left_out_message, read_text, require_readable, resolve_inside
from ...core.feature import Feature, Hook, Part, Phase, SessionContext, Turn
from ...log.entries import Note
from ...log.log import Log
from ...permissions.policy import Policy

NAMES = ("AGENTS.md", "CLAUDE.md")
MAX_CHARACTERS = 40_000  # Of one file.


def setup(context: SessionContext) -> list[Part]:
    return [InstructionFiles(context.cwd, context.access.policy, context.log, context.emit, context.secrets)]


class InstructionFiles(Hook):
    phase = Phase.CONTEXT

    def __init__(self, cwd: Path, policy: Policy, log: Log, emit: Listener, secrets: Secrets) -> None:
        self._cwd, self._policy, self._log, self._emit, self._secrets = cwd, policy, log, emit, secrets
        self._warned: set[str] = set()

    async def system_prompt(self) -> str:
        folders = folders_from_repo_root(self._cwd)
        files = [await self._read(config_file().parent, None), *[await self._read(it, folders[0]) for it in folders]]
        text = "\n\n".join(dict.fromkeys(filter(None, files)))
        return text and render("instructions", __file__, files=text)

    async def before_tool(self, turn: Turn, action: Action) -> None:
        # The files are added at the next step, since no message may come between a call and its result.
        turn.touched.update(Path(access.target) for access in action.accesses if access.kind in ("read", "edit"))

    async def before_step(self, turn: Turn) -> None:
        for folder, project in sorted(self._nested_folders(turn.touched).items()):
            topic = f"instructions:{folder.as_uri()}"
            if topic not in self._log.history.note_values and (file := await self._read(folder, project)):
                self._log.append(Note.of(render("instructions_nested", __file__, file=file), topic))

    def _nested_folders(self, touched: set[Path]) -> dict[Path, Path]:
        """The folders above these paths that the system prompt does not cover, each with the top of its project."""
        if not touched:
            return {}
        covered = folders_from_repo_root(self._cwd)
        projects = (covered[0], *self._policy.rules.roots)
        return {
            folder: project
            for folder in {folder for path in touched for folder in (path, *path.parents)}.difference(covered)
            if (project := next((top for top in projects if is_within(folder, top)), None)) and os.path.isdir(folder)
        }

    async def _read(self, folder: Path, project: Path | None) -> str:
        """The folder's file, with its name, as the model is given it. Empty if there is none that can be used."""
        if not (path := await asyncio.to_thread(find_file, folder, *NAMES)):
            return ""
        try:
            require_readable(self._policy, path, real := resolve_inside(path, project))
            text = self._secrets.hide(await asyncio.to_thread(read_text, real)).strip()
        except (ToolError, OSError) as error:
            self._warn_once(left_out_message(path, error))
            return ""
        name = code(display_path(self._cwd, path))
        section = f"{name}:\n{fenced(text[:MAX_CHARACTERS])}" if text else ""
        if len(text) > MAX_CHARACTERS:
            self._warn_once(f"The model gets only the first {MAX_CHARACTERS:,} characters of {name}. Shorten it.")
            section += "\n[The rest is cut off.]"
        return section

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._emit(Notice(text))


FEATURE = Feature(setup, in_subagents=True)
