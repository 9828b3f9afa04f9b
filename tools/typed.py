"""Builds a tool from a function and a pydantic model, which gives both its JSON Schema and its validation."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from .base import Action, JsonObject, ToolContext, ToolError, ToolKind, ToolSpec

Args = TypeVar("Args", bound=BaseModel)


@dataclass(eq=False)
class TypedTool(Generic[Args]):
    name: str
    kind: ToolKind
    model: type[Args]
    make_action: Callable[[Args, ToolContext], Awaitable[Action]]
    description: str | None = None  # By default it is read from NAME.md, beside the module that defines `model`.
    parallel: bool = False
    in_subagents: bool = True

    @property
    def spec(self) -> ToolSpec:
        return self._spec

    @cached_property
    def _spec(self) -> ToolSpec:
        text = self.description or _description_beside(self.model, self.name)
        return ToolSpec(self.name, text.strip(), _schema_of(self.model), self.kind, self.parallel, self.in_subagents)

    async def prepare(self, args: JsonObject, context: ToolContext) -> Action:
        return await self.make_action(self._validate(args), context)

    def _validate(self, args: JsonObject) -> Args:
        fields = self.model.model_fields
        optional = {name for name, field in fields.items() if not field.is_required()}
        # Models often send null for an optional argument that they mean to leave out.
        given = {name: value for name, value in args.items() if value is not None or name not in optional}
        try:
            return self.model.model_validate(given, extra="forbid")
        except ValidationError as error:
            problems = "; ".join(
                f"{'.'.join(map(str, problem['loc'])) or 'arguments'}: "
                + ("There is no such argument" if problem["type"] == "extra_forbidden" else problem["msg"])
                for problem in error.errors()
            )
            names = ", ".join(f"{name} (optional)" if name in optional else name for name in fields)
            raise ToolError(f"Invalid arguments. {problems}. {self.name} takes: {names}.") from None


# Many tools are made anew for each session. These two results are shared by all sessions, so they must not be changed.


@lru_cache
def _description_beside(model: type[BaseModel], name: str) -> str:
    return Path(inspect.getfile(model)).with_name(f"{name}.md").read_text("utf-8")


@lru_cache
def _schema_of(model: type[BaseModel]) -> JsonObject:
    return model.model_json_schema(schema_generator=_CompactSchema)


class _CompactSchema(GenerateJsonSchema):
    """Omits titles, null alternatives and null defaults. They tell a model nothing, and cost tokens in each request."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonObject:
        return {key: value for key, value in super().model_schema(schema).items() if key != "title"}

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonObject:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonObject:
        if schema.get("default") is None:
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)
