import base64
import sys
import threading

import pytest

from support.chat import ENTER, ESCAPE, SHIFT_TAB, TAB, UP, Chat, ctrl, pasted
from support.files import put
from support.galley import KEY, run
from support.model import call, stall, text
from support.replies import hold

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


def test_a_prompt_can_have_several_lines_typed_or_pasted(chat, model):
    model.replies(text("Read."))
    chat.type(f"one{ctrl('j')}two{ESCAPE}{ENTER}three\\{ENTER}four\x1b[27;2;13~")
    chat.type(pasted("five\r\tsix\r"))
    chat.see("six")
    assert not model.requests
    chat.send("seven", until="Read.")
    assert model.requests[0].user_texts == ["one\ntwo\nthree\nfour\nfive\n\tsix\nseven"]


def test_prompts_of_earlier_sessions_come_back_with_up_and_with_a_search(home, project, model):
    model.replies(text("A."), text("B."), text("Found."))
    for prompt in ("Rename the widget.", "Add a test."):
        run("run", prompt, cwd=project)
    with Chat(project) as chat:
        chat.ready().wait(lambda: chat.type(UP) or chat.linger(0.3) or "❯ Add" in chat.text)
        assert "❯ Add a test." in chat.lines
        chat.type(ctrl("c") + ctrl("r") + "WIDG")
        chat.see("❯ Rename the widget.")
        chat.send(ENTER, until="Found.")
    assert model.requests[2].user_texts == ["Rename the widget."]


def test_the_editor_gets_the_prompt_but_no_key_and_what_it_saves_comes_back(home, project, model, tmp_path):
    script = "import os, sys; open(sys.argv[1], 'a').write(f' and more\\r\\n{os.environ.get(\"MOCK_KEY\")}\\n')"
    put(tmp_path / "my editor.py", script)
    model.replies(text("Read."))
    with Chat(project, env={"EDITOR": f"{sys.executable} '{tmp_path}/my editor.py'"}) as chat:
        chat.ready().type("Begun" + ctrl("g"))
        chat.see("❯ Begun and more")
        chat.send("", until="Read.")
    assert model.requests[0].user_texts == ["Begun and more\nNone"]


@pytest.mark.parametrize(("editor", "cause"), [("false", "ended with status 1"), ("no-such-editor", "Cannot start")])
def test_an_editor_that_fails_leaves_the_prompt_as_it_was(home, project, editor, cause):
    with Chat(project, env={"EDITOR": editor}) as chat:
        chat.ready().type("Begun" + ctrl("g"))
        chat.see(cause)
        chat.wait(lambda: chat.lines[chat.screen.cursor.y] == "❯ Begun")


def test_commands_files_and_agents_are_completed(home, project, model):
    put(project / "src/big widget.py", "SIZE = 7\n")
    put(home.path / "agents/checker.md", "---\nname: checker\ndescription: Checks things\n---\nCheck.\n")
    model.replies(text("Read."))
    with Chat(project) as chat:
        chat.ready().type("/usa")
        chat.see("Show the context")
        chat.type(TAB)
        chat.see("❯ /usage")
        chat.type(ctrl("c") + "Explain @widg")
        chat.see("@src/big\\ widget.py")
        chat.type(ctrl("h") * 4)
        chat.see("agent: Checks things")
        chat.type("widg")
        chat.wait(lambda: "agent: " not in chat.text and "@src/big" in chat.text)
        chat.send("", until="❯ Explain @src/big\\ widget.py")
        chat.send("", until="Attached src/big widget.py")
        chat.see("Read.")
    assert "SIZE = 7" in "".join(model.requests[0].user_texts)


@pytest.mark.parametrize("typed", ["'a shot.png'", "a\\ shot.png"])
def test_an_image_is_attached_by_its_path(home, project, model, typed):
    home.configure(facts="context_window = 100000\nimages = true")
    (project / "a shot.png").write_bytes(PNG)
    model.replies(text("A dot."))
    with Chat(project) as chat:
        chat.ready().send(f"What is in {typed}?", until="A dot.")
    assert base64.b64encode(PNG) in model.requests[0].raw


def test_the_users_own_command_runs_unasked_with_no_key_and_the_model_gets_its_output(chat, model, project, home):
    put(project / "secret.txt", KEY)
    chat.send("!echo $((6 * 7))-$MOCK_KEY-; cat secret.txt; exit 3", until="│ 42--")
    chat.idle()
    assert not model.requests
    model.replies(text("Seen."))
    chat.send("Why?", until="Seen.")
    assert "42--" in "".join(model.requests[0].user_texts)
    assert KEY.encode() not in model.requests[0].raw + home.logs[0].read_bytes() + chat.raw


def test_an_exclamation_mark_runs_nothing_in_galley_run(home, project, model):
    model.replies(text("No."))
    run("run", "!touch made", cwd=project)
    assert not (project / "made").exists()


def test_what_is_sent_during_a_turn_steers_it(chat, model):
    released = threading.Event()
    model.replies(text("Looking.\n", "Wait") + call("glob", pattern="*") + hold(Wait=released), text("Steered."))
    chat.send("Go.", until="Looking.")
    chat.send("Use tabs.", until="↳ Use tabs.")
    released.set()
    chat.see("Steered.")
    assert "Use tabs." in model.requests[1].user_texts[-1]
    assert "❯ Use tabs." in chat.lines
    assert "↳" not in chat.text


def test_escape_cancels_the_turn_and_keeps_the_prompt(chat, model):
    model.replies(text("Half a ") + stall())
    chat.send("Go.", until="Half a")
    chat.type("Next" + ESCAPE)
    chat.see("Interrupted.")
    assert model.requests[0].hung_up.wait(10)
    assert {"Half a", "❯ Next"} <= set(chat.lines)


def test_shift_tab_goes_round_the_modes_and_never_reaches_unrestricted(chat, model, project):
    for mode in ("edit", "auto", "plan", "ask", "edit"):
        chat.type(SHIFT_TAB)
        chat.wait(lambda mode=mode: chat.status.startswith(mode))
    model.replies(call("write", path="a.txt", content="a"), text("Written."))
    chat.send("Go.", until="Written.")
    assert (project / "a.txt").exists()


def test_a_mode_that_shift_tab_only_passes_during_a_turn_does_not_hold(chat, model, project):
    released = threading.Event()
    model.replies(
        text("Looking.\n", "Wait") + call("write", path="a.txt", content="a") + hold(Wait=released), text("End.")
    )
    chat.send("Go.", until="Looking.")
    chat.type(SHIFT_TAB * 4)
    chat.linger(0.2)
    released.set()
    chat.see("Allow: Write a.txt")
    assert chat.status.startswith("ask")
    assert '"edit"' not in "".join(log.read_text() for log in project.parent.glob("home/sessions/*/log.jsonl"))


def test_ctrl_c_clears_the_prompt_into_the_history_and_twice_more_leaves(chat):
    chat.type("Precious" + ctrl("c") + ctrl("c"))
    chat.see("Press Ctrl-C again")
    assert "Precious" not in chat.text
    chat.type(UP)
    chat.see("❯ Precious")
    chat.type(ctrl("c") * 3)
    assert chat.exit_code() == 0


def test_a_long_paste_is_counted_sent_whole_and_printed_short(chat, model):
    model.replies(text("Read."))
    log = "\n".join(f"entry {n}" for n in range(3000))
    chat.type(pasted(log))
    chat.see("3,000 lines.")
    chat.send("", until="Read.")
    assert model.requests[0].user_texts == [log]
    assert "  … 2,970 lines more" in chat.lines
