"""The one way that every tool call takes: validate, decide, ask, run, and record the result."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import groupby

from ...providers.catalog import accepts_media
from ...providers.errors import ModelError
from ...providers.messages import ToolCall
from ...tools.base import Tool, ToolContext, ToolError, ToolResult
from ..base.cards import INTERRUPTED, NOT_STARTED, CallSummary, Diff, parse_arguments, pending_card
from ..base.errors import GalleyError, StoreError, for_user, suggest
from ..base.events import Notice
from ..base.text import escape_controls
from ..log.entries import Start
from ..log.log import Log
from .calls import OpenCall, StoredAs
from .context import SessionContext
from .gate import CallGate
from .parts import Hook
from .turn import Turn

MAX_PARALLEL = 8

logger = logging.getLogger(__name__)


async def run_calls(context: SessionContext, turn: Turn, calls: list[ToolCall]) -> None:
    """Neighbouring reads and parallel tools run together. Any other call runs alone, after all that came before it."""
    slots = asyncio.Semaphore(MAX_PARALLEL)

    async def run_in_slot(call: ToolCall) -> None:
        async with slots:
            await run_call(context, turn, call)

    for together, group in groupby(
        map(context.parts.rewrite_call, calls), lambda call: _is_parallel(context.parts.tools.get(call.name))
    ):
        batch = list(group)
        if together and len(batch) > 1:
            # Every call must have recorded its result before a failure or a cancel is passed on.
            for failure in await asyncio.gather(*map(run_in_slot, batch), return_exceptions=True):
                if failure:
                    raise failure
        else:
            for call in batch:
                await run_call(context, turn, call)


async def run_call(context: SessionContext, turn: Turn, call: ToolCall, stored_as: StoredAs = "result") -> ToolResult:
    context.log.save()
    open_call = _open(context, call, stored_as)
    results: list[ToolResult] = []  # The tool's own, and then each hook's version of it.
    try:
        # Subagents share this lock with their parent, or a checkpoint could not tell which call made a change.
        async with nullcontext() if _is_parallel(context.parts.tools.get(call.name)) else turn.change_lock:
            await _carry_out(context, turn, call, open_call, results.append)
    except asyncio.CancelledError:
        text = f"{open_call.output.text()}\n{INTERRUPTED}".lstrip() if open_call.has_started else NOT_STARTED
        # If only the hooks after the call were cut short, the call itself is done.
        open_call.finish(results[-1] if results else ToolResult(text, is_error=True))
        raise
    except Exception as error:
        results.append(_error_result(call, error))
    open_call.finish(results[-1])
    return results[-1]


def close_open_calls(context: SessionContext) -> None:
    """Give a result to each call that the turn did not get to."""
    for call in list(context.log.history.open_calls.values()):
        _open(context, call, "result").finish(ToolResult(NOT_STARTED, is_error=True))


def only_reads(tool: Tool | None) -> bool:
    return tool is not None and tool.spec.kind in ("read", "search")


def _is_parallel(tool: Tool | None) -> bool:
    return tool is not None and (only_reads(tool) or tool.spec.parallel)


def _open(context: SessionContext, call: ToolCall, stored_as: StoredAs) -> OpenCall:
    tool = context.parts.tools.get(call.name)
    summary = CallSummary(call.name or "(no name)", tool.spec.kind if tool else "other")
    return context.calls.open(pending_card(call, summary), stored_as)


async def _carry_out(
    context: SessionContext, turn: Turn, call: ToolCall, open_call: OpenCall, keep: Callable[[ToolResult], None]
) -> None:
    """`keep` is given the result as soon as there is one, and again after each hook."""
    if not (tool := context.parts.tools.get(call.name)):
        raise ToolError(f'There is no tool "{call.name}". {suggest(call.name, context.parts.shown_tools)}')
    gate = CallGate(context.access, context.dialogs, context.workspace, turn.root, open_call)
    tool_context = ToolContext(
        context.cwd, context.workspace, gate, turn.seen, call.id, partial(_accepts_media, context)
    )
    arguments = parse_arguments(call)
    action = replace(await tool.prepare(arguments, tool_context), tool=call.name, arguments=arguments)
    title = escape_controls(action.title)
    diffs = tuple(diff for change in action.changes for diff in Diff.of(change))
    open_call.show(face=CallSummary(title, tool.spec.kind, action.locations, diffs, action.app))
    gate.refuse_if_denied(action.accesses)
    for hook in context.parts.hooks:
        await hook.before_gate(turn, action)
    await gate.admit(action.accesses)

    entered: list[Hook] = []
    try:
        for hook in context.parts.hooks:
            await hook.before_tool(turn, action)
            entered.append(hook)
        _start(context.log, open_call, Start(call.id, title))
        result = await action.run(open_call.output)
    except Exception as error:
        result = _error_result(call, error)
    keep(result)
    if not result.is_error:
        turn.changed_files.update(change.path for change in action.changes)

    for hook in entered:
        try:
            keep(result := await hook.after_tool(turn, action, result))
        except Exception as error:  # The call has had its effects, so its result must stay true to them.
            context.emit(Notice(context.secrets.hide(f"A hook failed after `{call.name}`. {for_user(error)}")))


def _accepts_media(context: SessionContext, media_type: str) -> bool:
    try:
        return accepts_media(context.model.current, media_type)
    except (GalleyError, ModelError):  # A client may call tools while no model is set up.
        return False


def _start(log: Log, open_call: OpenCall, start: Start) -> None:
    """A call runs only once its start is stored. Otherwise a later load would tell the model that it never ran."""
    if open_call.stored_as != "nothing":
        log.append(start)
    try:
        log.save()
    except StoreError as error:
        raise ToolError(f"Not run: {error}") from error
    open_call.has_started = True
    open_call.show(status="in_progress")


def _error_result(call: ToolCall, error: Exception) -> ToolResult:
    if isinstance(error, ToolError | OSError):
        return ToolResult(str(error), is_error=True)
    logger.error("The tool %s failed", call.name, exc_info=error)
    return ToolResult(f"The tool failed: {type(error).__name__}: {error}", is_error=True)
