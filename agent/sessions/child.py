"""What a subagent works with: its parent's tools and rules, and a context of its own."""

import secrets
import time
from dataclasses import replace

from ...prompts.builder import render
from ...tools.base import Action, ToolResult
from ...tools.files.apply_patch import APPLY_PATCH
from ...tools.files.edit import EDIT
from ..events import Listener
from ..hooks.compaction import Compactor
from ..hooks.edit_format import EditFormat
from ..hooks.fallback import Fallback
from ..hooks.instructions import InstructionFiles
from ..hooks.limits import TurnLimits
from ..hooks.mode_news import ModeNews
from ..hooks.repeats import RepeatGuard
from ..log.entries import Choice, Entry, Header, Reply, SideCall, System
from ..log.log import Log
from ..log.store import Stored
from ..turn import Hook, Kit, Turn

PARENTS_TOOLS = ("task", "plan", "ask_user")


def child_kit(parent: Turn, listener: Listener) -> Kit:
    settings = parent.kit.setup.settings
    tools = {name: tool for name, tool in parent.kit.tools.items() if name not in PARENTS_TOOLS}
    log = ChildLog(parent.kit.log)
    kit = replace(parent.kit, log=log, tools=tools, hooks=[], commands={}, listeners=[listener], seen={})
    kit.add(
        Tether(parent),
        TurnLimits(settings.limits.model_copy(update={"max_time": None})),  # The parent keeps the time.
        RepeatGuard(),
        InstructionFiles(),
        ModeNews(),
        EditFormat(EDIT, APPLY_PATCH),
        Compactor(),
        Fallback(settings.fallback),
    )
    return kit


class ChildLog(Log):
    """Kept in memory. Only what it costs is stored, in the parent's log."""

    def __init__(self, parent: Log) -> None:
        super().__init__(Stored(Header(f"task_{secrets.token_hex(8)}", time.time()), []), parent.journal)
        self._parent, given = parent, parent.history
        self.append(Choice(given.mode, given.model, given.thought_level, roots=given.roots))
        self.append(System(f"{given.system}\n\n{render('subagent')}", given.system_folders))

    def append(self, entry: Entry, parent: int | None = None) -> None:
        super().append(entry, parent)
        match entry:
            case Reply(_, message, cost) if message.finish != "interrupted":
                self._parent.append(SideCall(message.usage, cost))
            case SideCall():
                self._parent.append(entry)
            case _:
                pass

    def save(self) -> None:
        self._parent.save()


class Tether(Hook):
    """Keeps a child up with its parent, and passes its calls by the hooks that only the parent has, as checkpoints."""

    def __init__(self, parent: Turn) -> None:
        self._parent = parent

    async def before_step(self, turn: Turn) -> None:
        kit, parent = turn.kit, self._parent.kit
        kit.workspace, kit.user = parent.workspace, parent.user
        if kit.log.history.mode != parent.log.history.mode:
            kit.log.append(Choice(mode=parent.log.history.mode))

    async def before_tool(self, turn: Turn, action: Action) -> None:
        for hook in self._parents_hooks(turn):
            await hook.before_tool(self._parent, action)

    async def after_tool(self, turn: Turn, action: Action, result: ToolResult) -> ToolResult:
        for hook in self._parents_hooks(turn):
            result = await hook.after_tool(self._parent, action, result)
        return result

    def _parents_hooks(self, turn: Turn) -> list[Hook]:
        own = set(map(type, turn.kit.hooks))
        return [hook for hook in self._parent.kit.hooks if type(hook) not in own]
