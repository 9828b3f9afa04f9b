"""AGENTS.md: those above the cwd in the system prompt, and any other once a file under it is touched."""

import asyncio
import os
from pathlib import Path

from ...prompts.builder import render
from ...tools.base import Action, ToolError
from ...tools.paths import display_path, is_within
from ..config.places import config_file
from ..config.project import folders_to
from ..events import Notice
from ..log.entries import Note
from ..markdown import code, fenced
from ..outcome import Outcome
from ..turn import Kit, Turn
from .briefing import Briefer
from .guidance import find, follow, left_out, require_readable, text_of

NAMES = ("AGENTS.md", "CLAUDE.md")
MAX_CHARACTERS = 40_000  # of one file


class InstructionFiles(Briefer):
    def __init__(self) -> None:
        self._touched: set[Path] = set()
        self._noticed: set[str] = set()

    def touch(self, path: Path) -> None:
        self._touched.add(path)

    async def brief(self, kit: Kit) -> str:
        folders = folders_to(kit.cwd)
        own = await self._read(kit, config_file().parent, None)
        files = [own, *[await self._read(kit, folder, folders[0]) for folder in folders]]
        text = "\n\n".join(dict.fromkeys(filter(None, files)))
        return text and render("instructions", files=text)

    async def before_tool(self, turn: Turn, action: Action) -> None:
        self._touched.update(Path(access.target) for access in action.accesses if access.kind in ("read", "edit"))

    async def before_step(self, turn: Turn) -> None:
        """Not sooner, since nothing may come between a call and its result."""
        kit, touched, self._touched = turn.kit, self._touched, set()
        for folder, project in sorted(_nested_folders(kit, touched).items()):
            topic = f"instructions:{folder.as_uri()}"
            if topic not in kit.log.history.told and (file := await self._read(kit, folder, project)):
                kit.log.append(Note.of(render("instructions_nested", file=file), topic))

    async def after_turn(self, turn: Turn, outcome: Outcome) -> None:
        self._touched.clear()

    async def _read(self, kit: Kit, folder: Path, project: Path | None) -> str:
        if not (path := await asyncio.to_thread(find, folder, *NAMES)):
            return ""
        try:
            require_readable(kit.policy, path, real := follow(path, project))
            text = kit.secrets.hide(await asyncio.to_thread(text_of, real)).strip()
        except (ToolError, OSError) as error:
            self._notice(kit, left_out(path, error))
            return ""
        name = code(display_path(kit.cwd, path))
        section = f"{name}:\n{fenced(text[:MAX_CHARACTERS])}" if text else ""
        if len(text) > MAX_CHARACTERS:
            self._notice(kit, f"The model gets only the first {MAX_CHARACTERS:,} characters of {name}. Shorten it.")
            section += "\n[The rest is cut off.]"
        return section

    def _notice(self, kit: Kit, text: str) -> None:
        if text not in self._noticed:
            self._noticed.add(text)
            kit.emit(Notice(text))


def _nested_folders(kit: Kit, touched: set[Path]) -> dict[Path, Path]:
    """Those that hold a touched path and that the system prompt does not cover, each with the top of its project."""
    if not touched:
        return {}
    covered = folders_to(kit.cwd)
    projects = (covered[0], *kit.policy.rules.roots)
    return {
        folder: project
        for folder in {folder for path in touched for folder in (path, *path.parents)}.difference(covered)
        if (project := next((top for top in projects if is_within(folder, top)), None)) and os.path.isdir(folder)
    }
