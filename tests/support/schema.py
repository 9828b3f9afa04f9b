"""Checks messages against the protocol's own schemas, and against the one that Galley publishes."""

import json
import os
from functools import cache

from jsonschema import Draft202012Validator, validators

from .outside import ROOT, SHARED, shared

EXTENSIONS = json.loads((ROOT / "docs/reference/extensions.schema.json").read_text())


@cache
def definitions(file):
    return json.loads(shared(f"acp/{file}.json").read_text())["$defs"]


def one_of(validator, choices, value, schema):
    """Leaves out each choice whose constant, such as the kind of an update, differs, since it cannot match."""

    def may_match(choice):
        properties = choice.get("properties", {}).items()
        return all(value[name] == rule["const"] for name, rule in properties if name in value and is_constant(rule))

    choices = list(filter(may_match, choices)) if isinstance(value, dict) else choices
    return Draft202012Validator.VALIDATORS["oneOf"](validator, choices, value, schema)


def is_constant(rule):
    return isinstance(rule, dict) and "const" in rule


@cache
def validator_class(file):
    """It remembers the values that fit each definition, since most tests are sent the same commands and options."""
    defined, fitting = definitions(file), set()

    def follow(validator, reference, value, schema):
        key = reference, hash(repr(value))
        if key not in fitting:
            errors = list(validator.descend(value, defined[reference.removeprefix("#/$defs/")]))
            yield from errors
            if not errors:
                fitting.add(key)

    return validators.extend(Draft202012Validator, {"$ref": follow, "oneOf": one_of})


@cache
def validator(file, name):
    return validator_class(file)({"$defs": definitions(file), "$ref": f"#/$defs/{name}"})


@cache
def definition_of(file, method, is_reply):
    named = (name for name, definition in definitions(file).items() if definition.get("x-method") == method)
    return next((name for name in named if name.endswith("Response") == is_reply), None)


@cache
def own_validator(reference):
    return Draft202012Validator({"$defs": EXTENSIONS["$defs"], "$ref": reference})


def check(message, asked, version="v1"):
    """`asked` gives the method of each request that the agent was sent, by id."""
    assert message["jsonrpc"] == "2.0"
    if "result" in message and (own := EXTENSIONS["methods"].get(asked.get(message["id"]))):
        return own_validator(own["result"]["$ref"]).validate(message["result"])
    if (name := message.get("method", "")).startswith("_galley/"):
        return own_validator(EXTENSIONS["notifications"][name]["params"]["$ref"]).validate(message["params"])
    if not (SHARED / "acp").exists() and not os.environ.get("GALLEY_TESTS_NO_SKIP"):
        return None  # The rest of the test is still worth running. test_wire.py reports the skip.
    is_reply = "method" not in message
    if "error" in message:
        return validator(version, "Error").validate(message["error"])
    method = asked[message["id"]] if is_reply else message["method"]
    names = {file: definition_of(file, method, is_reply) for file in (version, f"{version}.unstable")}
    assert any(names.values()) or method.startswith("_") or method == "session/set_model", f"{method} is not in ACP"
    for file, name in names.items():
        if name:
            validator(file, name).validate(message["result" if is_reply else "params"])
    return None
