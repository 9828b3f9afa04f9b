import os
import signal
import socket
import subprocess
import sys

import pytest

from support.galley import GALLEY, run
from support.model import call, error, finish, text
from support.processes import is_running, until
from support.terminal import Terminal


@pytest.fixture(autouse=True)
def in_project(home, project, monkeypatch):
    monkeypatch.chdir(project)


@pytest.mark.parametrize(
    ("flags", "reply", "status", "said"),
    [
        ([], error(401, "bad key"), 1, "MOCK_KEY"),
        ([], text("No.") + finish("refusal"), 1, "refused"),
        ([], text("It was a da") + finish("length"), 3, "cut off"),
        (["--max-steps", "1"], call("glob", pattern="*"), 3, "max_steps"),
        (["--mode", "yolo"], None, 2, "unrestricted"),
        (["--max-steps", "many"], None, 2, "--max-steps"),
        (["--frobnicate"], None, 2, "--frobnicate"),
        (["--cwd", "nowhere"], None, 2, "existing folder"),
        (["--model", "nobody/m"], None, 2, "[providers.nobody]"),
        (["--model", "anthropic/claude-haiku-4-5"], None, 1, "ANTHROPIC_API_KEY"),
    ],
)
def test_the_exit_code_and_stderr_say_how_it_ended(model, flags, reply, status, said):
    model.replies(reply)
    done = run("run", *flags, "Go.")
    assert done.returncode == status
    assert said in done.stderr


def test_a_dead_endpoint_is_named(home):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        home.url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        home.configure()
        done = run("run", "Go.")
    assert (done.returncode, done.stdout) == (1, "")
    assert home.url in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(("flags", "status"), [([], 0), (["--fail-on-denied"], 5)])
def test_without_a_terminal_what_would_ask_is_refused(model, project, flags, status):
    model.replies(call("write", path="a.txt", content="a"), text("I could not."))
    done = run("run", *flags, "Go.")
    assert (done.returncode, done.stdout) == (status, "I could not.\n")
    assert "--mode edit" in done.stderr
    assert not (project / "a.txt").exists()


def test_on_a_terminal_it_shows_the_diff_and_asks(model, project):
    model.replies(call("write", path="a.txt", content="apple") + call("shell", command="touch b.txt"), text("Done."))
    with Terminal("run", "Go.") as terminal:
        terminal.type("y\n")  # too early to count
        assert "+apple" in terminal.read_until("[y/N]")
        terminal.type("n\n")
        assert "touch b.txt" in terminal.read_until("[y/N]")
        terminal.type("y\n")
        terminal.read_until("Done.")
    assert [path.name for path in project.iterdir()] == ["b.txt"]


def test_on_a_terminal_the_models_question_takes_a_number_or_words_or_nothing(model):
    model.replies(*(call("ask_user", question=f"Colour {n}?", choices=["red", "blue"]) for n in "abc"), text("Done."))
    with Terminal("run", "Go.") as terminal:
        for typed in ("2", "Dark Green", ""):
            assert "2. blue" in terminal.read_until("Answer: ")
            terminal.type(f"{typed}\n")
        terminal.read_until("Done.")
    first, second, third = model.requests[-1].tool_results
    assert (first, second) == ("The user answered: blue", "The user answered: Dark Green")
    assert "chose not to answer" in third


def test_the_typed_answer_similar_lasts_and_counts_only_where_it_is_offered(model, project, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    writes = [call("write", path=name, content="new") for name in ("a.txt", "b.txt", ".envrc")]
    model.replies(*writes, text("Done."))
    with Terminal("run", "Go.") as terminal:
        assert "similar  Always allow edits in this project" in terminal.read_until("[y/N]")
        terminal.type("similar\n")
        question = terminal.read_until("[y/N]")
        assert ("Allow: Write .envrc" in question, "  similar" in question) == (True, False)
        terminal.type("similar\n")
        terminal.read_until("Done.")
    assert sorted(path.name for path in project.iterdir()) == ["a.txt", "b.txt"]
    assert "edit(./**)" in run("run", "/permissions").stdout


@pytest.mark.parametrize(
    ("arguments", "prompt"), [(["Explain."], "Explain.\n\na log"), ([], "a log"), (["-"], "a log")]
)
def test_stdin_joins_the_prompt(model, arguments, prompt):
    model.replies(text("Done."))
    run("run", *arguments, input="a log")
    assert model.requests[0].user_texts == [prompt]


def test_a_silent_pipe_is_skipped_with_a_warning(model):
    model.replies(text("Done."))
    silent, held = os.pipe()
    done = run("run", "Go.", stdin=silent, input=None)
    os.close(silent), os.close(held)
    assert (done.returncode, done.stdout) == (0, "Done.\n")
    assert "skipped" in done.stderr


def test_escape_codes_never_reach_the_terminal(model):
    model.replies(text("\x1b[2J") + call("shell", command=r"printf '\033]0;title\007'"), text("\x1b[31mred"))
    done = run("run", "--mode", "unrestricted", "Go.")
    assert done.stdout == "\\x1b[31mred\n"
    assert "\x1b" not in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
async def test_a_signal_ends_the_command_and_exits_with_130(model, project, number):
    model.replies(call("shell", command="sleep 60 & echo $! > pid.new; mv pid.new pid; wait"))
    with subprocess.Popen([GALLEY, "run", "--mode", "unrestricted", "Go."], stdin=subprocess.DEVNULL) as process:
        await until((project / "pid").exists)
        process.send_signal(number)
    assert process.returncode == 130
    assert not is_running(int((project / "pid").read_text()))


def test_it_imports_no_sdk_that_it_does_not_use(model):
    model.replies(text("Done."))
    command = [sys.executable, "-X", "importtime", GALLEY, "run", "Go."]
    report = subprocess.run(command, input="", capture_output=True, text=True, check=True).stderr
    imported = {line.split("|")[-1].strip() for line in report.splitlines()}
    assert "httpx2" in imported
    assert not imported & {"acp", "openai", "anthropic", "mcp", "rich", "prompt_toolkit"}


def test_the_demo_fixes_its_bug_and_leaves_nothing_behind(home, project):
    home.config.write_text("not even TOML")
    done = run("demo")
    assert done.returncode == 0
    assert done.stderr.index("FAILED") < done.stderr.index("+    return") < done.stderr.index("OK")
    assert "scripted" in done.stdout
    assert (home.logs, list(project.iterdir())) == ([], [])


@pytest.mark.parametrize(("redirection", "status"), [("> /dev/full", 1), ("2> /dev/full", 0), ("<&- >&- 2>&-", 0)])
def test_broken_streams_do_not_stop_the_work(project, redirection, status):
    command = f"{GALLEY} run --model demo/echo --mode edit hi {redirection}"
    done = subprocess.run(command, shell=True, input="", capture_output=True, text=True)
    assert (done.returncode, (project / "echo.txt").read_text()) == (status, "hi")
    assert "Traceback" not in done.stderr


def test_short_flags_and_a_fork_by_the_start_of_an_id(home, model):
    model.replies(text("One."), text("Two."), text("Three."))
    assert "--continue" in run("run", "--fork", "Go.").stderr
    run("run", "First.")
    [log] = home.logs
    assert run("run", "-c", "Second.", "-m", "mock/other").stdout == "Two.\n"
    before = log.read_bytes()
    assert run("run", "--session", log.parent.name[:4], "--fork", "Third.").stdout == "Three.\n"
    assert (model.requests[2].user_texts, model.requests[2].body["model"]) == (["First.", "Second.", "Third."], "other")
    assert (len(home.logs), log.read_bytes()) == (2, before)


def test_the_letters_of_a_prompt_that_begins_with_a_hyphen_are_no_flags(model):
    model.replies(text("Done."))
    assert run("run", "-make it fast", "--max-steps", "2").returncode == 0
    assert model.requests[0].user_texts == ["-make it fast"]
    assert run("run", "--check", "-c is set", "touch a").returncode == 2


def test_a_mistyped_flag_gets_a_suggestion(home):
    done = run("run", "--mod=edit", "Go.")
    assert (done.returncode, done.stderr) == (2, 'galley: There is no such option: --mod. Did you mean "--mode"?\n')
    listed = run("run", "--zzz").stderr
    assert ("--continue," in listed, "--no-continue" in listed) == (True, False)


@pytest.mark.parametrize("command", ["/undo", "/undo keepfiles", "/btw"])
def test_a_command_that_is_refused_exits_with_2(model, project, command):
    model.replies(call("write", path="a.txt", content="the model's"), text("Done."))
    run("run", "--mode", "edit", "Write.", cwd=project)
    (project / "a.txt").write_text("mine")
    done = run("run", "-c", command, cwd=project)
    assert (done.returncode, bool(done.stdout), (project / "a.txt").read_text()) == (2, True, "mine")
