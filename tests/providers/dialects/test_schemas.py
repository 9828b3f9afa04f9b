from functools import reduce

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from galley.providers.base import ToolDefinition
from galley.providers.dialects.schemas import portable_schema, schema_problem, wire_name
from support import replies, rules
from support.providers import Wire, vendor_model

KEYWORDS = ["type", "properties", "anyOf", "oneOf", "allOf", "items", "$ref", "$defs", "required", "enum", "const", "a"]
values = st.recursive(
    st.sampled_from([None, True, 1, "object", "array", "a", "#", "#/$defs/a", "#/properties"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYWORDS), inner, max_size=4),
)


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.dictionaries(st.sampled_from(KEYWORDS), values, max_size=5), st.text(max_size=90))
def test_a_usable_tool_is_one_that_every_vendor_accepts(schema, name):
    if schema_problem(schema) is None:
        assert rules.NAME.fullmatch(wire_name(name))
        full, plain = (portable_schema(ToolDefinition(name, "", schema), plain) for plain in (False, True))
        for parameters in (full, plain):
            assert parameters["type"] == "object"
            assert not parameters.keys() & {"anyOf", "oneOf", "allOf", "$ref", "enum"}
        rules.openapi(plain)


def test_alternatives_at_the_root_become_one_object():
    by_id = {"properties": {"by": {"const": "id"}, "id": {"type": "integer"}}, "required": ["by", "id"]}
    by_name = {"properties": {"by": {"const": "name"}}, "required": ["by"]}
    assert portable_schema(ToolDefinition("find", "", {"anyOf": [by_id, by_name]}), plain=False) == {
        "type": "object",
        "properties": {"by": {"anyOf": [{"const": "id"}, {"const": "name"}]}, "id": {"type": "integer"}},
        "required": ["by"],
    }


async def test_calls_come_back_under_the_real_names():
    names = ["docs.search", "docs_search", "3d", "x" * 80, "x" * 81]
    wire, tools = Wire(vendor_model("work")), [ToolDefinition(name, "", {}) for name in names]
    offered = [tool["function"] for tool in (await wire.body(tools=tools))["tools"]]
    rules.tools(offered)
    events, ending = replies.chat(sum((replies.call(tool["name"]) for tool in offered), replies.Reply()), 1)
    wire.streams(*events, *ending)
    assert [call.name for call in (await wire.ask(tools=tools)).message.tool_calls] == names


@pytest.mark.parametrize(
    ("schema", "reason"),
    [
        ([], "not a JSON object"),
        ({"type": "string"}, "of the type string"),
        ({"properties": {"a b": {}}}, "'a b'"),
        (reduce(lambda inner, _: {"properties": {"a": inner}}, range(2000), {}), "nested over 40 deep"),
    ],
)
def test_a_tool_that_cannot_be_offered_has_a_reason(schema, reason):
    assert reason in schema_problem(schema)
