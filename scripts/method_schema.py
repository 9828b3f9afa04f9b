"""Builds the JSON Schema of Galley's own methods from their handlers. generate_reference.py writes it to docs/."""

import inspect
from pkgutil import resolve_name
from typing import Any, get_type_hints

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from galley.agent.protocol.content import EXTENSION_PREFIX
from galley.agent.protocol.extensions import handlers
from galley.agent.sessions.methods import Params, Reply
from galley.agent.wiring import Wiring

Schema = dict[str, Any]

ABOUT = (
    "Galley's own methods. `methods` has each one's `params` and `result`, and `notifications` has the `params` of "
    "each that Galley sends. The names in `$defs` may change. As a whole, the schema accepts a call of any method."
)


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> Schema:
        """A class's name and docstring are written for readers of the code, and not for clients."""
        generated = super().model_schema(schema)
        return {key: value for key, value in generated.items() if key not in ("title", "description")}


def method_schema(wiring: Wiring) -> Schema:
    functions = {name: resolve_name(target) for name, target in sorted(handlers(wiring).items())}
    hints = {name: get_type_hints(function) for name, function in functions.items()}
    sent = {name: resolve_name(target) for it in wiring.features for name, target in it.notifications.items()}
    for name, function in functions.items():
        request, result = hints[name]["request"], hints[name]["return"]
        is_typed = issubclass(request, Params) and inspect.isclass(result) and issubclass(result, Reply)
        if not (is_typed and function.__doc__):
            raise TypeError(f"The handler of {name} must take a Params, return a Reply, and have a docstring.")

    models = [(it["request"], "validation") for it in hints.values()]
    models += [(model, "serialization") for model in (*(it["return"] for it in hints.values()), *sent.values())]
    references, definitions = models_json_schema(list(dict.fromkeys(models)), schema_generator=_Generator)
    methods = {
        name: {
            "description": " ".join(function.__doc__.split()),
            "params": references[hints[name]["request"], "validation"],
            "result": references[hints[name]["return"], "serialization"],
        }
        for name, function in functions.items()
    }
    return {
        "$schema": _Generator.schema_dialect,
        "description": ABOUT,
        "required": ["method"],
        "oneOf": [{"properties": {"method": {"const": name}, "params": it["params"]}} for name, it in methods.items()],
        "methods": methods,
        "notifications": {
            EXTENSION_PREFIX + name: {"params": references[model, "serialization"]} for name, model in sent.items()
        },
        **definitions,
    }
