"""What a user sees and types while `galley run` or `galley demo` works."""

import json
import re
import signal
import subprocess

import pyte
import pytest

from support.galley import run
from support.model import call, stall, text, thought, usage
from support.terminal import Terminal

ASKED, TYPING = "[y/N] ", "Press Enter first."
WRITE = call("write", path="a.txt", content="apple\n")
NARROW = (200, 40)
either_drawing = pytest.mark.parametrize("no_color", ["", "1"], ids=["colour", "plain"], indirect=True)


@pytest.fixture(autouse=True)
def no_color(request, home, project, monkeypatch):
    monkeypatch.chdir(project)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", value := getattr(request, "param", "1"))
    for name in ("COLUMNS", "LINES"):
        monkeypatch.setenv(name, "")  # pytest's readline may have set them where `os.environ` does not see it.
        monkeypatch.delenv(name)
    return value


def screen_of(output):
    screen = pyte.Screen(*reversed(NARROW))
    pyte.Stream(screen).feed(output)
    return screen


def lines_of(output):
    return [line.rstrip() for line in screen_of(output).display]


@either_drawing
def test_words_that_were_being_typed_are_kept_and_answer_nothing(model, project):
    model.replies(WRITE, text("Done."))
    with Terminal("run", "Go.") as terminal:
        terminal.type("y\nI fly awa")
        terminal.read_until(TYPING)
        terminal.type("y\n")
        terminal.read_until(ASKED)
        terminal.type("n\n")
        terminal.read_until("not sent:\r\n  y\r\n  I fly away\r\n")
    assert not (project / "a.txt").exists()
    assert model.requests[-1].user_texts == ["Go."]


def test_a_line_that_follows_at_once_answers_nothing_either(model, project):
    model.replies(WRITE, text("Done."))
    with Terminal("run", "Go.") as terminal:
        terminal.type("Is it so")
        terminal.read_until(TYPING)
        terminal.type("?\nyes\n")
        terminal.read_until(ASKED)
        terminal.type("n\n")
        terminal.read_until("not sent:\r\n  Is it so?\r\n  yes\r\n")
    assert not (project / "a.txt").exists()


def test_the_models_question_is_not_answered_by_earlier_typing(model):
    model.replies(call("ask_user", question="Colour?", choices=["red", "blue"]), text("Done."))
    with Terminal("run", "Go.") as terminal:
        terminal.type("1\n")
        terminal.read_until("Answer: ")
        terminal.type("2\n")
        terminal.read_until("Done.")
    assert model.requests[-1].tool_results == ["The user answered: blue"]


def test_words_after_a_no_go_to_the_model_and_other_words_refuse_and_are_kept(model, project):
    model.replies(WRITE, WRITE, WRITE, text("Done."))
    with Terminal("run", "Go.") as terminal:
        for typed in ("yes but later\n", "\x04", "No, use pears\n"):
            terminal.read_until(ASKED)
            terminal.type(typed)
        terminal.read_until("not sent:\r\n  yes but later\r\n")
    assert not (project / "a.txt").exists()
    assert "use pears" in model.requests[-1].user_texts[-1]


@either_drawing
def test_ctrl_c_at_a_question_leaves_the_terminal_as_it_was(model, project):
    model.replies(WRITE)
    with Terminal("run", "Go.", size=NARROW) as terminal:
        terminal.type("early\n")
        output = terminal.read_until(ASKED)
        terminal.type("y")
        output += terminal.read_until("y")
        terminal.type("\x03")
        output += terminal.read_until("galley: Interrupted.")
        assert terminal.process.wait() == 130
        assert terminal.modes() == terminal.modes_at_start
    assert {"[y/N] y^C", "  early"} <= set(lines_of(output))
    assert not screen_of(output).cursor.hidden
    assert not (project / "a.txt").exists()


@pytest.mark.parametrize("no_color", [""], indirect=True)
def test_text_is_drawn_as_it_streams_and_a_kill_leaves_the_cursor_visible(model):
    model.replies(text("Some **bold** words") + stall())
    with Terminal("run", "Go.", size=NARROW) as terminal:
        output = terminal.read_until(" words")
        terminal.process.send_signal(signal.SIGKILL)
    assert "Some bold words" in lines_of(output)
    assert not screen_of(output).cursor.hidden


@either_drawing
def test_a_question_shows_the_whole_command_and_fits_40_columns(model):
    model.replies(call("shell", command="touch a\ntouch b\ntouch c\ntouch d\ntouch e\ntouch f"))
    with Terminal("run", "Go.", size=NARROW) as terminal:
        shown = "\n".join(lines_of(terminal.read_until(ASKED)))
    assert re.search(r"(\?|Allow:) \$ touch a\n(    touch [b-f]\n){5}", shown)
    assert "  n        Reject it. Words after the n\n           go to the model\n" in shown


@either_drawing
def test_no_escape_code_of_a_model_a_file_or_a_command_reaches_the_terminal(model, project, no_color):
    code = "\x1b]0;title\x07\x1b[9;9H\x9b2J"
    (project / "a.txt").write_text(f"old{code}\n")
    model.replies(
        thought(code) + text(code) + call("read", path="a.txt"),
        call("edit", path="a.txt", old_string="old", new_string="new"),
        call("shell", command=f"cat a.txt; sleep 0.3 # {code}"),
        call("ask_user", question=code, choices=[code, "no"]),
        text(f"Done{code}"),
    )
    with Terminal("run", "Go.") as terminal:
        output = ""
        for prompt in (ASKED, ASKED, "Answer: "):
            output += terminal.read_until(prompt)
            terminal.type("y\n")
        output += terminal.read_until("tokens")
    assert r"+new\x1b]0;title\x07" in output
    assert not re.search(r"\x1b\]|\x07|\x9b|\x1b\[9;9H", output)
    assert ("\x1b" in output) == (not no_color)


@pytest.mark.parametrize("no_color", [""], indirect=True)
def test_a_piped_stdout_gets_only_the_answer_as_it_was_written(model):
    model.replies(text("First.") + WRITE, text("# All **done**"))
    with Terminal("run", "--mode", "edit", "Go.", size=NARROW, stdout=subprocess.PIPE) as terminal:
        shown = [line for line in lines_of(terminal.read_until("changed")) if line]
        assert terminal.process.communicate()[0] == b"# All **done**\n"
    assert shown == ["First.", "● Write a.txt", "     1 +apple", "1 file changed"]


@pytest.mark.parametrize("no_color", [""], indirect=True)
def test_json_events_on_the_terminal_are_not_drawn_over(model):
    model.replies(text("Done."))
    with Terminal("run", "--output", "jsonl", "Go.") as terminal:
        *lines, _ = terminal.read_until("0 files changed").splitlines()
    assert [json.loads(line)["type"] for line in lines][-1] == "result"


@pytest.mark.parametrize("no_color", [""], indirect=True)
def test_the_demo_is_drawn_like_a_run_and_asks_nothing():
    with Terminal("demo", size=NARROW) as terminal:
        assert "? Edit stats.py" in lines_of(terminal.read_until("were real."))
        assert terminal.process.wait() == 0


def test_without_a_terminal_stderr_has_the_diff_and_the_cost(model):
    model.replies(WRITE + usage(cost=0.25), text("Done.") + usage(cost=0.5))
    done = run("run", "--mode", "edit", "Go.")
    assert done.stdout == "Done.\n"
    assert done.stderr.startswith("> Write a.txt\n     1 +apple\n1 file changed, 220 tokens, $0.7500, ")
