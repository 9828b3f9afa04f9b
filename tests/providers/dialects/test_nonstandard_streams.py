"""The ways in which compatible servers depart from their dialect."""

import pytest

from galley.providers.errors import PassingError
from galley.providers.messages import Usage
from support.providers import Wire, ask_canned, vendor_model
from support.replies import call, responses, sse, text, thought

A, B = '{"path": "a"}', '{"path": "b"}'
COUNTS = {"prompt_tokens": 10, "completion_tokens": 2}


def piece(arguments, name=None, **fields):
    return {"function": {"name": name, "arguments": arguments}, **fields}


def chunk(reason=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": reason}]}


async def read(*events, vendor="work"):
    wire = Wire(vendor_model(vendor))
    wire.streams(*events, "[DONE]")
    return await wire.ask()


@pytest.mark.parametrize(
    "pieces",
    [
        pytest.param([piece(A, "read"), piece(B, "read")], id="no ids or indexes"),
        pytest.param([piece(A, "read", id="x", index=0), piece(B, "read", id="x", index=0)], id="one id twice"),
        pytest.param(
            [piece("", "read", id="x"), piece(A[:4], id="y"), piece(A[4:], id="z"), piece(B, "read")],
            id="an id a piece",
        ),
        pytest.param([piece(A[:4], "read", id="x"), piece(B, "read", id="y"), piece(A[4:], id="x")], id="interleaved"),
        pytest.param([piece("{}", "read", index=0), piece(A, index=0), piece(B, "read", index=1)], id="a placeholder"),
        pytest.param([piece(A, "read", id="x"), piece(A, "read", id="x"), piece(B, "read", id="y")], id="a repeat"),
        pytest.param(
            [piece("", "re", index=0), piece(A, "ad", index=0), piece(B, "read", index=1)], id="a name in pieces"
        ),
    ],
)
async def test_two_calls_stay_two(pieces):
    answer = await read(*(chunk(tool_calls=[one]) for one in pieces))
    assert [(call.name, call.arguments) for call in answer.message.tool_calls] == [("read", A), ("read", B)]


@pytest.mark.parametrize(
    "event",
    [
        {"x_groq": {"usage": COUNTS | {"prompt_tokens_details": {"cached_tokens": 4}}}},
        {"choices": [{"delta": {}, "usage": COUNTS | {"cached_tokens": 4}}]},
        {"choices": None, "usage": COUNTS | {"prompt_cache_hit_tokens": 4}},
    ],
)
async def test_usage_is_found_wherever_it_is_put(event):
    assert (await read(event)).message.usage == Usage(6, 2, 4)


@pytest.mark.parametrize(
    ("fields", "dollars"),
    [
        ({"cost_in_usd_ticks": 5_000_000_000}, 0.5),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.5}}, 0.75),
    ],
)
async def test_a_vendors_own_cost_is_read_in_dollars(fields, dollars):
    assert (await read({"usage": COUNTS | fields})).message.usage.cost == dollars


@pytest.mark.parametrize("figure", [float("nan"), float("inf"), 10**300, -(10**300)], ids="{:.0e}".format)
async def test_an_absurd_figure_counts_as_unknown_and_the_reply_is_kept(figure):
    answer = await read(chunk(content="Hi"), {"usage": COUNTS | {"cached_tokens": figure, "cost": figure}})
    assert (answer.text, answer.message.usage) == ("Hi", Usage(10, 2))


@pytest.mark.parametrize(
    "events",
    [
        [chunk(content="<thought>Hm.", extra_content={"google": {"thought": True}}), chunk(content="</thought>Hi")],
        [chunk(reasoning_details=[{"type": "reasoning.text", "text": "Hm."}]), chunk("", content="Hi")],
        [chunk(reasoning_text="Hm."), chunk(content="Hi"), {"choices": [{"message": {"content": "Hi"}}]}],
        [{"choices": [{"message": {"reasoning": "Hm.", "content": "Hi"}}]}],
    ],
)
async def test_thoughts_are_told_from_the_answer(events):
    answer = await read(*events)
    assert (answer.reasoning, answer.message.text) == ("Hm.", "Hi")


@pytest.mark.parametrize("reason", ["insufficient_system_resource", "function_call_filter: MALFORMED_FUNCTION_CALL"])
async def test_a_breakdown_given_as_a_finish_reason_is_tried_again(reason):
    with pytest.raises(PassingError, match=reason):
        await read(chunk(content="Hi"), chunk(reason))


async def test_the_last_event_needs_no_blank_line():
    assert (await ask_canned("openai-chat", sse(chunk(content="Hi")), b"data: [DONE]")).text == "Hi"


@pytest.mark.parametrize("bend", [lambda events: [], lambda events: [event | {"output_index": 0} for event in events]])
async def test_items_that_come_only_at_the_end_or_share_a_place_are_all_read(bend):
    events, ending = responses(thought("Hm.") + text("Hi") + call("read", path="a") + call("read", path="b"), 1)
    answer = await read(*bend(events), *ending, vendor="openai")
    assert (answer.reasoning, answer.text) == ("Hm.", "Hi")
    assert [call.arguments for call in answer.message.tool_calls] == [A, B]
