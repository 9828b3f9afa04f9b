"""A tool from a typed function."""

import asyncio
import inspect
from collections.abc import Callable
from typing import Any, get_type_hints

from pydantic import BaseModel, PydanticUserError, create_model
from pydantic_core import to_json

from ...tools.base import Access, Action, Tool, ToolContext, ToolResult
from ...tools.output import Output
from ...tools.typed import TypedTool
from ..base.errors import UsageError

TITLE_ARGUMENTS = 200  # characters


def tool(function: Callable[..., Any], *, read_only: bool = False) -> Tool:
    """Its name, docstring and parameters are the tool's. It passes the gate as an MCP tool does."""
    name, description = function.__name__, inspect.getdoc(function)
    if not description:
        raise UsageError(f"{name} needs a docstring, which tells the model what it is for.")

    async def prepare(arguments: BaseModel, context: ToolContext) -> Action:
        async def run(output: Output) -> ToolResult:
            try:
                value = await _call(function, dict(arguments))
            except Exception as error:
                return ToolResult(f"{type(error).__name__}: {error}", is_error=True)
            return ToolResult(value if isinstance(value, str) else to_json(value, fallback=str).decode())

        title = f"{name}({', '.join(f'{key}={value!r}' for key, value in arguments)[:TITLE_ARGUMENTS]})"
        return Action(title, (Access("mcp", name, read_only=read_only),), run)

    return TypedTool(name, "other", _parameters(function), prepare, description)


async def _call(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    if inspect.iscoroutinefunction(function):
        return await function(**arguments)
    return await asyncio.to_thread(function, **arguments)


def _parameters(function: Callable[..., Any]) -> type[BaseModel]:
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if name not in hints or parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise UsageError(f"The parameter {name} of {function.__name__} must be a named one, with a type.")
        fields[name] = hints[name], ... if parameter.default is parameter.empty else parameter.default
    try:
        model = create_model(function.__name__, **fields)
        model.model_json_schema()
    except PydanticUserError as error:
        raise UsageError(f"A model cannot give {function.__name__} its parameters as JSON: {error.message}") from None
    return model
