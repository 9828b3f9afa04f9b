"""Holds the model to the turn's goal: runs the checks, validates the answer, and sends a failure back to the model."""

import json
import secrets
from dataclasses import dataclass
from pathlib import Path

from ....prompts.builder import render
from ....tools.base import ToolResult
from ....tools.output import Output
from ....tools.shell.runner import run_command
from ....tools.workspace.base import Command, Workspace
from ...base.cards import CallSummary, Card
from ...base.events import Listener, Notice
from ...base.text import escape_controls
from ...core.calls import Calls
from ...core.feature import AccessRules, Feature, Hook, Part, Phase, SessionContext, Turn
from ...core.turn import Goal, read_answer
from ...log.entries import Note
from ...log.log import Log

Failure = tuple[str, str]  # What the user is told of a failure, and what the model is told.


def setup(context: SessionContext) -> list[Part]:
    runner = CheckRunner(context.cwd, context.workspace, context.access, context.calls)
    return [Checks(runner, context.log, context.emit)]


@dataclass(frozen=True)
class CheckRunner:
    cwd: Path
    workspace: Workspace
    access: AccessRules
    calls: Calls

    async def run(self, script: str, timeout: float) -> ToolResult:
        """Run a check's command, and show it as a card."""
        summary = CallSummary(escape_controls(script), "execute")
        call = self.calls.open(Card(f"check_{secrets.token_hex(8)}", "check", {"command": script}, summary), "own_call")
        call.show()
        call.show(status="in_progress")
        result = ToolResult("Interrupted.", is_error=True)
        try:
            result = await self._spawn(script, timeout, call.output)
        finally:
            call.finish(result)
        return result

    async def _spawn(self, script: str, timeout: float, output: Output) -> ToolResult:
        """The user wrote the command, so nothing asks. It runs the model's code, so the mode's sandbox applies."""
        confinement = self.access.confinement
        if confinement and await self.workspace.sandbox_problem():
            if not confinement.writable:
                refusal = "Not run: plan mode runs commands only in a sandbox, and there is none."
                return ToolResult(refusal, is_error=True)
            confinement = None
        try:
            return await run_command(self.workspace, Command(script, self.cwd, confinement), timeout, output)
        except OSError as error:
            return ToolResult(str(error), is_error=True)


class Checks(Hook):
    phase = Phase.CHECK

    def __init__(self, runner: CheckRunner, log: Log, emit: Listener) -> None:
        self._runner, self._log, self._emit = runner, log, emit
        self._tries = 0

    async def before_turn(self, turn: Turn) -> None:
        self._tries = 0
        if turn.goal.schema is not None:
            self._log.append(Note.of(render("schema", __file__, schema=json.dumps(turn.goal.schema)), topic="schema"))

    async def before_step(self, turn: Turn) -> None:
        if turn.goal.checks or turn.goal.schema is not None:
            turn.unmet = "The turn ended before its result could be checked."

    async def before_stop(self, turn: Turn) -> Note | None:
        turn.unmet, for_model = await self._run_checks(turn.goal) or _validate_answer(turn) or (None, "")
        if turn.unmet is None:
            return None
        self._tries += 1
        if self._tries > turn.goal.retries:
            self._emit(Notice(f"{turn.unmet} There are no tries left."))
            return None
        self._emit(Notice(f"{turn.unmet} Sending that back, for try {self._tries} of {turn.goal.retries}."))
        return Note.of(for_model)

    async def _run_checks(self, goal: Goal) -> Failure | None:
        for script in goal.checks:
            if (result := await self._runner.run(script, goal.timeout)).is_error:
                for_model = render("check_failed", __file__, command=script, output=result.text)
                return f"The check fails: {script}.", for_model
        return None


def _validate_answer(turn: Turn) -> Failure | None:
    if turn.goal.schema is not None and turn.last_reply:
        try:
            turn.output = read_answer(turn.last_reply.text, turn.goal.schema)
        except ValueError as error:
            return f"The answer does not fit the schema: {error}.", render("schema_failed", __file__, problem=error)
    return None


FEATURE = Feature(setup)
