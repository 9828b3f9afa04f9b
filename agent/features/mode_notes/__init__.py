"""Tells the model when the mode changes what its calls can do, and the user when a mode has no sandbox."""

import sys

from ....tools.workspace.base import Workspace
from ...base.events import Listener, Notice
from ...core.feature import AccessRules, Feature, Hook, Part, Phase, SessionContext, Turn
from ...core.prompts import Prompts
from ...log.entries import Note
from ...log.log import Log

WITHOUT_SANDBOX = {"auto": "commands ask first, as in edit mode", "plan": "no command can run"}


def setup(context: SessionContext) -> list[Part]:
    return [ModeNotes(context.access, context.workspace, context.log, context.emit, Prompts(context.parts))]


def subagent_setup(context: SessionContext) -> list[Part]:
    """The session has already told the user if there is no sandbox."""
    return [ModeNotes(context.access, context.workspace, context.log, lambda _: None, Prompts(context.parts))]


class ModeNotes(Hook):
    phase = Phase.CONTEXT
    lasting_topics = ("mode",)

    def __init__(self, access: AccessRules, workspace: Workspace, log: Log, emit: Listener, prompts: Prompts) -> None:
        self._access, self._workspace, self._log, self._emit = access, workspace, log, emit
        self._prompts, self._mode = prompts, ""
        self._note = ""  # "plan", "auto", or "plain" for a mode in which the model needs to know nothing special.

    async def before_step(self, turn: Turn) -> None:
        if (mode := self._access.mode) != self._mode:
            problem = await self._workspace.sandbox_problem() if mode in WITHOUT_SANDBOX else None
            if problem:
                self._emit(Notice(f"There is no sandbox, so in {mode} mode {WITHOUT_SANDBOX[mode]}. {problem}"))
            self._mode, self._note = mode, mode if mode == "plan" or (mode == "auto" and not problem) else "plain"
        if self._note != self._log.history.note_values.get("mode", "plain"):
            name = "auto_macos" if self._note == "auto" and sys.platform == "darwin" else self._note
            text = self._prompts.render(f"mode_{name}", __file__)
            self._log.append(Note.of(text, topic="mode", value=self._note))


FEATURE = Feature(setup, in_subagents=True, subagent_setup=subagent_setup)
