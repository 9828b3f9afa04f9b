"""The one way that every tool call takes: validate, decide, ask, run, and record the result."""

import asyncio
import logging
from contextlib import nullcontext
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from ..providers.messages import ToolCall
from ..tools.base import ToolContext, ToolError, ToolResult
from ..tools.output import truncate_result
from ..tools.workspace.base import Version
from .calls import OpenCall
from .cards import CallSummary, Diff, parse_arguments, spell_out
from .errors import suggest
from .gate import CallGate
from .log.entries import OwnCall, Prompt, Start, Withdrawal
from .turn import Kit, Turn

MAX_PARALLEL = 8
NOT_STARTED = "Not run: the turn ended before this call started."
INTERRUPTED = "Interrupted while it was running, so it may have had some of its effects."

logger = logging.getLogger(__name__)


async def run_calls(turn: Turn, calls: list[ToolCall]) -> None:
    """Neighbouring reads and parallel tools run together. Anything else runs alone, after all that came before it."""
    slots = asyncio.Semaphore(MAX_PARALLEL)

    async def run_in_slot(call: ToolCall) -> None:
        async with slots:
            await _run(turn, call, OpenCall(turn.kit, call))

    for together, group in groupby(calls, lambda call: _is_parallel(turn.kit, call)):
        batch = list(group)
        if together and len(batch) > 1:
            # Every call must have recorded its result before a failure or a cancel moves on.
            for failure in await asyncio.gather(*map(run_in_slot, batch), return_exceptions=True):
                if failure:
                    raise failure
        else:
            for call in batch:
                await _run(turn, call, OpenCall(turn.kit, call))


async def run_for_client(turn: Turn, call: ToolCall, seen: dict[Path, Version]) -> ToolResult:
    """A call that the model did not make, and is not told of. `seen` stands in for what the model has read."""
    kit, models_seen = turn.kit, turn.kit.seen
    if not _only_reads(kit, call):  # /undo goes from prompt to prompt, so this makes the call a step of its own.
        kit.log.append(Prompt(turn.prompt, "command"))
        kit.log.append(Withdrawal())
    kit.seen = seen
    try:
        return await _run(turn, call, _ClientsCall(kit, call))
    finally:
        kit.seen = models_seen
        turn.reaches_model = True  # Hooks have seen the call, and must clear up. Any sooner, it would take steering.


class _ClientsCall(OpenCall):
    def finish(self, result: ToolResult) -> None:
        """Only its card is stored: a result that answers no call of the model's would spoil its history."""
        if not self._shown:
            self.show(self.card)
        self.output.close()
        text = truncate_result(self._kit.secrets.hide(result.text), self._spill.with_suffix(".result.txt"))
        card = replace(self.card, status="completed", output=text, exit_code=result.exit_code)
        if result.is_error:
            card = replace(card, status="failed", face=replace(card.face, diffs=()))
        self._kit.log.append(OwnCall(card))
        self.show(card)


def close_open_calls(kit: Kit) -> None:
    for call in list(kit.log.history.open_calls.values()):
        OpenCall(kit, call).finish(ToolResult(NOT_STARTED, is_error=True))


def _only_reads(kit: Kit, call: ToolCall) -> bool:
    return call.name in kit.tools and kit.tools[call.name].spec.kind in ("read", "search")


def _is_parallel(kit: Kit, call: ToolCall) -> bool:
    return _only_reads(kit, call) or (call.name in kit.tools and kit.tools[call.name].spec.parallel)


async def _run(turn: Turn, call: ToolCall, open_call: OpenCall) -> ToolResult:
    turn.kit.log.save()
    try:
        # Subagents take turns here too, or a checkpoint could not tell whose change was whose.
        async with nullcontext() if _is_parallel(turn.kit, call) else turn.acting:
            result = await _carry_out(turn, call, open_call)
    except asyncio.CancelledError:
        started = open_call.card.status == "in_progress"
        text = f"{open_call.output.text()}\n{INTERRUPTED}".lstrip() if started else NOT_STARTED
        open_call.finish(ToolResult(text, is_error=True))
        raise
    except (ToolError, OSError) as error:
        result = ToolResult(str(error), is_error=True)
    except Exception as error:
        logger.exception("The tool %s failed", call.name)
        result = ToolResult(f"The tool failed: {type(error).__name__}: {error}", is_error=True)
    open_call.finish(result)
    return result


async def _carry_out(turn: Turn, call: ToolCall, open_call: OpenCall) -> ToolResult:
    kit, tool, gate = turn.kit, open_call.tool, CallGate(turn, open_call)
    if tool is None:
        raise ToolError(f'There is no tool "{call.name}". {suggest(call.name, kit.tools)}')
    action = await tool.prepare(parse_arguments(call), ToolContext(kit.cwd, kit.workspace, gate, kit.seen, call.id))
    face = CallSummary(spell_out(action.title), tool.spec.kind, action.locations, tuple(map(Diff.of, action.changes)))
    open_call.show(replace(open_call.card, face=face))
    await gate.admit(action.accesses)
    for hook in kit.hooks:
        await hook.before_tool(turn, action)
    if not _only_reads(kit, call):
        kit.log.append(Start(call.id, face.title))
    open_call.show(replace(open_call.card, status="in_progress"))
    result = await action.run(open_call.output)
    if not result.is_error:
        turn.changed_files.update(change.path for change in action.changes)
    for hook in kit.hooks:
        result = await hook.after_tool(turn, action, result)
    return result
