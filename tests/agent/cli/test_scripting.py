"""What a script can rely on: structured output, continuing, checks and schemas."""

import json
import subprocess

import pytest

from support.galley import GALLEY, run
from support.model import call, error, stall, text, usage
from support.processes import until
from support.terminal import Terminal

SCHEMA = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}


@pytest.fixture(autouse=True)
def in_project(home, project, monkeypatch):
    monkeypatch.chdir(project)


def test_json_is_one_object_with_the_whole_result(model):
    calls = call("write", path="a.txt", content="a") + call("shell", command="rm -rf b")
    model.replies(calls + usage(10, 1, cache_read=5, cost=0.5), text("Done \x1b[0m你好") + usage(20, 2, cost=0.25))
    result = json.loads(run("run", "--output", "json", "--mode", "edit", "Go.").stdout)
    assert result.pop("sessionId")
    assert result.pop("seconds") > 0
    assert result == {
        "stopReason": "end_turn",
        "text": "Done \x1b[0m你好",
        "model": "mock/m",
        "steps": 2,
        "usage": {
            "inputTokens": 30,
            "outputTokens": 3,
            "cachedReadTokens": 5,
            "cachedWriteTokens": None,
            "totalTokens": 38,
        },
        "cost": 0.75,
        "changedFiles": ["a.txt"],
        "denied": ["rm -rf b"],
        "output": None,
        "error": None,
        "exitCode": 0,
    }


@pytest.mark.parametrize(
    ("flags", "status", "said"),
    [
        ([], 1, "bad key"),
        (["--mode", "yolo"], 2, "yolo"),
        (["--continue"], 2, "no session"),
        (["--session", "../x"], 2, "not known"),
        (["--file", "nothing.txt"], 2, "nothing.txt"),
        (["--schema", "nothing.json"], 2, "nothing.json"),
    ],
)
def test_json_is_printed_on_failure_too(model, flags, status, said):
    model.replies(error(401, "bad key"))
    done = run("run", "--output", "json", *flags, "Go.")
    result = json.loads(done.stdout)
    assert (done.returncode, result["stopReason"], said in result["error"]) == (status, "error", True)


def test_jsonl_prints_events_and_last_the_result(model):
    model.replies(call("glob", pattern="*"), text("Done."))
    events = [json.loads(line) for line in run("run", "--output", "jsonl", "Go.").stdout.splitlines()]
    assert [event["type"] for event in events] == ["session", "usage", *["tool_call"] * 3, "text", "usage", "result"]
    assert (events[-1]["text"], events[-1]["sessionId"]) == ("Done.", events[0]["sessionId"])


def test_a_closed_pipe_ends_the_turn_quietly(model, project):
    model.replies(call("shell", command="while sleep 0.05; do echo more; done"))
    command = f"{GALLEY} run --output jsonl --mode unrestricted Go. | head -n 5"
    done = subprocess.run(command, shell=True, input="", capture_output=True, text=True)
    assert len(done.stdout.splitlines()) == 5
    assert not any(word in done.stderr for word in ("Traceback", "Broken"))


async def test_an_interrupted_session_can_be_continued(model, tmp_path):
    model.replies(text("Half") + stall(), text("Second."), text("Third."))
    command = [GALLEY, "run", "--output", "jsonl", "One."]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        await until(lambda: b"Half" in process.stdout.readline())
        process.terminate()
        result = json.loads(process.stdout.read())
    assert (result["stopReason"], result["text"], process.returncode) == ("cancelled", "Half", 130)
    assert run("run", "--continue", "Two.").stdout == "Second.\n"
    assert run("run", "--session", result["sessionId"], "Three.", cwd=tmp_path).stdout == "Third.\n"
    assert model.requests[-1].user_texts == ["One.", "Two.", "Three."]


def test_a_file_is_attached(model, project):
    (project / "my notes#1.txt").write_text("the answer is 42")
    model.replies(text("I see."))
    run("run", "--file", "my notes#1.txt", "Go.")
    assert b"the answer is 42" in model.requests[0].raw


def test_a_failing_check_goes_back_until_it_passes(model):
    model.replies(text("Done."), call("write", path="a.txt", content="a"), text("Really done."))
    done = run("run", "--mode", "edit", "--check", "true", "--check", "cat a.txt", "Go.")
    assert (done.returncode, done.stdout) == (0, "Really done.\n")
    assert "No such file" in model.requests[1].user_texts[-1]


def test_a_check_that_still_fails_is_exit_4(model):
    model.replies(*[text("Done, honestly.")] * 9)
    done = run("run", "--check", "false", "Go.")
    assert (done.returncode, len(model.requests)) == (4, 4)


def test_with_nobody_there_the_model_cannot_end_the_run_with_a_question(model):
    model.replies(call("ask_user", question="Which one?"), text("I took the first."))
    done = run("run", "Go.")
    assert "ask_user" not in model.requests[0].tool_names
    assert (done.returncode, done.stdout) == (0, "I took the first.\n")


@pytest.mark.parametrize("empty", [text(), text(" \n")])
def test_an_empty_last_reply_gives_the_earlier_answer(model, empty):
    model.replies(text("Let me see.") + call("glob", pattern="*"), text("It is 5.") + call("plan", steps=[]), empty)
    done = run("run", "Go.")
    assert (done.returncode, done.stdout) == (0, "It is 5.\n")


def test_a_turn_with_no_text_at_all_fails_and_does_not_repeat_the_last_turns_answer(model):
    model.replies(text("First."), call("glob", pattern="*"), text())
    run("run", "Go.")
    done = run("run", "--continue", "Again.")
    assert (done.returncode, done.stdout) == (1, "")
    assert "ended without an answer" in done.stderr


async def test_an_editor_gets_the_configured_check_as_a_card_in_the_sandbox(editor, home, model, project):
    home.configure('mode = "plan"\ncheck = { commands = ["touch marker"], retries = 0 }')
    model.replies(text("Done."))
    turn = await editor.prompt()
    assert [(card["title"], card.status) for card in turn.cards] == [("touch marker", "failed")]
    assert (turn.questions, turn.stop_reason, list(project.iterdir())) == ([], "end_turn", [])
    assert [card.status for card in (await editor.load(editor.session)).cards] == ["failed"]


def test_an_answer_is_sent_back_until_it_fits_the_schema(model, project):
    (project / "schema.json").write_text(json.dumps(SCHEMA), encoding="utf-8-sig")
    model.replies(text("Three."), text('{"count": "3"}'), text('Here:\n```json\n{"count": 3}\n```'))
    done = run("run", "--schema", "schema.json", "--output", "json", "Count.")
    assert (done.returncode, json.loads(done.stdout)["output"]) == (0, {"count": 3})
    assert "$.count" in model.requests[2].user_texts[-1]


@pytest.mark.parametrize(("schema", "status"), [(SCHEMA, 4), ({"type": "whole"}, 2), ({"$ref": "other.json"}, 2)])
def test_no_output_is_given_that_does_not_fit(model, project, schema, status):
    (project / "schema.json").write_text(json.dumps(schema))
    model.replies(*[text("{}")] * 9)
    done = run("run", "--schema", "schema.json", "--output", "json", "Count.")
    assert (done.returncode, json.loads(done.stdout)["output"]) == (status, None)


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_coloured_diffs_and_a_last_line(model, monkeypatch, no_color):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_color)
    model.replies(text("\x1b]0;title\x07") + call("write", path="a.txt", content="apple"), text("Done."))
    with Terminal("run", "--mode", "edit", "Go.") as terminal:
        screen = terminal.read_until("1 file changed, 220 tokens, cost not known, ")
    assert ("+apple" in screen, "\x1b]" in screen) == (True, False)
    assert ("\x1b[32m+apple" in screen, "\x1b" in screen) == (not no_color, not no_color)


def test_bash_completes_commands_and_flags():
    ask = "COMP_WORDS=(galley run --che); COMP_CWORD=2; $(complete -p galley | awk '{print $(NF-1)}'); echo $COMPREPLY"
    script = f"source <({GALLEY} completion bash); {ask}"
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout.strip() == "--check"
