import asyncio
import gc
import re
import socket
from functools import partial
from itertools import groupby
from threading import Event

import pytest
from tenacity import AsyncRetrying

from galley.providers.base import ModelRequest
from support.editor import Refused
from support.model import error, raw_call, stall, text
from support.processes import until
from support.replies import hold


def announced_pauses(seen):
    """In seconds, each rounded down to a half, which takes away the jitter of up to a quarter."""
    return [float(seconds) // 0.5 * 0.5 for seconds in re.findall(r"Trying again in ([\d.]+) s", seen.text)]


async def test_the_pause_doubles_with_each_fault(editor, model):
    model.replies(*[error(500)] * 3, text("Back."))
    turn = await editor.prompt()
    assert announced_pauses(turn) == [0.5, 1, 2]
    assert turn.text.endswith("Back.")


async def test_a_request_that_had_to_be_adapted_does_not_lengthen_the_pause(editor, model):
    model.replies(error(400, "Unsupported parameter: stream_options"), error(500), text("Back."))
    turn = await editor.prompt()
    assert (announced_pauses(turn), len(model.requests)) == ([0.5], 3)


async def test_a_server_that_cannot_be_reached_is_tried_three_times(editor, home):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        home.url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        home.configure()
        with pytest.raises(Refused, match="Cannot reach mock"):
            await editor.prompt()
    assert editor.seen().text.count("Trying again") == 2


async def test_a_provider_that_is_disabled_during_a_pause_is_not_asked_again(editor, model):
    model.replies(error(429, headers={"retry-after": 2}), text("Back."))
    await editor.new_session()
    running = editor.begin()
    await until(lambda: "Trying again" in editor.seen().text)
    await editor.request("providers/disable", providerId="mock")
    with pytest.raises(Refused, match="disabled mock"):
        await running
    assert len(model.requests) == 1


async def test_a_long_silence_is_shown_ever_more_rarely_and_can_be_cancelled(editor, model, monkeypatch):
    monkeypatch.setattr("galley.agent.core.silence.CHECK_INTERVAL", 0.005)
    model.replies(text("I will write it.") + stall())
    await editor.new_session()
    running = editor.begin()
    await until(lambda: "for 0.6 s" in editor.seen().text)
    editor.cancel()
    turn = await running
    waits = re.findall(r"mock/m, which has written nothing for ([\d.]+) s", turn.text.partition("write it.")[2])
    assert (waits[:3], turn.stop_reason) == (["0.15", "0.3", "0.6"], "cancelled")


async def test_a_silence_ends_when_a_call_grows_and_is_not_reported_after_the_reply(editor, model, monkeypatch):
    monkeypatch.setattr("galley.agent.core.silence.CHECK_INTERVAL", 0.002)
    more, rest = Event(), Event()
    model.replies(raw_call("glob", '{"pattern": "', "MORE", 'REST"}') + hold(MORE=more, REST=rest), text("Done."))
    await editor.new_session()
    running = editor.begin()
    await until(lambda: model.requests)
    await asyncio.sleep(0.1)  # The call has begun, and its first silence has been reported.
    start = len(editor.messages)
    more.set()
    await until(lambda: "for 0.06 s" in editor.seen(start=start).text)
    rest.set()
    await running
    start = len(editor.messages)
    await asyncio.sleep(0.2)
    assert editor.seen(start=start).text == ""


@pytest.fixture
def pauses(monkeypatch):
    """The pauses between tries, which pass at once."""
    asked = []

    async def note(seconds):
        asked.append(seconds)

    monkeypatch.setattr("galley.agent.core.retry.AsyncRetrying", partial(AsyncRetrying, sleep=note))
    return asked


BUSY = [error(529, "Overloaded"), error(429, "Too many requests"), error(503), error(500, "The model is overloaded")]


@pytest.mark.parametrize("refusal", BUSY)
async def test_a_busy_minute_does_not_end_the_turn(editor, model, pauses, refusal):
    model.replies(*[refusal] * 9, text("Back."))
    turn = await editor.prompt()
    assert announced_pauses(turn) == [0.5, 1, 2, 4, 8, 15, 15, 15, 15]
    assert (sum(pauses) > 60, turn.stop_reason) == (True, "end_turn")


@pytest.mark.parametrize("headers", [{}, {"retry-after": 0}])
async def test_a_server_that_stays_busy_is_given_up_after_two_minutes(editor, model, pauses, headers):
    model.replies(*[error(429, headers=headers)] * 20)
    with pytest.raises(Refused, match="Try again later"):
        await editor.prompt()
    assert 120 <= sum(pauses) < 136
    assert len(model.requests) < 15


async def test_a_server_that_asks_for_long_pauses_still_gets_five_tries(editor, model, pauses):
    model.replies(*[error(429, headers={"retry-after": 70})] * 4, text("Back."))
    assert (await editor.prompt()).text.endswith("Back.")


async def test_a_busy_time_uses_up_no_try_of_other_faults(editor, model, pauses):
    model.replies(*[error(529)] * 6, *[error(500)] * 4, text("Back."))
    assert (await editor.prompt()).text.endswith("Back.")


async def test_a_busy_model_gives_way_to_a_fallback_and_the_last_one_is_waited_for(editor, home, model, pauses):
    home.configure('fallback = ["mock/other"]')
    model.replies(*[error(529)] * 12, text("Back."))
    assert "Back." in (await editor.prompt()).text
    assert [request.body["model"] for request in model.requests] == ["m"] * 5 + ["other"] * 8


@pytest.mark.parametrize("fallback", ["anthropic/no-key", "openai/disabled", "mock/spent"])
async def test_a_busy_model_is_waited_for_after_all_if_its_fallback_fails(editor, home, model, pauses, fallback):
    home.configure(f'fallback = ["{fallback}"]')
    await editor.request("providers/disable", providerId="openai")
    spent = [error(402)] if fallback == "mock/spent" else []
    model.replies(*[error(529)] * 5, *spent, *[error(529)] * 7, text("Back."))
    assert "Back." in (await editor.prompt()).text
    assert model.requests[-1].body["model"] == "m"


@pytest.mark.parametrize(("last", "asked"), [(529, ["m", "other"]), (402, ["m", "other", "m"])])
async def test_a_turn_waits_for_only_one_model_that_stays_busy(editor, home, model, pauses, last, asked):
    home.configure('fallback = ["mock/other"]')
    model.replies(*[lambda request: error(529 if request.body["model"] == "m" else last)] * 40)
    with pytest.raises(Refused, match="Try again later"):
        await editor.prompt()
    assert [name for name, _ in groupby(request.body["model"] for request in model.requests)] == asked
    assert 120 < sum(pauses) < 150


async def test_the_wait_for_a_busy_server_can_be_cancelled(editor, model):
    model.replies(error(529, headers={"retry-after": 100}))
    await editor.new_session()
    running = editor.begin()
    await until(lambda: "Trying again in 100.0 s" in editor.seen().text)
    editor.cancel()
    assert (await running).stop_reason == "cancelled"


async def test_a_step_leaves_no_request_for_the_garbage_collector(editor, model):
    """A busy server seldom runs a full collection, and so would keep the request of each step."""

    def count():
        return sum(type(it) in (ModelRequest, AsyncRetrying) for it in gc.get_objects())

    gc.collect()
    before = count()
    gc.disable()
    try:
        model.replies(text("Done."))
        await editor.prompt()
        assert count() <= before
    finally:
        gc.enable()
