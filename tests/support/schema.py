"""Checks messages against the protocol's own schemas, and against the one that Galley publishes."""

import json
import os
from functools import cache

from jsonschema import Draft202012Validator

from .outside import ROOT, SHARED, shared

EXTENSIONS = json.loads((ROOT / "docs/reference/extensions.schema.json").read_text())


@cache
def definitions(file):
    return json.loads(shared(f"acp/{file}.json").read_text())["$defs"]


@cache
def validator(file, name):
    return Draft202012Validator({"$defs": definitions(file), "$ref": f"#/$defs/{name}"})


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
