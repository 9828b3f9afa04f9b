import pytest

from galley.providers.errors import AdaptedError
from galley.providers.http import encode
from galley.providers.http.body import Repeated, encode_body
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
from support.providers import Wire, vendor_model

MESSAGE = {"role": "user", "content": [{"text": 'é "half" \ud83d', "score": float("nan")}]}


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"messages": []},
        {"messages": [Repeated(MESSAGE)]},
        {'a "name"': 1, "messages": [MESSAGE, Repeated(MESSAGE), Repeated({}), None], "tools": [{}], "stream": True},
    ],
)
def test_a_body_has_the_same_bytes_whether_or_not_its_items_are_repeated(body):
    assert encode_body(body) == encode_body(body) == encode(body)


def one_step(model, number):
    thought = Reasoning("Hm.", Opaque(model.origin, {"field": "reasoning_content", "signature": "signed"}))
    result = ToolMessage(call_id := f"call_{number}", (Text("Here."), Media("image/png", "AAAA")))
    return [AssistantMessage((thought, ToolCall("read", "{}", call_id)), model.id), result]


@pytest.mark.parametrize(
    ("vendor", "name", "refusals"),
    [
        ("anthropic", "claude-sonnet-5", ["Invalid signature", "Unknown field cache_control", "No image input"]),
        ("openrouter", "claude-sonnet-5", ["Unknown field reasoning_content", "Unknown field cache_control"]),
        ("openai", "gpt-5", ["Invalid encrypted content", "No image input"]),
        ("gemini", "gemini-3-pro", ["Invalid signature", "No image input"]),
    ],
)
async def test_a_history_that_is_kept_between_steps_is_sent_as_a_new_one_would_be(vendor, name, refusals):
    model = vendor_model(vendor, name, api="gemini" if vendor == "gemini" else None)
    kept, fresh, memo, messages = Wire(model), Wire(model), {}, [UserMessage.of("Go.")]
    for number, refusal in enumerate([None, None, *refusals, None]):
        messages += one_step(model, number)
        for wire, fields in ((kept, {"memo": memo}), (fresh, {})):
            if refusal:
                wire.refuses(refusal)
                with pytest.raises(AdaptedError):
                    await wire.ask(messages, cache_key="session", **fields)
            await wire.ask(messages, cache_key="session", **fields)
    assert kept.bodies == fresh.bodies


@pytest.mark.parametrize("keys", [(None, "session"), ("session", None)])
async def test_a_history_is_encoded_again_when_a_cache_key_comes_or_goes(keys):
    wire, memo = Wire(vendor_model("openrouter", "claude-sonnet-5")), {}
    for key in keys:
        assert await wire.body(cache_key=key, memo=memo) == await wire.body(cache_key=key)
