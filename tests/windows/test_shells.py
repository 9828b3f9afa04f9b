import json
import os
import subprocess
from pathlib import Path

import pytest

from support.editor import Refused
from support.files import put
from support.galley import run, spawned
from support.policy import effect_of
from support.processes import pid_in, until
from support.replies import call, text
from support.windows import IN_WINE, arguments_in, is_running, plant, put_show

ALLOW_SHOW = "[permissions]\nallow = ['shell(python show.py *)']"
# It starts a child that is as far from its parent as Windows allows, and then waits for as long as it is told to.
PARENT = """
import subprocess, sys, time
sleep = [sys.executable, "-c", "import time; time.sleep(99)"]
child = subprocess.Popen(sleep, creationflags=subprocess.DETACHED_PROCESS)
print(child.pid, file=open(f"../{sys.argv[1]}", "w"), flush=True)
time.sleep(int(sys.argv[2]))
"""
IN_CODE_PAGE = """
import ctypes, sys
sys.stdout.buffer.write("console: é\\r\\n".encode(f"cp{ctypes.windll.kernel32.GetConsoleOutputCP()}"))
print("python: ü日本")
sys.exit(3)
"""


@pytest.fixture
def without_git(monkeypatch):
    monkeypatch.setenv("PATH", ";".join(it for it in os.get_exec_path() if not Path(it, "git.exe").exists()))
    for name in ("PROGRAMFILES", "PROGRAMW6432", "LOCALAPPDATA"):
        monkeypatch.setenv(name, "C:\\nowhere")


async def test_git_bash_runs_what_the_rule_allowed_word_for_word(editor, home, model, project):
    home.configure(ALLOW_SHOW)
    put_show(project)
    long = "x" * 9000
    model.replies(call("shell", command=rf"""python show.py 'a b' '%OS%' 'c\\d' '"' é {long} last"""), text("Done."))
    turn = await editor.prompt()
    assert not turn.questions
    assert arguments_in(model.requests[-1].tool_results[-1]) == ["a b", "%OS%", r"c\\d", '"', "é", long, "last"]
    assert "Git Bash" in model.requests[0].system and "left running" not in turn.cards[0].output


async def test_rules_follow_git_bashs_names_for_files_and_programs(editor, home, model, project):
    allow, deny = ["shell(echo *)", "shell(cat *)", "edit(./**)"], ["edit(locked/**)", "read(.env)", "shell(rm *)"]
    home.configure(f"[permissions]\nallow = {allow}\ndeny = {deny}")
    put(project / ".env", "secret")
    here = f"/{project.drive[0].lower()}{project.as_posix()[2:]}"
    denied = [f"echo a > {here}/locked/a", "echo a > Locked./a", "rm.exe a", r"'C:\Git\usr\bin\RM.EXE' a"]
    asked = [f"cat {here}/.env", "echo a > nul", "echo a > /tmp/a", "echo a > b:stream", "cmd //c del a"]
    model.replies(*(call("shell", command=line) for line in [*denied, *asked, f"echo a > {here}/free"]), text("Done."))
    turn = await editor.prompt(answer="reject")
    assert [it["toolCall"]["title"] for it in turn.questions] == asked
    assert all("deny rule" in card.output for card in turn.cards[: len(denied)])
    assert (project / "free").exists()


@pytest.mark.parametrize("start", ["//localhost/{}$", "//?/{}:", "//./{}:", "/proc/cygdrive/{}"])
def test_rules_cover_git_bashs_other_names_for_a_drive(project, start):
    secret = start.format(project.drive[0].lower()) + put(project / "private/a", "secret").as_posix()[2:]
    deny = ["read(private/**)", "edit(private/**)"]
    assert effect_of(project, "shell", f"cat '{secret}'", deny) == "ask"
    assert effect_of(project, "shell", f"echo a > '{secret}'", deny) == "deny"


def test_rules_cover_a_path_with_backslashes_in_another_shell(project):
    deny = ["read(private/**)", "edit(private/**)"]
    secret = put(project / "private/a", "secret")
    lines = {r"type .\private\a": "ask", f"type {secret}": "ask", r"echo a > private\b": "deny", "dir": "allow"}
    assert {line: effect_of(project, "shell", line, deny, is_bash=False) for line in lines} == lines


async def test_the_editors_terminal_gets_git_bash_too(home, model, project):
    home.configure("[editor]\nterminal = true")
    created = []
    async with spawned(project) as editor:
        editor.handlers |= {
            "terminal/create": lambda params: created.append(params) or {"terminalId": "t"},
            "terminal/wait_for_exit": lambda _: {"exitCode": 0},
            "terminal/output": lambda _: {"output": "", "truncated": False},
            "terminal/release": lambda _: {},
        }
        await editor.initialize(terminal=True)
        model.replies(call("shell", command=r"echo 'a\\b'"), text("Done."))
        await editor.prompt()
    [terminal] = created
    variables = {it["name"]: it["value"] for it in terminal["env"]}
    # In Wine, a system process that bash starts may keep a pipe on stderr open.
    streams = {"input": b"", "stderr": subprocess.DEVNULL}
    printed = subprocess.check_output([terminal["command"], *terminal["args"]], env=os.environ | variables, **streams)
    assert terminal["command"].endswith("bash.exe") and printed == b"a\\\\b\n"


async def test_without_git_each_command_asks_and_runs_in_cmd(without_git, editor, home, model, project, tmp_path):
    home.configure(ALLOW_SHOW)
    put_show(project)
    if not IN_WINE:  # Its cmd.exe always looks in the current folder.
        plant(project, tmp_path / "ran.txt", "python.bat")
    lines = ['python show.py "a b" %OS%', "echo é", "echo a\necho b"]
    model.replies(*(call("shell", command=line) for line in lines), text("Done."))
    turn = await editor.prompt()
    assert len(turn.questions) == 3 and "cmd.exe, not bash" in model.requests[0].system
    assert arguments_in(turn.cards[0].output) == ["a b", "Windows_NT"]
    assert "é" in turn.cards[1].output
    assert "first line break" in turn.cards[2].output
    assert "Install Git for Windows" in run("doctor", "--no-request", cwd=project, encoding="utf-8").stdout


async def test_output_in_the_consoles_code_page_is_read(editor, model, project):
    put(project / "say.py", IN_CODE_PAGE)
    model.replies(call("shell", command="python say.py"), text("Done."))
    await editor.prompt()
    result = model.requests[-1].tool_results[-1]
    assert "console: é\n" in result and "python: ü日本\n" in result and "Exit code 3" in result


async def test_a_commands_child_ends_with_it_with_a_cancel_and_with_galley(editor, model, project, tmp_path):
    put(project / "parent.py", PARENT)
    model.replies(call("shell", command="python parent.py exits 0"), text("Done."))
    turn = await editor.prompt()
    assert not is_running(await pid_in(tmp_path / "exits")) and "left running were ended" in turn.cards[0].output

    model.replies(call("shell", command="python parent.py cancelled 99"))
    waiting = editor.begin()
    pid = await pid_in(tmp_path / "cancelled")
    assert is_running(pid)
    editor.cancel()
    await waiting
    assert not is_running(pid)

    model.replies(call("shell", command="python parent.py killed 99"))
    waiting = editor.begin()
    pid = await pid_in(tmp_path / "killed")
    assert is_running(pid)
    waiting.cancel()
    editor.process.kill()
    await until(lambda: not is_running(pid))


async def test_a_hook_runs_in_git_bash_whatever_the_shell(editor, home, model):
    hook = 'read -r input; [[ $input == *Secret* ]] && { echo "Not that." >&2; exit 2; }; exit 0'
    home.configure(f'shell = "cmd"\n[[hooks]]\nevent = "prompt"\ncommand = {json.dumps(hook)}')
    with pytest.raises(Refused, match="```\nNot that"):
        await editor.prompt("Secret")
    assert not model.requests


def test_the_bash_of_wsl_is_refused(home, tmp_path):
    plant(tmp_path / "System32", tmp_path / "ran.txt", "bash.exe")
    home.configure(f"shell = '{tmp_path}/System32/bash.exe'")
    assert "WSL" in run("run", "Hi", cwd=tmp_path, encoding="utf-8").stderr
