import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from galley.providers.base import ModelRequest
from galley.providers.dialects import anthropic_messages, openai_chat, openai_responses
from galley.providers.dialects.history import adapt_history
from galley.providers.dialects.quirks import Quirks
from galley.providers.messages import (
    AssistantMessage,
    Media,
    Opaque,
    Reasoning,
    Text,
    ToolCall,
    ToolMessage,
    UserMessage,
)
from support.providers import model_at

MODEL = model_at("http://127.0.0.1", "anthropic")

texts = st.sampled_from(["", " \n", "words"])
opaques = st.sampled_from([None, Opaque(MODEL.origin, {"signature": "a"}), Opaque("other", {"signature": "b"})])
arguments = st.sampled_from(["", "{}", '{"a": 1}', '{"a": "cut', "[]", '{"a": NaN}', '{"a": "\udc80"}', "[" * 5000])
calls = st.builds(ToolCall, st.just("read"), arguments, vendor_id=st.sampled_from([None, "0", "1"]), opaque=opaques)
blocks = st.builds(Text, texts, opaques) | st.builds(Reasoning, texts, opaques) | calls


@st.composite
def exchanges(draw):
    """A prompt, a reply, and some of its results in any order."""
    reply = AssistantMessage(
        tuple(draw(st.lists(blocks, max_size=4))), draw(st.sampled_from([MODEL.id, "other/model"]))
    )
    results = [ToolMessage(call.id, (Text(draw(texts)),)) for call in reply.tool_calls if draw(st.booleans())]
    return [UserMessage.of(draw(texts)), reply, *draw(st.permutations(results))]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(exchanges(), max_size=4), exchanges())
def test_any_history_becomes_acceptable_and_only_grows(earlier, latest):
    before = [message for exchange in earlier for message in exchange]
    history, shorter = adapt_history(before + latest, MODEL, Quirks()), adapt_history(before, MODEL, Quirks())

    assert history[: len(shorter)] == shorter
    ids, waiting = [], []
    for message in history:
        assert message.content
        assert all(block.text.strip() for block in message.content if isinstance(block, Text))
        if isinstance(message, ToolMessage):
            assert message.call_id == waiting.pop(0)
            continue
        assert not waiting
        if isinstance(message, AssistantMessage):
            waiting = [call.id for call in message.tool_calls]
            ids += waiting
            assert not isinstance(message.content[-1], Reasoning)
            assert all(block.opaque.origin == MODEL.origin for block in message.content if block.opaque)
            assert all(isinstance(json.loads(call.arguments.encode()), dict) for call in message.tool_calls)
    assert not waiting
    assert len(set(ids)) == len(ids) == sum(len(exchange[1].tool_calls) for exchange in [*earlier, latest])


def test_results_follow_their_calls_in_order_and_strays_are_dropped():
    reply = AssistantMessage((ToolCall("read", "{}", "a"), ToolCall("read", "{}", "b")), MODEL.id)
    first, second, stray = (ToolMessage(name, (Text(name),)) for name in "abc")
    prompt = UserMessage.of("Go on")
    assert adapt_history([reply, second, prompt, stray, first], MODEL, Quirks()) == [reply, first, second, prompt]


def test_an_image_becomes_a_note_for_a_model_that_cannot_see():
    [message] = adapt_history([UserMessage((Media("image/png", "AAAA", "plot.png"),))], MODEL, Quirks())
    assert message.text == "[plot.png (image/png) is left out: it cannot be sent to this model.]"


@pytest.mark.parametrize(("finish", "marked"), [("interrupted", True), ("length", True), ("stop", False)])
def test_half_a_reply_says_that_it_was_cut_off(finish, marked):
    [reply] = adapt_history([AssistantMessage((Text("First we"),), MODEL.id, finish)], MODEL, Quirks())
    assert reply.text == "First we" + marked * "\n\n[This reply was cut off here.]"


@pytest.mark.parametrize("dialect", [anthropic_messages, openai_chat, openai_responses])
@settings(derandomize=True, deadline=None, database=None, max_examples=30)
@given(st.lists(exchanges(), max_size=4), st.lists(st.tuples(st.integers(0, 14), st.booleans()), max_size=8))
def test_a_request_is_the_same_whatever_was_sent_before_it(dialect, history, steps):
    messages = [message for exchange in history for message in exchange]
    first = ModelRequest(replace(MODEL, name="claude"), "Be brief.", [], cache_key="session")

    for length, short_ids in [*((length, False) for length in range(len(messages) + 1)), *steps]:
        request, quirks = (
            replace(first, messages=messages[:length]),
            Quirks(cache_breakpoints=True, short_ids=short_ids),
        )
        assert dialect.body(request, quirks) == dialect.body(replace(request, memo={}), quirks)
