"""Runs a command that the user has typed after `!` in a terminal, and tells the model of it and of its output."""

import secrets
from functools import partial
from pathlib import Path

from ....prompts.builder import render
from ....tools.base import ToolResult
from ....tools.shell.runner import run_command
from ....tools.text import with_note
from ....tools.workspace import base as workspace
from ...base.cards import CallSummary, Card
from ...base.text import escape_controls, fenced
from ...core.calls import Calls
from ...core.feature import Command, Feature, Hook, Part, Phase, SessionContext, Turn
from ...log.entries import Note

TIMEOUT = 24 * 60 * 60  # Seconds. The user is watching, and can cancel it.


def setup(context: SessionContext) -> list[Part]:
    return [UserShell(context.cwd, context.local_workspace, context.calls)]


class UserShell(Hook):
    """Its command is not one of the session's, so no prompt can reach it: not from an editor, a pipe or a recipe."""

    phase = Phase.CONTEXT

    def __init__(self, cwd: Path, local: workspace.Workspace, calls: Calls) -> None:
        self._cwd, self._local, self._calls = cwd, local, calls

    def command(self, script: str) -> Command:
        return Command("!", "Run a command of the user's own", partial(self._run, script))

    async def _run(self, script: str, turn: Turn, argument: str) -> str:
        """It is the user's own, so no rule, question or sandbox applies. As for any command, keys are withheld."""
        shown = self._calls.secrets.hide(script)
        summary = CallSummary(escape_controls(shown), "execute")
        call = self._calls.open(
            Card(f"shell_{secrets.token_hex(8)}", "user_shell", {"command": shown}, summary), "own_call"
        )
        call.show(status="in_progress")
        result = None
        try:
            result = await run_command(self._local, workspace.Command(script, self._cwd), TIMEOUT, call.output)
        except OSError as error:
            result = ToolResult(str(error), is_error=True)
        finally:
            call.finish(result or ToolResult(with_note(call.output.text(), "Interrupted"), is_error=True))
            self._calls.log.append(
                Note.of(render("ran", __file__, command=fenced(shown), output=fenced(call.card.output)))
            )
        return ""


FEATURE = Feature(setup)
