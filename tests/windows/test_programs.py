"""A cloned project cannot make Galley run a program of the project's."""

import json
import os
from pathlib import Path

from galley.tools.git import describe_repository
from support.files import put
from support.galley import run, spawned
from support.mcp import pairs
from support.outside import program
from support.processes import pid_in, until
from support.replies import call, text
from support.windows import IN_WINE, PYTHON, SERVER, git, is_running, make_exe, npm_package, plant

PLANTED = ("git.exe", "rg.exe", "rg.bat", "taskkill.exe", "bash.exe", "cmd.exe", "npx.cmd", "node.bat", "python.exe")
AWKWARD = ["a b", "x&y|z", 'say "hi" & go', "C:\\dir\\", "", "^!é"]
if not IN_WINE:  # Its cmd.exe expands a line twice.
    AWKWARD.append("100%OS%")


async def test_no_program_is_taken_from_the_project(home, model, project, tmp_path, monkeypatch):
    git(project, "init")
    put(project / "a.txt", "needle\n")
    plant(project, marker := tmp_path / "ran.txt", *PLANTED, "llama-server.exe", "ty.exe")
    home.configure(f"[mcp_servers.small]\ncommand = 'python'\nargs = ['{SERVER}']")
    monkeypatch.setenv("PATH", f".;;{os.environ['PATH']}")
    monkeypatch.chdir(project)
    async with spawned(project) as editor:
        await editor.initialize()
        model.replies(call("grep", pattern="needle"), call("small__look"), call("shell", command="git --version"))
        model.replies(text("Done."))
        turn = await editor.prompt()
    assert [card.status for card in turn.cards] == ["completed"] * 3
    assert "a.txt" in turn.cards[0].output and "git version" in turn.cards[2].output
    assert str(project) not in run("doctor", "--no-request", encoding="utf-8").stdout
    assert "needs llama-server" in run("run", "-m", "local/owner/repository", "Hi", encoding="utf-8").stderr
    assert not marker.exists()


def test_what_git_prints_is_not_read_in_the_code_page(project, monkeypatch):
    """The names of the filters that must not run are read in the same way."""
    monkeypatch.setattr("galley.tools.git.GIT_TIMEOUT", 30)
    git(project, "init", "--initial-branch=é")
    assert "é" in describe_repository(project, dict(os.environ))


async def test_the_models_pattern_never_goes_to_a_batch_file(home, model, project, tmp_path, monkeypatch):
    plant(tmp_path / "bin", marker := tmp_path / "ran.txt", "rg.bat", "rg.cmd")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'};{os.environ['PATH']}")
    put(project / "a.txt", "needle\n")
    async with spawned(project) as editor:
        await editor.initialize()
        model.replies(call("grep", pattern="needle"), text("Done."))
        turn = await editor.prompt()
    assert "a.txt" in turn.cards[0].output and not marker.exists()


async def test_a_server_starts_through_npx_and_ends_when_galley_is_killed(editor, model, project, tmp_path):
    program("npx")
    start = f"require('child_process').spawn({json.dumps(PYTHON)}, [{json.dumps(str(SERVER))}], {{stdio: 'inherit'}})"
    package = npm_package(tmp_path / "package", "small-server", start)
    marker, command = tmp_path / "ran.txt", ["small-server"]
    if IN_WINE:  # Its cmd.exe cannot run the batch file that npm writes for a package's program.
        command = ["node", str(tmp_path / "package/main.js")]
    else:
        plant(project, marker, "node.exe", "small-server.bat")
    settings = pairs(npm_config_cache=str(tmp_path / "cache"), npm_config_offline="true")
    server = {
        "name": "small",
        "command": "npx",
        "args": ["--yes", f"--package={package}", *command],
        "env": settings,
    }
    await editor.new_session(mcpServers=[server])
    pid = await pid_in(project / "pid")
    model.replies(call("small__env"), text("Done."))
    await editor.prompt()
    assert json.loads(model.requests[-1].tool_results[0])["NODEFAULTCURRENTDIRECTORYINEXEPATH"] == "1"
    assert not marker.exists()
    editor.process.kill()
    await until(lambda: not is_running(pid))


async def test_a_batch_file_gets_a_servers_arguments_as_text(editor, project, tmp_path):
    put(tmp_path / "my tools/record.py", "import json, sys; print(json.dumps(sys.argv[1:]), file=open('got', 'w'))")
    batch = put(tmp_path / "my tools/server.cmd", f'@"{Path(PYTHON)}" "%~dp0record.py" %*\r\n')
    await editor.new_session(
        mcpServers=[{"name": "s", "command": str(batch.with_suffix("")), "args": AWKWARD, "env": []}]
    )
    await until(lambda: (project / "got").exists() and (project / "got").read_text().endswith("\n"))
    assert json.loads((project / "got").read_text()) == AWKWARD


async def test_a_local_models_server_ends_when_galley_is_killed(home, project, tmp_path, monkeypatch):
    source = (
        f"import os, time; print(os.getpid(), file=open({str(tmp_path / 'pid')!r}, 'w'), flush=True); time.sleep(99)"
    )
    make_exe(tmp_path / "bin/llama-server.exe", source)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'};{os.environ['PATH']}")
    async with spawned(project, "--model", f"local/{put(tmp_path / 'm.gguf', '').as_posix()}") as editor:
        await editor.initialize()
        await editor.new_session()
        turn = editor.begin()
        pid = await pid_in(tmp_path / "pid")
        turn.cancel()
        editor.process.kill()
        await until(lambda: not is_running(pid))
