import threading

import pytest

from support.chat import ENTER, ESCAPE, TAB, UP, Chat, ctrl, pasted
from support.files import put
from support.model import call, text
from support.replies import hold

WRITE = call("write", path="a.txt", content="apple\n")


@pytest.fixture
def made(project):
    return project / "a.txt"


@pytest.fixture
def ask(chat, model):
    """Begins a turn whose question comes once the returned function is called."""
    released = threading.Event()
    model.replies(text("Looking.\n", "Wait") + WRITE + hold(Wait=released), text("End."))
    chat.send("Go.", until="Looking.")

    def release(meanwhile=""):
        released.set()
        chat.wait(lambda: chat.type(meanwhile) or "Allow: Write a.txt" in chat.text)

    return release


def test_a_question_shows_a_diff_that_is_taller_than_the_screen_whole_and_y_allows_it(chat, model, made):
    model.replies(call("write", path="a.txt", content="".join(f"row {n}.\n" for n in range(200))), text("End."))
    chat.send("Go.", until="Allow: Write a.txt")
    assert all(chat.text.count(f"+row {n}.") == 1 for n in range(200))
    assert not made.exists()
    chat.press("y")
    chat.see("End.")
    assert made.exists()


def test_a_question_shows_a_long_command_whole(chat, model):
    lines = [f"echo  step{n} {'x' * 150}end{n}" for n in range(12)]
    model.replies(call("shell", command="\n".join(lines)))
    chat.send("Go.", until="Reject")
    assert all(line in chat.text.replace("\n", "") for line in [*lines, "and 11 lines more"])


@pytest.mark.parametrize(
    ("keys", "words"),
    [(["n", ENTER], None), (["n", "Use pears." + ENTER], "Use pears."), (["yes but no" + ENTER], "yes but no")],
)
def test_a_rejection_can_carry_a_word_to_the_model(chat, model, ask, made, keys, words):
    ask()
    chat.press(keys[0])
    if keys[1:]:
        chat.see("What should the model do instead?")
        chat.press(keys[1])
    chat.see("End.")
    assert not made.exists()
    assert words in model.requests[1].user_texts[-1] if words else len(model.requests[1].user_texts) == 1


def test_a_wider_answer_is_one_key_away(chat, model, project):
    model.replies(WRITE, call("write", path="b.txt", content="b"), text("End."))
    chat.send("Go.", until="2  Always allow edits in this project")
    chat.press("2")
    chat.see("› 2")
    chat.linger(0.6)
    assert not (project / "a.txt").exists()
    chat.send("", until="End.")
    assert (project / "b.txt").exists()
    assert "Always allow edits in this project. /permissions" in chat.text


def test_words_that_were_being_typed_are_kept_and_never_answer(chat, ask, made):
    chat.type("Also tid")
    chat.see("❯ Also tid")
    ask()
    chat.linger(0.8)
    chat.type("y")
    chat.linger(0.8)
    assert "❯ Also tidy" in chat.lines
    assert not made.exists()
    chat.type(TAB)
    chat.press("y")
    chat.see("End.")
    assert made.exists()
    assert "❯ Also tidy" in chat.lines


def test_a_letter_that_follows_other_keys_goes_to_the_prompt_even_if_that_is_empty(chat, ask, made):
    ask(meanwhile=ctrl("a"))
    for key in ctrl("a") * 10 + "y":
        chat.type(key)
        chat.linger(0.05)
    chat.linger(1.2)
    assert "❯ y" in chat.lines
    assert not made.exists()


@pytest.mark.parametrize("keys", [ENTER, UP + ENTER, "you", "you" + ctrl("h") * 2, pasted("y")])
def test_enter_a_word_that_begins_with_y_its_deletion_and_a_paste_do_not_answer(chat, ask, made, keys):
    ask()
    chat.press(keys)
    chat.linger(0.8)
    assert "Allow: Write a.txt" in chat.text
    assert not made.exists()


@pytest.mark.parametrize("key", [ESCAPE, ctrl("c")])
def test_escape_at_a_question_ends_the_turn(chat, ask, made, model, key):
    ask()
    chat.press(key)
    chat.see("Interrupted.")
    assert not made.exists()
    assert len(model.requests) == 1


def test_leaving_at_a_question_allows_nothing(chat, ask, made):
    ask()
    chat.press(ctrl("d"))
    assert chat.exit_code() == 0
    assert "bug" not in chat.text
    assert not made.exists()


@pytest.mark.parametrize(("keys", "answer"), [("2" + ENTER, "green"), ("mauve" + ENTER, "mauve"), ("3" + ENTER, "3")])
def test_the_models_question_takes_a_choice_or_words(chat, model, keys, answer):
    options = ["3", "5", "1"] if answer == "3" else ["red", "green"]
    model.replies(call("ask_user", question="Which colour?", options=options), text("End."))
    chat.send("Go.", until="Which colour?")
    chat.press(keys)
    chat.see("End.")
    assert answer in model.requests[1].tool_results[0]


def test_a_recipes_parameters_are_asked_for_in_a_form(home, project, model):
    parameters = "[{key: count, input_type: number, requirement: required, description: How many}]"
    put(
        home.path / "recipes/count.yaml",
        f"title: Count\ndescription: Counts\nprompt: 'To {{{{ count }}}}.'\nparameters: {parameters}\n",
    )
    model.replies(text("End."))
    with Chat(project) as chat:
        chat.ready().send("/count", until="How many")
        chat.press("many" + ENTER)
        chat.see("That does not fit the field")
        chat.press("12" + ENTER)
        chat.see("End.")
    assert "To 12." in "".join(model.requests[0].user_texts)


def test_a_command_that_is_typed_at_a_question_runs_and_the_question_stays(chat, ask, made, model):
    ask()
    chat.press("/help" + ENTER)
    chat.see("Change the mode")
    chat.press("y")
    chat.see("End.")
    assert made.exists()
    assert model.requests[1].user_texts == ["Go."]


def test_words_at_a_question_are_printed_if_galley_is_stopped(chat, ask):
    ask()
    chat.press("use pears")
    chat.see("? use pears")
    chat.process.terminate()
    chat.exit_code()
    assert "Not sent: use pears" in chat.lines


def test_a_prompt_that_is_deleted_and_typed_anew_still_steers_and_then_the_question_goes_on(chat, ask, made):
    chat.type("oops")
    chat.see("❯ oops")
    ask()
    chat.type(ctrl("h") * 4)
    chat.linger(0.8)
    chat.send("Add a test.", until="↳ Add a test.")
    chat.press("y")
    chat.see("End.")
    assert made.exists()


def test_words_that_are_cleared_at_a_question_come_back_with_up(chat, ask):
    ask()
    chat.press("a long answer" + ctrl("c") + ctrl("c"))
    chat.see("Interrupted.")
    chat.type(UP)
    chat.see("❯ a long answer")
