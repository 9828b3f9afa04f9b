"""Turns a typed Python function into a tool."""

import asyncio
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, get_type_hints

from pydantic import BaseModel, PydanticUserError, create_model
from pydantic_core import to_json

from ...tools.base import Access, Action, Tool, ToolContext, ToolResult
from ...tools.output import Output
from ...tools.typed import TypedTool
from ..base.errors import UsageError

MAX_SHOWN_ARGUMENTS = 200  # Characters, in a call's title.


def tool(function: Callable[..., Any], *, read_only: bool = False) -> Tool:
    """Make a tool with the function's name, docstring and parameters. Permissions treat it as an MCP tool."""
    name, description = function.__name__, inspect.getdoc(function)
    if not description:
        raise UsageError(f"{name} needs a docstring, to tell the model what the tool is for.")
    call = function if inspect.iscoroutinefunction(function) else partial(asyncio.to_thread, function)

    async def prepare(arguments: BaseModel, context: ToolContext) -> Action:
        async def run(output: Output) -> ToolResult:
            try:
                value = await call(**dict(arguments))
            except Exception as error:
                return ToolResult(f"{type(error).__name__}: {error}", is_error=True)
            return ToolResult(value if isinstance(value, str) else to_json(value, fallback=str).decode())

        title = f"{name}({', '.join(f'{key}={value!r}' for key, value in arguments)[:MAX_SHOWN_ARGUMENTS]})"
        return Action(title, (Access("mcp", name, read_only=read_only),), run)

    return TypedTool(name, "other", _arguments_model(function), prepare, description)


def _arguments_model(function: Callable[..., Any]) -> type[BaseModel]:
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if name not in hints or parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise UsageError(f"The parameter {name} of {function.__name__} needs a type, and must be passable by name.")
        fields[name] = hints[name], ... if parameter.default is parameter.empty else parameter.default
    try:
        model = create_model(function.__name__, **fields)
        model.model_json_schema()  # Fails now, and not in a turn, if a type has no JSON form.
    except PydanticUserError as error:
        raise UsageError(f"The parameters of {function.__name__} need JSON types: {error.message}") from None
    return model
