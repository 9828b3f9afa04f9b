import re
import signal
import threading

import pytest

from support.chat import ESCAPE, Chat, ctrl, pasted
from support.files import put
from support.model import call, error, stall, text, thought, usage
from support.replies import hold

EVIL = "\x1b[2J\x1b[9;9H\x1b]0;owned\x07\x1b]52;c;b3duZWQ=\x07\x9b31m\x1bc\x08\u202e"
# Styles, moves within the frame, erasing below, wrapping, the cursor, marked pastes and the arrow keys' mode.
OWN_CODES = re.compile(r"\x1b\[([\d;]*m|\d*[A-D]|[JK]|\?(1|7|12|25|2004)[hl])")
COLOUR = re.compile(rb"\x1b\[(\d+;)*([349]\d|10\d)(;\d+)*m")


def test_markdown_and_code_are_drawn_before_the_reply_has_ended(chat, model):
    reply = text("# Title\n\n- some **str", "ong** `word`\n\n```python\nret", "urn 1\n```\n\nAnd a line that is not en")
    model.replies(thought("Let me think.") + reply + stall())
    chat.send("Go.", until="And a line that is not en")
    assert {"Title", "• some strong word", "return 1"} <= set(chat.lines)
    assert chat.style_of("strong").bold
    assert not chat.style_of("some").bold
    assert chat.style_of("return").fg == "magenta"
    assert b"\x1b[2;3mLet me think." in chat.raw


def test_a_long_reply_is_in_the_scrollback_once_and_in_order(chat, model):
    model.replies(text(*(f"Line {n}.\n" for n in range(500)), "End."))
    chat.send("Go.", until="End.")
    chat.idle()
    assert [line for line in chat.lines if line.startswith("Line")] == [f"Line {n}." for n in range(500)]


def test_a_commands_output_shows_while_it_runs_folds_when_it_ends_and_can_be_unfolded(home, project, model):
    model.replies(call("shell", command="seq 101 120; until [ -e go ]; do sleep 0.05; done; seq 121 140"), text("End."))
    with Chat(project, "--mode", "unrestricted") as chat:
        chat.ready().send("Go.", until="│ 120")
        put(project / "go", "")
        chat.see("End.")
        assert [line for line in chat.lines if "│" in line] == ["  │ … 37 lines above", "  │ 138", "  │ 139", "  │ 140"]
        chat.type(ctrl("o"))
        chat.see("│ 101")


def test_diffs_the_checklist_subagents_and_the_status_line(home, project, model):
    home.configure(facts="context_window = 100000\nprice = { input = 10, output = 0 }")
    put(home.path / "agents/checker.md", "---\nname: checker\ndescription: Checks things\n---\nCheck.\n")
    put(project / "a.txt", "apple\n")
    released = threading.Event()
    steps = [{"text": "Look", "status": "completed"}, {"text": "Mend", "status": "in_progress"}]
    model.replies(
        call("plan", steps=steps) + call("read", path="a.txt"),
        call("task", agent="checker", description="Check it", prompt="Check."),
        call("glob", pattern="*.txt"),
        text("Checked."),
        call("edit", path="a.txt", old_string="apple", new_string="pear"),
        text("Nearly.\n", "End.") + hold(End=released) + usage(input=25_000),
    )
    with Chat(project, "--mode", "edit") as chat:
        chat.ready().send("Go.", until="Nearly.")
        assert {"  ✓ Look", "  ▸ Mend", "● Read a.txt"} <= set(chat.lines)
        assert "● [checker] " in chat.text
        assert (chat.style_of("-apple").fg, chat.style_of("+pear").fg) == ("red", "green")
        released.set()
        chat.see("1 file changed")
        chat.wait(lambda: re.fullmatch(r"edit · mock/m · 25% of context · \$0\.2[56]", chat.status))


def test_an_error_of_the_model_is_shown_and_the_conversation_goes_on(chat, model):
    model.replies(error(401, "Bad key."), text("Better."))
    chat.send("Go.", until="Bad key.")
    chat.idle()
    chat.send("Again.", until="Better.")


def test_no_text_reaches_the_terminal_as_an_escape_code(home, project, model):
    put(project / f"bad{EVIL}.txt", f"old{EVIL}\n")
    put(home.path / "commands/bad.md", '---\ndescription: "\\e[2J\\e]0;owned\\a"\n---\nGo.\n')
    markdown = f"{EVIL}\n&#27;[2J &#x9b;2J\n[a](http://a/{EVIL})\n```{EVIL}\n{EVIL}\n```\n|{EVIL}|\n|-|\n|{EVIL}|\n"
    model.replies(
        thought(EVIL) + text(markdown) + call("plan", steps=[{"text": EVIL}]) + call(f"tool{EVIL}"),
        call("shell", command=f"cat bad*; ls; sleep 0.3 # {EVIL}"),
        call("write", path=f"new{EVIL}.txt", content=EVIL),
        call("ask_user", question=f"Which{EVIL}?", options=[EVIL, "b"]),
        error(400, f"Refused{EVIL}"),
    )
    with Chat(project) as chat:
        chat.ready().type("/ba")
        chat.see("owned")
        chat.type(ctrl("c") + "@bad")
        chat.see(".txt")
        chat.send(ctrl("c") + pasted(f"Go {EVIL[:-1]}"))
        for question, key in (("Run: cat", "y"), ("Allow: Write", "y"), ("Choose, or type", "1\r")):
            chat.see(question)
            chat.press(key)
        chat.see("Refused")
        chat.idle()
        chat.type(ctrl("o"))
        chat.send("/diff", until="+++")
        chat.idle()
        chat.send("/new")
        chat.see("folder  ", times=2)
        chat.send("/resume", until="Go on with a session")
        chat.type(ESCAPE)
        chat.linger(0.3)
        chat.type(pasted(EVIL.removesuffix("\u202e")))  # The prompt shows the user's own text in its own direction.
        chat.linger(0.3)
        chat.process.terminate()
        chat.exit_code()
    assert not re.findall("[\x07\x1b\x80-\x9f\u202e].{0,12}", OWN_CODES.sub("", chat.raw.decode()))
    assert "model   mock/m" in chat.lines[:4]


def test_it_fits_40_columns_with_wide_characters_and_follows_a_resize(home, project, model):
    words = "幅の広い文字 and narrow words " * 6
    model.replies(text(f"- {words}\n\nFirst end."), text(f"{words}\n\nSecond end."))
    with Chat(project, columns=40) as chat:
        chat.ready().send("Go.", until="First end.")
        chat.idle()
        item = chat.text[chat.text.index("• ") : chat.text.index("\n\nFirst end.")].split("\n")
        assert all(line.startswith("  ") for line in item[1:])
        assert " ".join(item).split() == ["•", *words.split()]
        assert re.fullmatch(r"ask · .* · \d+%.*", chat.status)
        chat.resize(200)
        chat.send("Again.", until="Second end.")
        assert words.strip() in chat.lines


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_it_uses_only_the_terminals_own_colours_and_none_with_no_color(home, project, model, no_colour):
    model.replies(text("`a`\n```python\nimport a\n```\n") + call("write", path="a", content="a\n"))
    with Chat(project, env={"NO_COLOR": no_colour}) as chat:
        chat.ready().type("/")
        chat.see("/agents")
        chat.send(ctrl("c") + "Go.", until="? Press y")
    used = {
        int(code) for found in COLOUR.finditer(chat.raw) for code in re.findall(rb"\d+", found[0]) if int(code) >= 30
    }
    assert used <= set(range(31, 37))
    assert bool(used) != bool(no_colour)


@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_the_terminal_is_left_as_it_was_and_nothing_typed_is_lost(chat, model, home, ending):
    model.replies(text("Half a ") + stall())
    chat.send("Go.", until="Half a")
    if ending:
        chat.type("Unsent words")
        chat.see("Unsent words")
        chat.process.send_signal(ending)
    else:
        chat.type(ctrl("d"))
    assert chat.exit_code() == (130 if ending else 0)
    assert chat.settings == chat.first_settings
    assert not chat.screen.cursor.hidden
    assert chat.raw.rindex(b"\x1b[?2004l") > chat.raw.rindex(b"\x1b[?2004h")
    assert b"\x1b[?1049" not in chat.raw
    assert ("Not sent: Unsent words" in chat.lines) == bool(ending)
    assert "Half a" in chat.lines
    assert "Half a" in home.logs[0].read_text()
