import threading

from support.editor import selected
from support.mcp import small
from support.model import call, text
from support.processes import until


def steer(editor, words, **more):
    return editor.request(
        "_session/steering", sessionId=editor.session, prompt=[{"type": "text", "text": words}], **more
    )


async def test_steering_reaches_the_model_before_its_next_step(editor, model):
    async def steer_then_allow(request):
        assert await steer(editor, "Use tabs.") == {"outcome": "injected"}
        return selected("allow")

    assert (await editor.initialize())["_meta"]["steering"] == {"supported": True}
    model.replies(call("shell", command="true"), text("Done."))
    await editor.prompt("Go.", answer=steer_then_allow)
    assert [message["role"] for message in model.requests[1].history[-2:]] == ["tool", "user"]
    assert (await editor.load(editor.session)).user_text == "Go.Use tabs."


async def test_steering_during_the_last_reply_gets_another_step(editor, model):
    steered = threading.Event()
    model.replies(lambda request: steered.wait(20) and text("Done."), text("Also done."))
    await editor.new_session()
    running = editor.begin()
    await until(lambda: model.requests)
    await steer(editor, "One more thing.")
    steered.set()
    assert (await running).text == "Done.Also done."


async def test_steering_an_idle_session_starts_a_turn_unless_told_not_to(editor, model):
    model.replies(text("Started."))
    await editor.new_session()
    declined = await steer(editor, "No.", _meta={"steering": {"idleBehavior": "promptRequired"}})
    assert declined["outcome"] == "promptRequired"
    assert await steer(editor, "Yes.") == {"outcome": "startedNewTurn"}
    await until(lambda: editor.seen().text == "Started.")
    assert model.requests[0].user_texts == ["Yes."]


async def test_a_model_that_repeats_itself_is_told_then_stopped_and_can_go_on(editor, model):
    model.replies(*[call("glob", pattern="*")] * 5, text("Back."))
    assert (await editor.prompt()).stop_reason == "max_turn_requests"
    assert ["repeated" in request.user_texts[-1] for request in model.requests] == [False] * 3 + [True] * 2
    assert (await editor.prompt()).text == "Back."


async def test_a_circle_of_two_calls_counts_too(editor, model):
    model.replies(*[call("glob", pattern="a"), call("glob", pattern="b")] * 20)
    assert (await editor.prompt()).stop_reason == "max_turn_requests"


async def test_the_same_call_is_fine_while_something_changes(editor, model):
    tries = [[call("write", path="a", content=f"{number}"), call("shell", command="false")] for number in range(6)]
    model.replies(
        *(step for pair in tries for step in pair), *[call("shell", command="echo >> b; wc -l b")] * 6, text("Done.")
    )
    assert (await editor.prompt()).stop_reason == "end_turn"
    assert len(model.requests[-1].user_texts) == 1


async def test_a_waiting_prompt_can_name_a_command_that_came_while_it_waited(editor, model):
    added = threading.Event()
    model.replies(lambda request: added.wait(20) and text("Done."))
    await editor.new_session()
    first, waiting = editor.begin(), editor.begin("/small:nope")
    config = {"command": small()["command"], "args": small()["args"]}
    await editor.request("_galley/session/extensions/add", sessionId=editor.session, name="small", config=config)
    added.set()
    await first
    assert "There is no prompt `small:nope`" in (await waiting).text
    assert len(model.requests) == 1
