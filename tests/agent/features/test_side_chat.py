"""A client's side chat remembers its questions until it is disposed of."""

import pytest

from support.model import stall, text
from support.processes import until


@pytest.fixture
async def chat(editor):
    await editor.new_session()
    defaults = {"sessionId": editor.session, "remember": True}
    return lambda method, **params: editor.request(f"_galley/side-chat/{method}", **defaults | params)


def last_sent(model):
    return "".join(model.requests[-1].user_texts)


async def test_earlier_questions_are_remembered_until_dispose_and_never_stored(chat, editor, model, home):
    model.replies(*(text(f"Answer {number}") for number in range(5)))
    await chat("start", text="Question 0")
    await chat("cancel")
    await chat("start", text="Question 1")
    assert all(words in last_sent(model) for words in ("Question 0", "Answer 0", "Question 1"))
    await editor.prompt()
    assert "Question" not in last_sent(model) + home.logs[0].read_text()
    assert await chat("dispose") == await chat("dispose") == {}
    await chat("start", text="Question 3")
    assert "Question 1" not in last_sent(model)


async def test_dispose_cancels_a_question_and_the_next_can_follow_at_once(chat, model):
    model.replies(stall(), text("Here."))
    slow = chat("start", text="Slow?")
    await until(lambda: model.requests)
    disposed, following = chat("dispose"), chat("start", text="Next?")
    assert (await slow, await disposed) == ({"stopReason": "cancelled", "text": ""}, {})
    assert (await following)["text"] == "Here."
    assert "Slow?" not in last_sent(model)


async def test_by_default_a_question_stands_alone(editor, chat, model):
    model.replies(*[text("Yes.")] * 3)
    await chat("start", text="First?")
    await editor.request("_galley/side-chat/start", sessionId=editor.session, text="Second?")
    assert "First?" not in last_sent(model)
    await chat("start", text="Third?")
    assert ("First?" in last_sent(model), "Second?" in last_sent(model)) == (True, False)


async def test_only_the_last_twenty_are_remembered(chat, model):
    model.replies(*[text("Yes.")] * 22)
    for number in range(22):
        await chat("start", text=f"Question {number}?")
    assert ("Question 0?" in last_sent(model), "Question 1?" in last_sent(model)) == (False, True)


async def test_earlier_answers_take_a_small_part_of_the_window(editor, home, model):
    home.configure(facts="context_window = 8000")
    await editor.new_session()
    model.replies(text("word " * 6000), text("Yes."))
    for question in ("First?", "Second?"):
        await editor.request("_galley/side-chat/start", sessionId=editor.session, text=question, remember=True)
    assert "First?" in last_sent(model)
    assert last_sent(model).count("word") < 1000
