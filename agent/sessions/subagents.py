"""The task tool, which gives a piece of work to a subagent and shows how it goes."""

import asyncio
from functools import partial

from pydantic import BaseModel, Field

from ...prompts.builder import render
from ...providers.messages import UserMessage
from ...tools.base import Action, ToolContext, ToolResult
from ...tools.output import Output
from ...tools.typed import TypedTool
from ...tools.workspace.process import wait_despite_cancel
from ..cards import Card, spell_out
from ..events import CallOutput, Event, Notice, Subagent
from ..hooks.title import shorten
from ..outcome import Report
from ..turn import Kit, Part, Turn
from .child import child_kit
from .play import play

MAX_AT_ONCE = 4


class Args(BaseModel):
    title: str
    prompt: str = Field(min_length=1)


def parts(kit: Kit) -> list[Part]:
    slots = asyncio.Semaphore(MAX_AT_ONCE)

    async def prepare(args: Args, _: ToolContext) -> Action:
        title = spell_out(shorten(args.title) or shorten(args.prompt))

        async def run(output: Output) -> ToolResult:
            async with slots:
                assert kit.turn
                return _result(await _delegate(kit.turn, title, args.prompt, output), output)

        return Action(f"Task: {title}", (), run)

    return [TypedTool("task", "other", Args, prepare, render("tool_task"), parallel=True)]


async def _delegate(parent: Turn, title: str, prompt: str, output: Output) -> Report:
    kit = child_kit(parent, partial(_relay, parent.kit, output))
    child = parent.child(kit, UserMessage.of(prompt))
    parent.kit.emit(Subagent(kit.log.header.id, title))
    try:
        # A cancel reaches the child through its parent, which must wait until the child has closed its cards.
        await wait_despite_cancel(asyncio.create_task(play(child)))
    finally:
        report = child.ended.result()
        parent.kit.emit(Subagent(kit.log.header.id, title, report.outcome.reason))
    return report


def _relay(parent: Kit, output: Output, event: Event) -> None:
    """Its calls are cards of the parent's session, since that is where the user is asked about them."""
    if isinstance(event, Card | CallOutput):
        parent.emit(event)
    match event:
        case Card(face=face, status=status) if status in ("in_progress", "failed"):
            output.write(f"{'Failed: ' if event.finished else ''}{shorten(face.title)}\n".encode())
        case Notice(text):
            output.write(f"{text}\n".encode(errors="replace"))
        case _:
            pass


def _result(report: Report, output: Output) -> ToolResult:
    if report.outcome.reason == "done":
        return ToolResult(report.text or "The subagent ended without a report.")
    why = report.outcome.error or report.outcome.reason
    return ToolResult(f"The subagent did not finish ({why}).\n{output.text()}{report.text}", is_error=True)
