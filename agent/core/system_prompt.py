"""The system prompt. It is written once a session, so that every request begins the same way and can be cached."""

import asyncio
import platform
import re
from datetime import date
from pathlib import Path

from ...prompts.builder import render
from ...tools.git import describe_repository
from ...tools.secrets import Secrets
from ...tools.workspace.base import Workspace
from ...tools.workspace.shells import describe_for_model
from ..log.entries import Note, System
from ..log.log import Log
from .parts import Hook, Parts, Phase
from .prompts import Prompts
from .turn import Turn


class SystemPrompt(Hook):
    phase = Phase.INPUT
    lasting_topics = ("folders", "shell")

    def __init__(self, log: Log, parts: Parts, workspace: Workspace, cwd: Path, secrets: Secrets) -> None:
        self._log, self._parts, self._secrets = log, parts, secrets
        self._shell = describe_for_model(workspace.shell)
        # The repository is looked at while the user types.
        self._git = asyncio.create_task(asyncio.to_thread(describe_repository, cwd, secrets.environment()))

    async def before_step(self, turn: Turn) -> None:
        await self.write()
        history = self._log.history
        if (folders := ", ".join(history.roots)) != history.note_values.get("folders", history.system_folders):
            self._log.append(Note.of(render("folders", folders=folders), "folders", folders))
        at_first = re.search(r"^Shell: (.*)", history.system or "", re.MULTILINE)
        if at_first and self._shell != history.note_values.get("shell", at_first[1]):
            self._log.append(Note.of(render("shell", shell=self._shell), "shell", self._shell))

    async def write(self) -> None:
        """Put the system prompt in the log, unless it is there."""
        if self._log.history.system is not None:
            return
        folders, given = ", ".join(self._log.history.roots), self._log.history.instructions
        machine, git = f"{platform.system()} ({platform.machine()})", await asyncio.shield(self._git)
        sections = [
            "" if given and given.override else Prompts(self._parts).render("system"),
            render("environment", os=machine, shell=self._shell, date=date.today(), cwd=folders, git=git),
            *[await hook.system_prompt() for hook in self._parts.hooks],
            self._secrets.hide(given.text) if given else "",
        ]
        self._log.append(System("\n\n".join(filter(None, sections)), folders))
