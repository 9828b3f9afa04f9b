"""Holds the model to the turn's goal: runs the checks, validates the answer, and sends a failure back to the model."""

import json
import secrets
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ....prompts.builder import render
from ....providers.messages import ToolCall
from ....tools.base import Action, ToolResult
from ....tools.output import Output
from ....tools.shell.runner import MAX_TIMEOUT, run_command
from ....tools.workspace.base import Command, Workspace
from ....tools.workspace.shells import bash_or_default
from ...base.cards import CallSummary, Card
from ...base.events import Listener, Notice
from ...base.text import escape_controls
from ...core.calls import Calls
from ...core.executor import run_call
from ...core.feature import AccessRules, Feature, Hook, Part, Phase, SessionContext, Turn
from ...core.own_commands import own_command
from ...core.turn import Goal, OnFailure, read_answer
from ...log.entries import Note
from ...log.log import Log

RunCall = Callable[[Turn, ToolCall], Awaitable[ToolResult]]


@dataclass(frozen=True)
class Failure:
    for_user: str
    for_model: str | None  # None if another try could not help.
    check: str | None = None


def setup(context: SessionContext) -> list[Part]:
    runner = CheckRunner(context.cwd, context.workspace, context.access, context.calls)
    call = partial(run_call, context, stored_as="own_call")
    return [Checks(runner, call, context.parts.hooks, context.log, context.emit)]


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
            command = Command(script, self.cwd, confinement, shell=bash_or_default(self.workspace.shell, self.cwd))
            return await run_command(self.workspace, command, timeout, output)
        except OSError as error:
            return ToolResult(str(error), is_error=True)


class Checks(Hook):
    """Other features use this as a `GoalChecker`."""

    phase = Phase.CHECK

    def __init__(self, runner: CheckRunner, call: RunCall, hooks: Iterable[Hook], log: Log, emit: Listener) -> None:
        self._runner, self._call, self._hooks, self._log, self._emit = runner, call, hooks, log, emit
        self._tries = 0
        self._passed_gate = False

    def add_goal(self, turn: Turn, goal: Goal) -> None:
        checks = tuple(dict.fromkeys(turn.goal.checks + goal.checks))
        turn.goal = replace(goal, checks=checks, schema=goal.schema if turn.goal.schema is None else turn.goal.schema)

    async def before_turn(self, turn: Turn) -> None:
        self._tries = 0
        if turn.goal.schema is not None:
            self._log.append(Note.of(render("schema", __file__, schema=json.dumps(turn.goal.schema)), topic="schema"))

    async def before_step(self, turn: Turn) -> None:
        if turn.goal.checks or turn.goal.schema is not None:
            turn.unmet = "The turn ended before its result could be checked."

    async def before_tool(self, turn: Turn, action: Action) -> None:
        self._passed_gate = True

    async def before_stop(self, turn: Turn) -> Note | None:
        failure = await self._run_checks(turn) or _validate_answer(turn)
        turn.unmet = failure.for_user if failure else None
        if failure is None:
            return None
        if failure.for_model is None:
            self._emit(Notice(failure.for_user))
            return None
        self._tries += 1
        if self._tries > turn.goal.retries:
            self._emit(Notice(f"{turn.unmet} There are no tries left."))
            return None
        self._emit(Notice(f"{turn.unmet} Sending that back, for try {self._tries} of {turn.goal.retries}."))
        if (on_failure := turn.goal.on_failure) and failure.check in on_failure.checks:
            return Note.of(f"{failure.for_model}\n\n{await self._clean_up(turn, on_failure)}")
        return Note.of(failure.for_model)

    async def _run_checks(self, turn: Turn) -> Failure | None:
        for script in turn.goal.checks:
            if script not in turn.goal.gated:
                result = await self._runner.run(script, turn.goal.timeout)
            else:
                self._passed_gate = False
                result = await self._run_gated(turn, script, turn.goal.timeout)
                if not self._passed_gate:
                    return Failure(f"The check was refused: {script}. {result.text}", None)
            if result.is_error:
                for_model = render("check_failed", __file__, command=script, output=result.text)
                return Failure(f"The check fails: {script}.", for_model, script)
        return None

    async def _clean_up(self, turn: Turn, on_failure: OnFailure) -> str:
        """Run the command, and return what the model is told of it. The model tries again even if the command fails."""
        if on_failure.command in turn.goal.gated:
            result = await self._run_gated(turn, on_failure.command, on_failure.timeout)
        else:
            async with turn.change_lock, own_command(self._hooks, turn, None):
                result = await self._runner.run(on_failure.command, on_failure.timeout)
        return render("on_failure", __file__, command=on_failure.command, output=result.text)

    async def _run_gated(self, turn: Turn, script: str, timeout: float) -> ToolResult:
        """Run the command as a call of the `shell` tool, just as if the model had made it."""
        arguments = {"command": script, "timeout": min(timeout, MAX_TIMEOUT)}
        return await self._call(turn, ToolCall("shell", json.dumps(arguments)))


def _validate_answer(turn: Turn) -> Failure | None:
    if turn.goal.schema is not None and turn.last_reply:
        try:
            turn.output = read_answer(turn.last_reply.text, turn.goal.schema)
        except ValueError as error:
            for_model = render("schema_failed", __file__, problem=error)
            return Failure(f"The answer does not fit the schema: {error}.", for_model)
    return None


FEATURE = Feature(setup, in_subagents=True)
