"""The events before_tool and after_tool."""

from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from weakref import WeakSet

from ....tools.base import Action, JsonObject, ToolError, ToolResult
from ...base.cards import CallSummary, Diff
from ...base.events import Listener, Notice
from ...base.outcome import Outcome
from ...base.text import escape_controls
from ...config.settings import HookEvent
from ...core.confirmation import Confirmations
from ...core.feature import Hook, Phase, Turn
from .call_input import inputs_for, response_of
from .changes import HookChanges
from .configured import ConfiguredHook
from .reply import Reply
from .runner import HookRunner, objection, quoting

_subagent_turn = ContextVar[Turn]("subagent_turn")
_ended_turns = WeakSet[Turn]()  # The user's turns that a hook has ended.


class SubagentCalls(Hook):
    """The session's hooks are shown a subagent's calls under the parent's turn, which has seen other files."""

    phase = Phase.GUARD

    async def before_gate(self, turn: Turn, action: Action) -> None:
        _subagent_turn.set(turn)

    async def before_step(self, turn: Turn) -> Outcome | None:
        return Outcome("cancelled") if turn.root in _ended_turns else None


class CallHooks(Hook):
    phase = Phase.GUARD  # So the other features see a file as a formatter has left it.
    sees_app_calls = True

    def __init__(
        self, cwd: Path, runner: HookRunner, changes: HookChanges, confirmations: Confirmations, emit: Listener
    ) -> None:
        self._cwd, self._runner, self._changes = cwd, runner, changes
        self._confirmations, self._emit = confirmations, emit
        self._remarks: list[tuple[Action, str]] = []  # From before_tool hooks, for the results of those calls.

    async def before_gate(self, turn: Turn, action: Action) -> None:
        if turn in _ended_turns:
            raise ToolError("Not run: a hook has ended the turn.")
        for hook, fields in self._runs("before_tool", action):
            reply = await self._run(turn, hook, fields)
            if reply.blocks or (reply.asks and not await self._is_approved(turn, action, reply)):
                turn.root.denied.append(escape_controls(action.title))
                unapproved = quoting(f"{hook.name} wants the user's approval, and did not get it", reply.reason)
                raise ToolError(f"Not run. {objection(hook, reply, 'this call') if reply.blocks else unapproved}")
            if reply.for_model:
                self._remarks.append((action, quoting(f"{hook.name} says", reply.for_model)))

    async def after_tool(self, turn: Turn, action: Action, result: ToolResult) -> ToolResult:
        remarks = [text for call, text in self._remarks if call is action]
        self._remarks = [it for it in self._remarks if it[0] is not action]
        if not result.is_error:
            for script in (script for hook in self._runner.hooks for script in hook.scripts):
                for change in action.changes:
                    script.accept(change)
        has_run = not result.is_error or result.exit_code is not None
        if has_run and (runs := self._runs("after_tool", action)):
            # Reads run in parallel, so a change to a file could not be tied to one of them.
            may_write = action.changes or any(it.kind in ("shell", "mcp") for it in action.accesses)
            seen = _subagent_turn.get(turn).seen
            async with self._changes.following(turn, action, seen) if may_write else nullcontext(list[str]()) as news:
                for hook, fields in runs:
                    reply = await self._run(turn, hook, fields | {"tool_response": response_of(result)})
                    if reply.blocks or reply.for_model:
                        verb = "objects, though the call is done" if reply.blocks else "says"
                        remarks.append(quoting(f"{hook.name} {verb}", reply.for_model or reply.reason))
            remarks += news
        return replace(result, text="\n".join([result.text, *remarks]))

    async def before_step(self, turn: Turn) -> Outcome | None:
        return Outcome("done") if turn in _ended_turns else None

    async def after_turn(self, turn: Turn, outcome: Outcome) -> None:
        self._remarks = []

    def _runs(self, event: HookEvent, action: Action) -> list[tuple[ConfiguredHook, JsonObject]]:
        return [(hook, it) for hook in self._runner.hooks_for(event) for it in inputs_for(hook, action, self._cwd)]

    async def _run(self, turn: Turn, hook: ConfiguredHook, fields: JsonObject) -> Reply:
        reply = await self._runner.run(hook, fields)
        if reply.ends_turn:
            _ended_turns.add(turn)
            turn.unmet = f"{hook.name} ended the turn."
            self._emit(Notice(quoting(f"{hook.name} ended the turn", reply.reason)))
        return reply

    async def _is_approved(self, turn: Turn, action: Action, reply: Reply) -> bool:
        """The answer satisfies only the hook. The gate still decides afterwards."""
        # This may be the only question, so it shows the changes.
        diffs = tuple(diff for change in action.changes for diff in Diff.of(change))
        summary = CallSummary(escape_controls(action.title), "other", action.locations, diffs=diffs)
        reason = f"a hook wants your approval{f': {reply.reason}' if reply.reason else ''}"
        return await self._confirmations.ask(turn, "hook", summary, reason, action.arguments, reply.reason) == "allow"
