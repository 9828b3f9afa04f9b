"""Holds the model to the turn's goal: runs the checks, reads the answer, and sends a failure back for another try."""

import json
import secrets
from contextlib import closing
from dataclasses import replace

from ...prompts.builder import render
from ...tools.base import ToolResult
from ...tools.output import Output
from ...tools.shell.runner import run_command
from ...tools.workspace.base import Command
from ..cards import CallSummary, Card, spell_out
from ..events import CallOutput, Notice
from ..goal import read_answer
from ..log.entries import Note, OwnCall
from ..turn import Hook, Kit, Turn


class Verify(Hook):
    def __init__(self) -> None:
        self._tries = 0

    async def before_turn(self, turn: Turn) -> None:
        self._tries = 0
        if turn.goal.schema is not None:
            turn.kit.log.append(Note.of(render("schema", schema=json.dumps(turn.goal.schema)), topic="schema"))

    async def before_step(self, turn: Turn) -> None:
        if turn.goal.checks or turn.goal.schema is not None:
            turn.unmet = "The turn ended before its result could be checked."

    async def before_stop(self, turn: Turn) -> Note | None:
        turn.unmet, complaint = await _failed_check(turn) or _failed_schema(turn) or (None, "")
        if turn.unmet is None:
            return None
        self._tries += 1
        if self._tries > turn.goal.retries:
            turn.kit.emit(Notice(f"{turn.unmet} There are no tries left."))
            return None
        turn.kit.emit(Notice(f"{turn.unmet} Sending that back, for try {self._tries} of {turn.goal.retries}."))
        return Note.of(complaint)


async def _failed_check(turn: Turn) -> tuple[str, str] | None:
    for script in turn.goal.checks:
        if (result := await _show_check(turn.kit, script, turn.goal.timeout)).is_error:
            return f"The check fails: {script}.", render("check_failed", command=script, output=result.text)
    return None


def _failed_schema(turn: Turn) -> tuple[str, str] | None:
    if turn.goal.schema is not None and turn.last_reply:
        try:
            turn.output = read_answer(turn.last_reply.text, turn.goal.schema)
        except ValueError as error:
            return f"The answer does not fit the schema: {error}.", render("schema_failed", problem=error)
    return None


async def _show_check(kit: Kit, script: str, timeout: float) -> ToolResult:
    card = Card(
        f"check_{secrets.token_hex(8)}", "check", {"command": script}, CallSummary(spell_out(script), "execute")
    )
    kit.emit(card)
    kit.emit(replace(card, status="in_progress"))
    result = ToolResult("Interrupted.", is_error=True)
    output = Output(
        kit.log.journal.scratch / f"{card.id}.txt", lambda it: kit.emit(CallOutput(card.id, it)), kit.secrets
    )
    try:
        with closing(output):
            result = await _run_check(kit, script, timeout, output)
    finally:
        card = replace(card, status="failed" if result.is_error else "completed", output=result.text)
        card = replace(card, exit_code=result.exit_code)
        kit.log.append(OwnCall(card))
        kit.emit(card)
    return result


async def _run_check(kit: Kit, script: str, timeout: float, output: Output) -> ToolResult:
    """It is the user's own command, so it does not ask. But it runs the model's code, so a sandbox holds."""
    confinement = kit.policy.confinement(kit.log.history.mode)
    if confinement and await kit.workspace.sandbox_problem():
        if not confinement.writable:
            return ToolResult("Not run: plan mode runs commands only in a sandbox, and there is none.", is_error=True)
        confinement = None
    try:
        return await run_command(kit.workspace, Command(script, kit.cwd, confinement), timeout, output)
    except OSError as error:
        return ToolResult(str(error), is_error=True)
