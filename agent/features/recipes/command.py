"""Runs a recipe as a slash command. Its checks and its MCP servers last for that one turn."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from ....providers.messages import UserMessage
from ....tools.base import JsonObject
from ....tools.secrets import Secrets
from ...base.errors import UsageError
from ...base.events import Listener, Notice
from ...base.outcome import Outcome
from ...base.text import shorten
from ...config.models import Models
from ...config.settings import Check
from ...core.feature import Command, Hook, Phase, Turn
from ...core.parts import ToolServers
from ...core.turn import Goal
from ...core.user import Dialogs, Question
from .format import Parameter, Recipe

_PAIR = re.compile(r"""([\w-]+=)(?:"([^"]*)"|'([^']*)')(?!\S)|\S+""")


@dataclass
class RecipeRunner(Hook):
    phase = Phase.CHECK

    cwd: Path
    check: Check
    models: Models
    find_servers: Callable[[], ToolServers | None]
    dialogs: Dialogs
    emit: Listener
    secrets: Secrets
    _started_servers: set[str] = field(default_factory=set[str])

    def command(self, name: str, recipe: Recipe, source: Path) -> Command:
        hint = " ".join(f"{it.key}=" if it.is_needed else f"[{it.key}=]" for it in recipe.parameters)
        run = partial(self._run, recipe, source)
        return Command(name, shorten(recipe.description or recipe.title), run, hint or None)

    async def after_turn(self, turn: Turn, outcome: Outcome) -> None:
        started, self._started_servers = self._started_servers, set[str]()
        if started and (servers := self.find_servers()):
            for name in started.intersection(servers.server_names()):
                await servers.remove(name)

    async def _run(self, recipe: Recipe, source: Path, turn: Turn, arguments: str) -> UserMessage | str:
        from .filling import fill

        if (given := await self._parameters(recipe, arguments)) is None:
            return "The recipe was not run."
        servers = self.find_servers()
        filled = fill(recipe, source, given, self.cwd, self.models, servers.server_names() if servers else ())
        if not (text := f"{filled.instructions}\n\n{filled.prompt}".strip()):
            raise UsageError("With these parameters the recipe's prompt is empty. Give others.")
        if unused := [f"settings.{name}" for name, value in recipe.settings if value]:
            filled.notices.append(f"A slash command keeps the session's settings, and ignores {', '.join(unused)}.")
        for name, config in filled.settings["mcp_servers"].items():
            if not servers:
                raise UsageError(f'The recipe needs the MCP server "{name}", but this Galley has no MCP feature.')
            servers.add(name, config)
            self._started_servers.add(name)
        for notice in filled.notices:
            self.emit(Notice(self.secrets.hide(notice)))

        own = Goal.of(self.check.model_copy(update=filled.settings["check"]))
        checks = tuple(dict.fromkeys(turn.goal.checks + own.checks))
        turn.goal = replace(own, checks=checks, schema=filled.schema if turn.goal.schema is None else turn.goal.schema)
        return turn.prompt_with_text(self.secrets.hide(text))

    async def _parameters(self, recipe: Recipe, arguments: str) -> dict[str, str] | None:
        """The values that were typed, and the missing ones from a form. None if the user closes that form."""
        from .filling import describe_missing, missing, read_pairs

        pairs = (it[1] + (it[2] or it[3] or "") if it[1] else it[0] for it in _PAIR.finditer(arguments))
        given = read_pairs(recipe, pairs)
        if wanted := missing(recipe, given):
            fields: JsonObject = {parameter.key: _form_field(parameter) for parameter in wanted}
            async with self.dialogs.open() as user:
                reply = await user.answer(Question(recipe.title, fields, tuple(fields)))
            if isinstance(reply, str):
                return None
            for key, value in (reply or {}).items():
                if key in fields and value is not None:
                    given[key] = value if isinstance(value, str) else json.dumps(value)
            if wanted := missing(recipe, given):
                raise UsageError(describe_missing(wanted))
        return given


def _form_field(parameter: Parameter) -> JsonObject:
    schema: JsonObject = {"type": "string", "title": parameter.key, "description": parameter.description}
    if parameter.options:
        return schema | {"enum": [*parameter.options]}
    if parameter.input_type in ("number", "boolean"):
        return schema | {"type": parameter.input_type}
    return schema | {"format": "date"} if parameter.input_type == "date" else schema
