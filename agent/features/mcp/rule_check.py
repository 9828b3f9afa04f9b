"""Warns of a deny or ask rule that names a tool without its server, and so does not cover that tool."""

from collections.abc import Awaitable, Callable

from ....tools.mcp.tools import ServerTool
from ...base.events import Listener, Notice
from ...base.text import code, escape_controls
from ...core.feature import Hook, Phase, Turn
from ...permissions.rules import Rulebook
from ...permissions.verdict import RESTRICTIVE


class RuleCheck(Hook):
    phase = Phase.CONTEXT

    def __init__(self, tools: Callable[[], Awaitable[list[ServerTool]]], rules: Rulebook, emit: Listener) -> None:
        self._tools, self._rules, self._emit = tools, rules, emit
        self._told: set[str] = set()

    async def before_turn(self, turn: Turn) -> None:
        rules = {rule.pattern.lower(): rule for it in RESTRICTIVE for rule in self._rules.of(it, "mcp") if rule.pattern}
        tools = await self._tools() if rules else []
        settled = self._told | {tool.server.name.lower() for tool in tools}
        for tool in tools:
            if (name := tool.offered.name.lower()) in rules and name not in settled:
                self._told.add(name)
                meant = code(f"mcp({tool.server.name}__{tool.offered.name})")
                text = f"The rule {code(rules[name])} names no server, so it does not cover that tool. Write {meant}."
                self._emit(Notice(escape_controls(text)))
