"""An app's calls. They pass the gate, but belong to no turn: they wait for none, and the log has no entry for them."""

import asyncio
import json
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Coroutine
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

from ....providers.messages import ToolCall, UserMessage
from ....tools.base import Action, JsonObject, Tool, ToolContext, ToolResult, ToolSpec
from ....tools.output import RESULT_LIMIT, Output
from ...base.errors import GalleyError
from ...base.events import Event, Listener
from ...core.executor import run_call
from ...core.feature import Hook, Phase, SessionContext, Turn
from ...core.parts import Parts
from ...core.turn import Goal
from ...core.user import Dialogs, User

MAX_OPEN_CALLS = 32  # To one server.
CANCELLED = ToolResult("The call was cancelled.", is_error=True)


class AppCalls(Hook):
    phase = Phase.CONTEXT

    def __init__(self, run: Callable[[Tool, JsonObject], Coroutine[Any, Any, ToolResult]]) -> None:
        self._run = run
        self._open: dict[asyncio.Task[ToolResult], str] = {}  # Each with the name of its server.

    async def call(self, server: str, tool: Tool, arguments: JsonObject) -> ToolResult:
        if Counter(self._open.values())[server] >= MAX_OPEN_CALLS:
            raise GalleyError(f"Apps have {MAX_OPEN_CALLS} calls to this server open, which is the limit. Try later.")
        task = asyncio.create_task(self._run(tool, arguments))
        self._open[task] = server
        task.add_done_callback(self._open.pop)
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
        return CANCELLED if task.cancelled() else task.result()

    async def close(self) -> None:
        for task in self._open:
            task.cancel()
        await asyncio.gather(*self._open, return_exceptions=True)


async def run_app_call(session: SessionContext, tool: Tool, arguments: JsonObject) -> ToolResult:
    parts, card = Parts(), _CardOnceAsked(session.dialogs, session.emit)
    parts.add([_CalledByApp(tool), *(hook for hook in session.parts.hooks if hook.sees_app_calls)])
    context = replace(session, parts=parts, emit=card.update, dialogs=card)
    turn = Turn(UserMessage.of(""), Goal(), seen={})
    return await run_call(context, turn, ToolCall(tool.spec.name, json.dumps(arguments)), "nothing")


@dataclass(frozen=True)
class _CalledByApp:
    """The tool, with a title that says who calls, and a card that opens no further app."""

    tool: Tool

    @property
    def spec(self) -> ToolSpec:
        return self.tool.spec

    async def prepare(self, args: JsonObject, context: ToolContext) -> Action:
        action = await self.tool.prepare(args, context)

        async def run(output: Output) -> ToolResult:
            try:
                result = await action.run(output)
            except asyncio.CancelledError:  # No `after_turn` follows, so the hooks must see the end of the call.
                return CANCELLED
            # The executor would save a longer text to a file, and so a new file for each poll.
            return replace(result, text=result.text[:RESULT_LIMIT], is_whole=True)

        return replace(action, title=f"[app] {action.title}", run=run, app=None)


class _CardOnceAsked(Dialogs):
    """Holds a call's card back until the gate has to ask, so that an app that polls fills no screen."""

    def __init__(self, dialogs: Dialogs, emit: Listener) -> None:
        self._dialogs, self._emit = dialogs, emit
        self._held: list[Event] | None = []

    def update(self, event: Event) -> None:
        if self._held is None:
            self._emit(event)
        else:
            self._held.append(event)

    @asynccontextmanager
    async def open(self) -> AsyncGenerator[User]:
        async with self._dialogs.open() as user:
            held, self._held = self._held, None
            for event in held or ():
                self._emit(event)
            yield user
