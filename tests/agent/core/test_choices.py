"""Changing the model, by choice or by fallback, and the other pickers."""

import itertools
import json

import pytest

from support.editor import Refused
from support.galley import DIALECTS
from support.model import call, error, text, thought

IMAGE = {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgoAAAAN"}


def other_provider(model, api="openai-chat", name="other"):
    url = model.url if api == "anthropic" else f"{model.url}/v1"
    return f'[providers.{name}]\napi = "{api}"\nbase_url = "{url}"\nmodels.n = {{ context_window = 90000 }}\n'


def current(options):
    return {option["id"]: option["currentValue"] for option in options}


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations(DIALECTS, 2)))
async def test_the_history_follows_a_switch_to_another_dialect(editor, home, model, project, first, second):
    home.configure(other_provider(model, second), api=first, facts="context_window = 90000\nimages = true")
    (project / "a.txt").write_text("apple")
    model.replies(thought("Private.") + call("read", path="a.txt"), text("One."), text("Two."))
    await editor.prompt([IMAGE, {"type": "text", "text": "Look."}])
    await editor.request("session/set_model", sessionId=editor.session, modelId="other/n")
    turn = await editor.prompt("Again.")
    before, after = model.requests[1:]
    assert (after.path != before.path, after.tool_results) == (True, ["1\tapple"])
    assert IMAGE["data"].encode() in before.raw
    assert not any(left_out in after.raw for left_out in (IMAGE["data"].encode(), b"Private."))
    assert turn.reply["_meta"]["galley"]["model"] == "other/n"


async def test_every_way_of_choosing_keeps_the_others_in_step(editor, home, model):
    home.configure(other_provider(model))
    opened = await editor.new_session()
    assert current(opened["configOptions"]) == {"mode": "ask", "model": "mock/m", "thought_level": "default"}
    assert {"mock", "other"} <= {group["group"] for group in opened["configOptions"][1]["options"]}
    assert (opened["modes"]["currentModeId"], opened["models"]["currentModelId"]) == ("ask", "mock/m")

    choose = {"sessionId": editor.session, "configId": "mode", "value": "edit"}
    assert current((await editor.request("session/set_config_option", **choose))["configOptions"])["mode"] == "edit"
    await editor.set_mode("plan")
    await editor.request("session/set_model", sessionId=editor.session, modelId="other/n")
    assert [update["currentModeId"] for update in editor.seen().updates("current_mode_update")] == ["edit", "plan"]
    last = editor.seen().updates("config_option_update")[-1]["configOptions"]
    assert current(last) == {"mode": "plan", "model": "other/n", "thought_level": "default"}


@pytest.mark.parametrize(("option", "value"), [("mode", "yolo"), ("model", "m"), ("model", "no/m"), ("colour", "red")])
async def test_a_wrong_choice_is_refused(editor, option, value):
    await editor.new_session()
    with pytest.raises(Refused) as failure:
        await editor.request("session/set_config_option", sessionId=editor.session, configId=option, value=value)
    assert failure.value.code == -32602


async def test_a_change_during_a_turn_takes_effect_at_the_next_step(editor, home, model):
    async def think_harder(request):
        await editor.request(
            "session/set_config_option", sessionId=editor.session, configId="thought_level", value="high"
        )
        return {"outcome": {"outcome": "selected", "optionId": "allow"}}

    home.configure(api="openai-responses")
    model.replies(call("shell", command="true"), text("Done."))
    await editor.prompt(answer=think_harder)
    assert [request.body.get("reasoning", {}).get("effort") for request in model.requests] == [None, "high"]


async def test_a_lasting_failure_moves_down_the_fallback_list_and_says_so(editor, home, model):
    home.configure('fallback = ["anthropic/no-key", "other/n"]\n' + other_provider(model, "anthropic"))
    model.replies(call("glob", pattern="*"), error(429, "You exceeded your current quota"), text("Done."))
    turn = await editor.prompt()
    assert [request.path for request in model.requests] == ["/v1/chat/completions"] * 2 + ["/v1/messages"]
    assert all(words in turn.text for words in ("quota", "ANTHROPIC_API_KEY", "Falling back to other/n."))
    assert current(turn.updates("config_option_update")[-1]["configOptions"])["model"] == "other/n"


async def test_when_every_model_fails_so_does_the_turn(editor, home, model):
    home.configure('fallback = ["other/n", "mock/m"]\n' + other_provider(model))
    model.replies(error(403, "not for you"), error(403, "nor this one"))
    with pytest.raises(Refused, match="nor this one"):
        await editor.prompt()


async def test_the_user_is_told_of_an_attachment_that_the_model_cannot_take(editor, model):
    model.replies(text("Hm."))
    turn = await editor.prompt([IMAGE, {"type": "audio", "mimeType": "audio/wav", "data": "UklGRg=="}])
    assert "audio/wav, image/png" in turn.text
    assert "left out" in model.requests[0].user_texts[0]


async def test_an_empty_reply_is_mentioned_in_a_notice_where_the_client_has_them(editor, model):
    await editor.initialize(session={"notices": {}})
    model.replies(text(""))
    turn = await editor.prompt()
    assert ("without an answer" in turn.updates("notice")[0]["title"], turn.text) == (True, "")


@pytest.mark.parametrize("api", DIALECTS)
async def test_each_request_extends_the_last_through_modes_and_turns(editor, home, model, api):
    def without_markers(value):
        return json.loads(json.dumps(value), object_hook=lambda it: {k: it[k] for k in it if k != "cache_control"})

    home.configure(api=api)
    for mode in ("plan", "edit", "ask"):
        await editor.set_mode(mode)
        model.replies(thought("Hm.") + call("write", path="a.txt", content=mode), text("Done."))
        await editor.prompt()
    for before, after in itertools.pairwise(model.requests):
        assert (before.system, before.body["tools"]) == (after.system, after.body["tools"])
        assert without_markers(after.history[: len(before.history)]) == without_markers(before.history)
