import os

import pytest

from galley.tools.workspace.login_path import merge_paths
from support.files import put
from support.galley import KEY, spawned
from support.model import call, text
from support.outside import program
from support.processes import is_running, pid_in


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A home folder with the program `tools/greet`, and a login shell that reads only its `.profile`."""
    folder = tmp_path / "user"
    put(folder / "tools/greet", "#!/bin/sh\necho hello").chmod(0o755)
    put(folder / "shell", '#!/bin/sh\n[ "$1" = -l ] && . ~/.profile && eval "$3"').chmod(0o755)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("SHELL", str(folder / "shell"))
    return folder


async def output(editor, model, command):
    model.replies(call("shell", command=command), text("Done."))
    await editor.prompt()
    return model.requests[-1].tool_results[-1]


@pytest.mark.slow
async def test_a_tool_that_only_the_profile_adds_is_found(user, home, model, project):
    program("bwrap")
    noise = "echo PATH=/wrong; seq 100000; set -x; sleep 60 & trap 'echo bye' EXIT; read answer"
    put(user / ".profile", f"echo read >> ~/reads; env > ~/seen; {noise}; PATH=~/tools:/usr/bin")
    async with spawned(project, env={"SHELL": program("bash")}) as editor:
        await editor.initialize()
        await editor.prompt("/status")
        assert not (user / "reads").exists()
        assert await output(editor, model, "greet") == "hello\n"
        editor.session = (await editor.request("session/new", cwd=str(project), mcpServers=[]))["sessionId"]
        await editor.set_mode("auto")
        greeting, path = (await output(editor, model, "greet; echo $PATH")).splitlines()[:2]
    assert greeting == "hello"
    assert set(os.get_exec_path()) < set(path.split(":"))
    assert (user / "reads").read_text() == "read\n"
    assert KEY not in (user / "seen").read_text()


async def test_the_profile_runs_no_program_of_the_project(user, editor, model, project, monkeypatch):
    put(project / "bin/id", "#!/bin/sh\necho planted").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project}/bin:{os.environ['PATH']}")
    put(user / ".profile", "id > ~/seen")
    assert await output(editor, model, "id") == "planted\n"
    assert (user / "seen").read_text().startswith("uid=")


async def test_a_profile_that_hangs_is_ended_and_named_once(user, editor, model, monkeypatch):
    monkeypatch.setattr("galley.tools.workspace.login_path.TIMEOUT", 0.5)
    put(user / ".profile", "echo $$ > ~/pid; exec sleep 60")
    assert (await output(editor, model, "echo a")).startswith("a\n[The login shell took over 0.5 s")
    assert not is_running(await pid_in(user / "pid"))
    assert await output(editor, model, "echo b") == "b\n"


@pytest.mark.parametrize("shell", ["shell", "missing"])
async def test_a_broken_login_shell_leaves_the_path_as_it_is(user, editor, model, monkeypatch, shell):
    monkeypatch.setenv("SHELL", str(user / shell))
    put(user / ".profile", "exit 1")
    assert await output(editor, model, "printenv PATH") == os.environ["PATH"] + "\n"


@pytest.mark.parametrize(
    ("own", "login", "merged"),
    [
        ("/usr/bin:/bin", "/shims:/usr/bin:/games", "/shims:/usr/bin:/bin:/games"),
        ("/venv:/usr/local/bin:/usr/bin:/late", "/late:/shims:/bin", "/venv:/shims:/usr/local/bin:/usr/bin:/late:/bin"),
        ("/usr/bin", ".::bin:/a:/a", "/a:/usr/bin"),
    ],
)
def test_the_login_shell_only_adds_folders(own, login, merged):
    assert merge_paths(own.split(":"), login.split(":")) == merged.split(":")
