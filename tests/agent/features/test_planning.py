import json

import pytest

from support.editor import Refused, selected
from support.galley import in_process, run
from support.model import call, text
from support.processes import until

PLAN = call("plan", steps=[{"text": "Look", "status": "completed"}, {"text": "Write a.txt"}])
WRITE = call("write", path="a.txt", content="hi")
ASK = call("ask_user", question="Which colour?", choices=["red", "blue"])


def modes(turn):
    return [update["currentModeId"] for update in turn.updates("current_mode_update")]


async def test_a_plan_shows_live_and_on_a_replay(editor, model):
    model.replies(PLAN, text("Done."))
    turn = await editor.prompt()
    [plan] = turn.updates("plan")
    assert [(it["content"], it["status"]) for it in plan["entries"]] == [
        ("Look", "completed"),
        ("Write a.txt", "pending"),
    ]
    assert not turn.questions
    assert (await editor.load(editor.session)).updates("plan") == [plan]


async def test_the_plan_on_screen_follows_undo_and_redo(editor, model):
    model.replies(PLAN, text("Done."), call("plan", steps=[{"text": "Rest"}]), text("Done."))
    first = (await editor.prompt()).updates("plan")
    await editor.prompt()
    assert (await editor.prompt("/undo")).updates("plan") == first
    assert [plan["entries"] for plan in (await editor.prompt("/undo")).updates("plan")] == [[]]
    assert (await editor.prompt("/redo")).updates("plan") == first


async def test_an_approved_plan_is_carried_out_in_edit_mode_with_the_same_tools(editor, model, project):
    await editor.set_mode("plan")
    model.replies(PLAN, text("My plan."), WRITE, text("Done."))
    turn = await editor.prompt()
    [offer] = [question["toolCall"] for question in turn.questions]
    assert offer["kind"] == "switch_mode"
    assert "Write a.txt" in offer["content"][0]["content"]["text"]
    assert (modes(turn), (project / "a.txt").read_text()) == (["edit"], "hi")
    assert {card.status for card in turn.cards} == {"completed"}
    assert model.requests[0].body["tools"] == model.requests[-1].body["tools"]


@pytest.mark.parametrize(
    ("answer", "stop"), [("reject", "end_turn"), ("allow_always", "end_turn"), ("cancelled", "cancelled")]
)
async def test_anything_but_an_allow_stays_in_plan_mode(editor, model, answer, stop):
    await editor.set_mode("plan")
    model.replies(PLAN, text("My plan."))
    turn = await editor.prompt(answer=answer)
    assert (modes(turn), turn.stop_reason, turn.cards[-1].status) == ([], stop, "failed")


async def test_a_mode_picked_during_the_offer_stands(editor, model):
    async def pick_ask(request):
        await editor.set_mode("ask")
        return selected("allow")

    await editor.set_mode("plan")
    model.replies(PLAN, text("My plan."), text("Done."))
    assert modes(await editor.prompt(answer=pick_ask)) == ["ask"]


async def test_an_answer_with_no_plan_brings_no_offer(editor, model):
    await editor.set_mode("plan")
    model.replies(text("It is a parser."))
    assert not (await editor.prompt()).questions


@pytest.mark.slow
def test_with_nobody_to_ask_the_plan_is_the_answer(home, model, project):
    model.replies(PLAN, text("My plan."))
    done = run("run", "Plan it", "--mode", "plan", "--fail-on-denied", cwd=project)
    assert (done.returncode, done.stdout) == (0, "My plan.\n\n- [x] Look\n- [ ] Write a.txt\n")


async def test_the_three_tools_take_little_room(editor, model):
    model.replies(text("Hi."))
    await editor.prompt()
    ours = [it for it in model.requests[0].body["tools"] if it["function"]["name"] in ("plan", "ask_user", "task")]
    assert len(ours) == 3
    assert len(json.dumps(ours, separators=(",", ":"))) < 1400


@pytest.fixture
async def with_forms(home, project):
    async with in_process(project) as editor:
        await editor.initialize(elicitation={"form": {}})
        await editor.new_session()
        yield editor


@pytest.mark.parametrize(
    ("reply", "result"),
    [({"action": "accept", "content": {"answer": "blue"}}, "answered: blue"), ({"action": "decline"}, "not to answer")],
)
async def test_a_question_is_put_in_a_form(with_forms, model, reply, result):
    with_forms.handlers["elicitation/create"] = lambda request: reply
    model.replies(ASK, text("Done."))
    [form] = (await with_forms.prompt()).params("elicitation/create")
    assert form["requestedSchema"]["properties"]["answer"]["enum"] == ["red", "blue"]
    assert result in model.requests[1].tool_results[0]


def crash(request):
    raise Refused(-32603, "The form crashed.")


@pytest.mark.parametrize("form", [crash, lambda request: {"action": "accept", "content": {"answer": " "}}])
async def test_a_form_that_gives_no_valid_answer_is_followed_by_text(with_forms, model, form):
    with_forms.handlers["elicitation/create"] = form
    model.replies(ASK)
    turn = await with_forms.prompt()
    assert (turn.text, turn.stop_reason) == ("Which colour?\n\n1. red\n2. blue", "end_turn")


async def test_a_cancel_ends_a_form_that_is_never_answered(with_forms, model):
    with_forms.handlers["elicitation/create"] = lambda request: until(lambda: False)
    model.replies(ASK)
    turn = with_forms.begin()
    await until(lambda: with_forms.seen().params("elicitation/create"))
    with_forms.cancel()
    assert (await turn).stop_reason == "cancelled"


async def test_without_forms_the_question_ends_the_turn_and_nothing_goes_ahead(editor, model, project):
    await editor.set_mode("edit")
    model.replies(ASK + WRITE, text("Blue it is."))
    turn = await editor.prompt()
    assert (turn.text, turn.stop_reason) == ("Which colour?\n\n1. red\n2. blue", "end_turn")
    assert not (project / "a.txt").exists()
    assert (await editor.prompt("blue")).text == "Blue it is."
