import asyncio
import os
import signal
import sys
from dataclasses import replace

import pytest

from galley.tools.base import Access
from galley.tools.output import Output
from galley.tools.secrets import Secrets
from galley.tools.shell.runner import Jobs
from galley.tools.shell.tools import shell_tool
from galley.tools.workspace.base import Command, Confinement
from galley.tools.workspace.local import LocalWorkspace
from support.outside import program
from support.processes import children, is_running, pid_in, until

STUBBORN = """sh -c 'trap "" TERM; echo $$ > pid; exec sleep 60'"""


@pytest.fixture
def shell(tmp_path):
    return shell_tool(Jobs(tmp_path, Secrets()))


async def test_user_is_shown_the_very_command_before_it_runs(rig, shell):
    command = "touch made\n" + "# a long comment " * 100
    action = await rig.prepare(shell, command=command)
    assert (action.title, action.accesses) == (command, (Access("shell", command),))
    assert not (rig.cwd / "made").exists()


async def test_command_runs_in_the_project_with_both_streams_in_order(rig, shell):
    result = await rig.call(shell, command="pwd; echo two >&2; [[ -n $BASH ]] && echo three")
    assert (result.text, result.exit_code, result.is_error) == (f"{rig.cwd}\ntwo\nthree\n", 0, False)


@pytest.mark.parametrize(("ending", "code"), [("exit 3", 3), ("kill -KILL $$", 137), ("kill 0", 143)])
async def test_failure_gives_the_output_and_the_exit_code(rig, shell, ending, code):
    result = await rig.call(shell, command=f"printf oops; {ending}")
    assert (result.text, result.exit_code, result.is_error) == (f"oops\n[Exit code {code}]", code, True)


async def test_script_sees_a_fresh_shell(rig, shell):
    result = await rig.call(shell, command='echo "$?,$!,$LINENO"; wait\nno-such-program')
    assert result.text.startswith("0,,1\n")
    assert "line 2: no-such-program" in result.text


@pytest.mark.parametrize("command", ["read line", "echo hi > /dev/tty", "--version"])
async def test_there_is_no_input_or_terminal_and_a_script_is_no_option(rig, shell, command):
    assert (await rig.call(shell, command=command)).exit_code in (1, 127)


async def test_git_does_not_wait_for_an_editor(rig, shell, monkeypatch):
    program("git")
    monkeypatch.setenv("GIT_EDITOR", "sleep 60;")
    command = "git init -q; git -c user.name=a -c user.email=a@example.com commit --allow-empty"
    assert "empty commit message" in (await rig.call(shell, command=command, timeout=20)).text


async def test_npm_and_pip_do_not_look_for_their_own_updates(rig, shell, monkeypatch):
    program("npm"), program("pip")
    monkeypatch.setenv("PIP_DISABLE_PIP_VERSION_CHECK", "0")
    result = await rig.call(shell, command="npm config get update-notifier; pip config list | grep :env:.disable")
    assert result.text.endswith("false\n:env:.disable-pip-version-check='1'\n")


async def test_command_inherits_no_keys_and_no_open_files(rig, shell, monkeypatch):
    for name, value in {"DUMMY_KEY": "short", "COPY": "Bearer sk-dummy-0123456789", "OTHER": "kept"}.items():
        monkeypatch.setenv(name, value)
    secrets = Secrets()
    secrets.add("DUMMY_KEY", "sk-dummy-0123456789")
    rig.context = replace(rig.context, workspace=LocalWorkspace(secrets))
    with rig.file("open.txt", "").open("w") as file:
        os.set_inheritable(file.fileno(), True)
        result = await rig.call(shell, command=f'echo "$DUMMY_KEY,$COPY,$OTHER"; echo x >&{file.fileno()}')
    assert result.text.startswith(",,kept\n")
    assert "Bad file descriptor" in result.text


@pytest.mark.parametrize("rest", [f"{STUBBORN} | cat", "echo $$ > pid; kill -STOP $$", "echo $$ > pid; exec yes"])
async def test_timeout_ends_everything_and_keeps_the_output(rig, shell, rest):
    result = await rig.call(shell, command=f"echo begun; {rest}", timeout=0.5)
    assert result.is_error and result.exit_code is None
    assert result.text.startswith("begun\n") and "Timed out after 0.5 s" in result.text
    assert not is_running(await pid_in(rig.cwd / "pid"))


@pytest.mark.parametrize("child", ["sleep 60", "yes"])
async def test_child_left_in_the_background_is_ended_and_holds_nothing_up(rig, shell, child):
    result = await rig.call(shell, command=f"{child} & echo $! > pid", timeout=20)
    assert result.exit_code == 0
    assert not is_running(await pid_in(rig.cwd / "pid"))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists a session's processes")
async def test_child_in_a_process_group_of_its_own_is_ended_too(rig, shell):
    await rig.call(shell, command="set -m; sleep 60 & echo $! > pid")
    assert not is_running(await pid_in(rig.cwd / "pid"))


async def test_a_child_is_ended_on_a_system_that_has_no_proc_folder(rig, shell, monkeypatch):
    list_folder = os.listdir
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(os, "listdir", lambda path: list_folder(rig.cwd / "missing" if path == "/proc" else path))
    assert (await rig.call(shell, command="sleep 5 & echo $! > pid")).exit_code == 0
    assert not is_running(await pid_in(rig.cwd / "pid"))


async def test_repeated_cancels_still_end_everything_and_keep_the_output(rig, shell):
    output = Output(rig.spill)
    action = await rig.prepare(shell, command=f"echo begun; {STUBBORN} | cat")
    task = asyncio.ensure_future(action.run(output))
    pid = await pid_in(rig.cwd / "pid")
    await until(output.text)
    while task.cancel():
        await asyncio.sleep(0.01)
    assert task.cancelled()
    assert output.text() == "begun\n"
    assert not is_running(pid)


async def test_cancelled_command_may_clean_up(rig, shell):
    task = asyncio.create_task(rig.call(shell, command="trap 'touch tidied' TERM; sleep 60 & echo $$ > pid; wait"))
    await pid_in(rig.cwd / "pid")
    task.cancel()
    await asyncio.wait([task])
    assert (rig.cwd / "tidied").exists()


@pytest.mark.parametrize("steps", range(1, 9))
async def test_cancel_during_the_start_leaves_no_child(rig, shell, steps):
    before = children()
    task = asyncio.create_task(rig.call(shell, command="sleep 60 | cat"))
    for _ in range(steps):
        await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
    assert children() <= before


async def test_command_dies_when_galley_is_killed(rig):
    host = f"""
import asyncio, pathlib
from galley.tools.workspace.local import Command, LocalWorkspace
async def main():
    async with LocalWorkspace().spawn(Command({STUBBORN + " | cat"!r}, pathlib.Path.cwd())):
        print(flush=True)
        await asyncio.sleep(60)
asyncio.run(main())
"""
    galley = await asyncio.create_subprocess_exec(
        sys.executable, "-c", host, cwd=rig.cwd, stdout=asyncio.subprocess.PIPE
    )
    await galley.stdout.readline()
    pid = await pid_in(rig.cwd / "pid")
    galley.send_signal(signal.SIGKILL)
    await galley.wait()
    await until(lambda: not is_running(pid))


async def test_slow_reader_gets_all_of_the_output(rig):
    received = b""
    async with LocalWorkspace().spawn(Command("for i in 1 2 3 4 5 6 7; do echo $i; sleep 0.02; done", rig.cwd)) as run:
        await run.wait()
        await asyncio.sleep(0.3)
        while data := await run.read():
            received += data
    assert received == b"1\n2\n3\n4\n5\n6\n7\n"


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        ({"command": "#" * 3_000_000}, "too long"),
        ({"command": "echo \0"}, "escape"),
        ({"command": "true", "timeout": 120_000}, "3600"),
    ],
)
async def test_impossible_command_is_refused_with_the_reason(rig, shell, args, advice):
    assert advice in await rig.refusal(shell, **args)


class NotingWorkspace(LocalWorkspace):
    """Notes the sandbox that a command is given, and runs it without one."""

    def spawn(self, command):
        self.confinement = command.confinement
        return super().spawn(replace(command, confinement=None))


@pytest.mark.parametrize("background", [False, True])
@pytest.mark.parametrize(
    ("mode", "outside", "sandbox", "advice"),
    [
        ("none", True, None, "system"),
        ("writable", True, "outside", "system"),
        ("writable", False, "inside", "set outside_sandbox, which asks the user.]"),
        ("read-only", False, "inside", "in plan mode, you can set outside_sandbox, which asks the user.]"),
    ],
)
async def test_command_runs_where_the_gate_was_told(rig, shell, background, mode, outside, sandbox, advice):
    if mode != "none":
        rig.gate.sandbox = Confinement((rig.cwd,), (rig.cwd,) if mode == "writable" else (), (), ())
    rig.context = replace(rig.context, workspace=NotingWorkspace())
    rig.file("error", "Read-only file system")
    action = await rig.prepare(shell, command="cat error", outside_sandbox=outside, background=background)
    assert action.accesses == (Access("shell", "cat error", sandbox),)
    assert (await rig.run(action)).text.partition("\n[Job")[0].endswith(advice)
    assert rig.context.workspace.confinement == (rig.gate.sandbox if sandbox == "inside" else None)


async def test_under_uvx_galleys_own_python_is_not_the_projects(rig, shell, tmp_path, monkeypatch):
    own = tmp_path / "cache/archive/environment"
    own.mkdir(parents=True)
    (tmp_path / "cache/CACHEDIR.TAG").touch()
    monkeypatch.setattr("sys.prefix", str(own))
    monkeypatch.setenv("PATH", f"{own}/bin:/usr/bin:/bin")
    assert (await rig.call(shell, command="echo $PATH")).text == "/usr/bin:/bin\n"
