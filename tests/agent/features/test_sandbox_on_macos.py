"""Git, the proxy and the notes on the macOS path. Nothing confines the commands, so the profiles are read instead."""

import shutil
import sys

import pytest

from galley.agent.features.sandbox_git import programs
from galley.tools.workspace import sandbox
from support.files import script
from support.model import call, text
from support.seatbelt import PretendMac, unused_port
from support.undo import shell, work

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="tests/macos has the real thing")


@pytest.fixture(autouse=True)
def mac(auto_user, tmp_path, monkeypatch):
    monkeypatch.setattr(sandbox, "problem", lambda: None)
    monkeypatch.setattr(programs, "APPLES_SHIM", "")  # This machine's /usr/bin/git is no shim.
    return PretendMac(tmp_path / "mac", monkeypatch)


async def test_only_git_itself_may_write_to_the_repository(mac, editor, model, project):
    shell(project, "git init; echo a > a")
    await work(editor, model, "git add a && git commit -m First")
    assert shell(project, "git log --format=%s") == "First"
    line, _, commit = mac.profiles
    names = ("index.lock", "objects/ab/c", "config", "hooks/pre-commit", "commondir", "config.worktree")
    assert [commit.access(project / ".git" / name) for name in names] == ["rw", "rw", "r", "r", "r", "r"]
    assert {line.access(project / ".git" / name) for name in names} == {"r"}
    assert not commit.allows("network-outbound", "tcp localhost:3000")
    assert any("/tmp is read-only" in it for it in model.requests[0].user_texts)


@pytest.mark.parametrize("has_tools", [True, False])
async def test_apples_shim_is_never_the_git_that_galley_runs(mac, editor, model, project, monkeypatch, has_tools):
    real = shutil.which("git")
    behind = str(script(mac.folder / "Developer/usr/bin/git", f'exec {real} "$@"'))
    answer = f"echo {mac.folder}/Developer" if has_tools else "exit 2"
    monkeypatch.setattr(programs, "APPLES_SHIM", str(programs.real_path(real)))
    monkeypatch.setattr(programs, "XCODE_SELECT", str(script(mac.folder / "xcode-select", answer)))
    shell(project, "git init; echo a > a")
    await work(editor, model, "git add a")
    assert [behind in it.program for it in mac.profiles[1:]] == ([True] if has_tools else [])


async def test_of_the_machines_ports_only_the_proxy_and_the_allowed_ones_are_open(mac, home, editor, model):
    allowed, asked, other = 4873, 5432, unused_port()
    home.configure(f'[permissions]\nallow = ["network(localhost:{allowed})"]\nask = ["network(localhost:{asked})"]')
    proxy = int((await work(editor, model, 'printf %s "${HTTPS_PROXY##*:}"')).cards[0].output.strip("`\n "))
    mac.listen_on(proxy, allowed, asked, other)
    await work(editor, model, f"echo localhost:{other} localhost:{allowed}; false")
    reached = [
        mac.profiles[-1].allows("network-outbound", f"tcp localhost:{it}") for it in (proxy, allowed, asked, other)
    ]
    assert reached == [True, True, False, False]
    result = model.requests[-1].tool_results[-1]
    assert (result.count("would allow it"), f"network(localhost:{other}) would" in result) == (1, True)


async def test_a_subagent_does_not_repeat_that_there_is_no_sandbox(editor, model, monkeypatch):
    monkeypatch.setattr(sandbox, "problem", lambda: "It is broken.")
    model.replies(call("task", description="Look", prompt="Look around."), text("Nothing."), text("Done."))
    turn = await editor.prompt()
    assert (len(model.requests), str(editor.messages).count("It is broken."), "It is broken." in turn.text) == (
        3,
        1,
        True,
    )
