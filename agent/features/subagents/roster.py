"""The agents of one session, as the model and the user are told of them."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from ....tools.base import Tool
from ....tools.secrets import Secrets
from ....tools.text import clip
from ...base.events import Listener, Notice
from ...base.text import bullets, code
from ...config.models import Models
from ...core.feature import Choices, Hook, Phase, Turn
from ...core.sources.agent_file import Agent
from ...core.sources.agents import Found

if TYPE_CHECKING:
    from .model_choice import ModelChoice

# The model reads the descriptions in each request. The more agents there are, the shorter each is cut.
ALL_DESCRIPTIONS, LONGEST_DESCRIPTION, SHORTEST_DESCRIPTION = 3000, 300, 40  # Characters.

OfferedTools = Callable[[], Awaitable[dict[str, Tool]]]


class Roster(Hook):
    phase = Phase.CONTEXT

    def __init__(
        self,
        find: Callable[[], Found],
        choices: Choices,
        models: Models,
        tools: OfferedTools,
        secrets: Secrets,
        emit: Listener,
    ) -> None:
        self._choices, self._models, self._tools, self._emit = choices, models, tools, emit
        self._secrets = secrets
        self._search = asyncio.create_task(asyncio.to_thread(find))  # The files are read while the user types.
        self._told: set[str] = set()

    async def found(self) -> Found:
        return await asyncio.shield(self._search)

    async def before_turn(self, turn: Turn) -> None:
        for problem in await self._problems():
            self._tell_once(problem)

    async def listing(self) -> str:
        """The names and descriptions, for the model."""
        agents = (await self.found()).agents
        limit = max(SHORTEST_DESCRIPTION, min(LONGEST_DESCRIPTION, ALL_DESCRIPTIONS // len(agents)))
        return bullets([f"{name}: {clip(agent.description, limit)}" for name, agent in agents.items()])

    async def model_for(self, agent: Agent) -> str | None:
        choice = await self._choose(agent)
        if choice.refusal:
            self._tell_once(choice.refusal)
        return choice.model

    async def command(self, turn: Turn, argument: str) -> str:
        found, tools = await self.found(), await self._tools()
        lines: list[str] = []
        remarks = await self._problems()
        for agent in found.agents.values():
            choice = await self._choose(agent)
            remarks += filter(None, [choice.refusal])
            names = ", ".join(code(name) for name, tool in tools.items() if agent.tools.includes(tool.spec))
            commands = ", ".join(map(code, agent.tools.commands))
            facts = [
                f"Tools: {names or 'none'}" + (f", with only the commands {commands}" if commands else ""),
                f"Model: {code(choice.model) if choice.model else 'none is set up'}",
                f"File: {code(agent.path)}" if agent.path else "Built in",
            ]
            lines.append("\n  - ".join([f"{code(f'@{agent.name}')}: {agent.description}", *facts]))
        self._told.update(remarks)
        return "\n\n".join([bullets(lines), *remarks])

    async def _problems(self) -> list[str]:
        return [*map(self._secrets.hide, (await self.found()).problems.messages())]

    async def _choose(self, agent: Agent) -> "ModelChoice":
        from .model_choice import choose_model

        return await asyncio.to_thread(choose_model, agent, self._choices.current.model, self._models)

    def _tell_once(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            self._emit(Notice(text))
