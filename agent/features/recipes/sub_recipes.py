"""Offers each of a recipe's sub-recipes as a tool, which runs it in a subagent."""

import asyncio
import json
from collections.abc import Collection
from contextlib import AsyncExitStack, suppress
from functools import partial

from ....prompts.builder import render
from ....providers.dialects.schemas import wire_name
from ....tools.base import Access, Action, JsonObject, Tool, ToolContext, ToolError, ToolResult, ToolSpec
from ....tools.output import Output
from ....tools.secrets import Secrets
from ....tools.text import clip
from ...base.errors import UsageError
from ...base.text import escape_controls, shorten
from ...core.parts import SubagentJob, SubagentRunner, ToolServers
from .filling import FilledRecipe, LoadedSubRecipe, fill, missing, model_of, read_pairs
from .format import Parameter
from .servers import SharedServers
from .services import RecipeTools, Services

MAX_DESCRIPTION = 1000  # Characters, of a sub-recipe or of one of its parameters.


class SubRecipes:
    """The sub-recipes of one run of a recipe."""

    def __init__(self, services: Services, may_choose_model: bool, parent_instructions: str = "") -> None:
        """`parent_instructions` are given if they are in the system prompt, since a sub-recipe does not get them."""
        self._services, self._may_choose_model = services, may_choose_model
        self._parent_instructions = parent_instructions
        servers = services.parts.find(ToolServers)
        self._servers = SharedServers(servers) if servers else None
        self._told: set[str] = set()

    def tools(self, parent: FilledRecipe) -> list[Tool]:
        return [_SubRecipeTool(self, loaded, self._services.secrets) for loaded in parent.sub_recipes]

    def fill(self, loaded: LoadedSubRecipe, given: dict[str, str], from_model: Collection[str]) -> FilledRecipe:
        services, taken = self._services, self._servers.taken_names() if self._servers else ()
        filled = fill(loaded.recipe, loaded.source, given, services.cwd, services.models, taken, from_model=from_model)
        services.require_features(filled)
        return filled

    async def run(self, name: str, title: str, filled: FilledRecipe, call_id: str, output: Output) -> ToolResult:
        services, model = self._services, self._model(name, filled)
        for notice in filled.notices:
            self._tell_once(notice)
        runner = services.parts.find(SubagentRunner)
        assert runner
        async with AsyncExitStack() as stack:
            tools: list[Tool] = []
            if self._servers and (wanted := filled.settings["mcp_servers"]):
                await stack.enter_async_context(self._servers.running(wanted))
                tools += (await services.parts.offered_tools()).values()
            job = SubagentJob(
                name=name,
                title=title,
                prompt=services.secrets.hide(filled.prompt) or render("no_prompt", __file__),
                instructions=services.secrets.hide(filled.instructions),
                replaced_instructions=self._parent_instructions,
                goal=filled.goal(services.check.model_copy(update={"commands": []})),  # The user's run in the parent.
                model=model,
                max_steps=filled.settings["limits"].get("max_steps"),
                parts=[*tools, RecipeTools(withheld=filled.withheld)],
            )
            return await runner.run_subagent(job, call_id, output)

    def _model(self, name: str, filled: FilledRecipe) -> str | None:
        if filled.temperature is not None:
            self._tell_once(f'The sub-recipe "{name}" keeps the session\'s temperature.')
        if not (filled.provider or filled.model):
            return None
        reason = ""
        if self._may_choose_model:
            with suppress(UsageError):
                model = model_of(filled, self._services.models)
                if model.partition("/")[0] in self._services.models.ready():
                    return model
            reason = ", since the one that it names is not set up here"
        self._tell_once(f'The sub-recipe "{name}" runs on the session\'s model{reason}.')
        return None

    def _tell_once(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            self._services.tell(text)


class _SubRecipeTool:
    """Its arguments are the sub-recipe's parameters, less those that the parent has set."""

    def __init__(self, owner: SubRecipes, loaded: LoadedSubRecipe, secrets: Secrets) -> None:
        self._owner, self._loaded = owner, loaded
        self._one_at_a_time = asyncio.Lock()
        unset = [it for it in loaded.recipe.parameters if it.key not in loaded.presets]
        schema = {
            "type": "object",
            "properties": {it.key: _argument_schema(it) for it in unset},
            "required": list(dict.fromkeys(it.key for it in unset if it.is_needed)),
        }
        about = secrets.hide(clip(loaded.description, MAX_DESCRIPTION))
        description = render("sub_recipe", __file__, name=loaded.name, description=about)
        name = wire_name(f"subrecipe__{loaded.name}")
        self.spec = ToolSpec(name, description, schema, "other", parallel=True, in_subagents=False)

    async def prepare(self, args: JsonObject, context: ToolContext) -> Action:
        loaded, recipe = self._loaded, self._loaded.recipe
        # Recipes often tell the model to pass a value that is preset, so that is no error. The preset one counts.
        pairs = (f"{key}={_text(it)}" for key, it in args.items() if it is not None and key not in loaded.presets)
        try:
            chosen = read_pairs(recipe, pairs)
            given = chosen | loaded.presets
            if wanted := missing(recipe, given):
                raise ToolError(f"Invalid arguments. Give {', '.join(it.key for it in wanted)} too.")
            from_model = [it.key for it in recipe.parameters if it.key in chosen and chosen[it.key] != it.default]
            # The user has named none of these files, so a preset one passes the gate too.
            for key in (it.key for it in recipe.parameters if it.input_type == "file" and given.get(it.key)):
                given[key] = str(await context.gate.resolve(given[key]))
                await context.gate.permit(Access("read", given[key]))
                from_model.append(key)  # The file is read only now, so the model may have written it.
            filled = self._owner.fill(loaded, given, from_model)
        except UsageError as error:
            raise ToolError(str(error)) from None
        name = escape_controls(shorten(loaded.name))
        title = escape_controls(shorten(", ".join(chosen.values()) or recipe.title))
        return Action(f"Sub-recipe {name}: {title}", (), partial(self._run, name, title, filled, context.call_id))

    async def _run(self, name: str, title: str, filled: FilledRecipe, call_id: str, output: Output) -> ToolResult:
        async with AsyncExitStack() as stack:
            if self._loaded.is_sequential:
                await stack.enter_async_context(self._one_at_a_time)
            return await self._owner.run(name, title, filled, call_id, output)


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _argument_schema(parameter: Parameter) -> JsonObject:
    forms = {"file": "Give the file's path.", "date": "Give it as YYYY-MM-DD."}
    default = f"Default: {parameter.default}" if parameter.default else ""
    about = " ".join(filter(None, [parameter.description, forms.get(parameter.input_type), default]))
    schema: JsonObject = {"type": "string", "description": clip(about, MAX_DESCRIPTION)}
    if parameter.options:
        return schema | {"enum": [*parameter.options]}
    return schema | {"type": parameter.input_type} if parameter.input_type in ("number", "boolean") else schema
