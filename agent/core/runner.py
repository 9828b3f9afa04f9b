"""Runs a turn from its prompt to its report, whatever goes wrong on the way."""

import asyncio
from collections.abc import Generator
from contextlib import contextmanager

from ...providers.messages import UserMessage
from ..base.errors import StoreError, UsageError, for_user
from ..base.events import Answer, Prompted, TurnEnded
from ..base.outcome import Outcome
from ..log.entries import Aside, Prompt, TurnEnd
from .context import SessionContext
from .executor import close_open_calls
from .loop import run_turn
from .parts import Command
from .turn import Turn


async def run_to_end(context: SessionContext, turn: Turn, command: Command | None = None) -> None:
    """Run the command, or else send the prompt to the model. A failure is not raised, but reported in `turn.ended`."""
    try:
        outcome = await _work(context, turn, command)
    except Exception as error:
        outcome = Outcome("failed", for_user(error))
    outcome = await _clean_up(context, turn, outcome)
    report = turn.report(outcome, context.log.history.model)
    context.emit(TurnEnded(turn.id, report))
    turn.ended.set_result(report)


async def _work(context: SessionContext, turn: Turn, command: Command | None) -> Outcome:
    context.emit(Prompted(turn.id, turn.prompt))
    if command:
        context.log.append(Aside(turn.prompt.text, "command", turn.id))
    else:
        _log_prompt(context, turn, Prompt(turn.prompt, message_id=turn.id))
    if turn.stopped:
        return turn.stopped
    # The work is a task of its own, so that a cancel ends it and never the clean-up.
    turn.work = asyncio.create_task(_run_command(context, turn, command) if command else run_turn(context, turn))
    await asyncio.wait([turn.work])
    outcome = Outcome("cancelled") if turn.work.cancelled() else turn.work.result()
    return turn.stopped or outcome


async def _run_command(context: SessionContext, turn: Turn, command: Command) -> Outcome:
    argument = turn.prompt.text.strip()[len(command.name) + 1 :].strip()
    try:
        result, outcome = await command.run(turn, argument), Outcome("done")
    except UsageError as error:
        result, outcome = str(error), Outcome("misused")
    if isinstance(result, UserMessage):
        _log_prompt(context, turn, Prompt(result, "command"))
        return await run_turn(context, turn)
    turn.answer = result
    if result:
        context.emit(Answer(result))
    return outcome


def _log_prompt(context: SessionContext, turn: Turn, prompt: Prompt) -> None:
    context.log.append(prompt)
    turn.takes_steering = turn.hooks_began = True


async def _clean_up(context: SessionContext, turn: Turn, outcome: Outcome) -> Outcome:
    """Each part is done even if an earlier one fails. The first error becomes the turn's outcome."""
    errors = [outcome.error] if outcome.error else []

    @contextmanager
    def noting_errors() -> Generator[None]:
        try:
            yield
        except Exception as error:
            errors.append(for_user(error))

    if turn.hooks_began:
        with noting_errors():
            close_open_calls(context)
        for hook in context.parts.hooks:
            with noting_errors():
                await hook.after_turn(turn, outcome)
        context.log.append(TurnEnd("failed" if errors else outcome.reason))
    with noting_errors():
        await _sync_files(context)
    with noting_errors():
        await context.log.sync()
    return Outcome("failed", errors[0]) if errors else outcome


async def _sync_files(context: SessionContext) -> None:
    try:
        await context.workspace.sync()
    except OSError as error:
        problem = f"The changes to {error.filename} may not be on the disk: {error.strerror}."
        raise StoreError(f"{problem} Check the disk and its free space.") from error
