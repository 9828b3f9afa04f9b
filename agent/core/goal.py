"""What must be true before a turn counts as done, whatever the model says."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

from pydantic_core import from_json

from ..base.errors import UsageError
from ..config.settings import Check

MAX_PROBLEMS = 5


@dataclass(frozen=True)
class Goal:
    checks: tuple[str, ...] = ()  # Commands that must succeed.
    retries: int = 0  # How often a failure is sent back to the model.
    timeout: float = 0  # Seconds for each command.
    schema: dict[str, Any] | None = None  # The JSON Schema that the answer must fit.

    @classmethod
    def of(cls, settings: Check) -> "Goal":
        return cls(tuple(settings.commands), settings.retries, settings.timeout)


def usable_schema(schema: object) -> dict[str, Any]:
    """The schema as plain JSON. Raises a UsageError if it is not a valid JSON Schema."""
    from jsonschema import SchemaError

    try:
        if not isinstance(schema, Mapping):
            raise SchemaError("It is not a JSON object")
        plain: dict[str, Any] = json.loads(json.dumps(schema))
        _validator(plain).check_schema(plain)
    except (SchemaError, TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"The schema is not a valid JSON Schema: {getattr(error, 'message', error)}.") from None
    return plain


def read_answer(text: str, schema: dict[str, Any]) -> Any:
    """The JSON that the answer is, or ends with in a code block. Raises a ValueError that says what is wrong."""
    from referencing.exceptions import Unresolvable

    try:
        value = from_json(text.encode(errors="replace"), allow_inf_nan=False)
    except ValueError:
        if not (blocks := re.findall(r"(?ms)^```[^\n]*\n(.*?)^```", text)):
            raise
        value = from_json(blocks[-1].encode(errors="replace"), allow_inf_nan=False)
    try:
        problems = [f"{error.json_path}: {error.message[:300]}" for error in _validator(schema).iter_errors(value)]
    except (Unresolvable, RecursionError) as error:
        raise UsageError(f"The schema has a $ref that leads outside it, or in a circle: {error}.") from None
    if problems:
        raise ValueError("; ".join(problems[:MAX_PROBLEMS]))
    return value


def _validator(schema: dict[str, Any]) -> Any:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    kind: Any = validators.validator_for(schema, Draft202012Validator)
    return kind(schema, registry=cast(Any, Registry)())  # With an empty registry, no $ref is fetched.
