"""Where commands run in a sandbox, the file tools see what those see, and no more."""

import os
import uuid
from pathlib import Path

import pytest

from galley.tools.workspace.base import ChangedError
from galley.tools.workspace.local import LocalWorkspace
from support.files import put
from support.galley import run
from support.model import call, text
from support.undo import shell, work

pytestmark = pytest.mark.usefixtures("auto_user")


@pytest.fixture
def in_tmp():
    """A path in the machine's /tmp."""
    yield (path := Path(f"/tmp/galley-test-{uuid.uuid4().hex}"))
    path.unlink(missing_ok=True)


async def results(editor, model, *calls):
    assert (await work(editor, model, *calls, answer="reject")).questions == []
    return model.requests[-1].tool_results[-len(calls) :]


async def test_the_shell_and_the_file_tools_share_tmp(editor, model, in_tmp):
    name = str(in_tmp)
    calls = [
        f"mkdir {name}; echo one > {name}/a.log",
        call("read", path=f"{name}/a.log"),
        call("edit", path=f"{name}/a.log", old_string="one", new_string="two"),
        call("write", path=f"{name}/b.log", content="three\n"),
        call("grep", pattern="t", path="/tmp", glob="/tmp/*/*.log"),
        f"cat {name}/*",
    ]
    _, read, edited, written, found, printed = await results(editor, model, *calls)
    assert ("one" in read, edited.startswith(f"Edited {name}/a.log"), written) == (
        True,
        True,
        f"Created {name}/b.log with 1 line.",
    )
    assert (found, printed.split(), in_tmp.exists()) == (
        f"{name}/a.log:1:two\n{name}/b.log:1:three",
        ["two", "three"],
        False,
    )


async def test_a_patch_works_in_tmp(editor, home, model, in_tmp):
    home.configure(facts="apply_patch = true")
    patch = f"*** Begin Patch\n*** Delete File: {in_tmp}.old\n*** Add File: {in_tmp}\n+new\n*** End Patch"
    calls = [f"touch {in_tmp}.old", call("apply_patch", input=patch), f"cat {in_tmp}*; ls {in_tmp}*"]
    assert (await results(editor, model, *calls))[-1].split() == ["new", str(in_tmp)]


async def test_tmpdir_is_shared_too(editor, model):
    [path] = await results(editor, model, 'echo one > $TMPDIR/a; printf %s "$TMPDIR/a"')
    assert "one" in (await results(editor, model, call("read", path=path)))[0]
    assert (await results(editor, model, call("write", path=f"{path}2", content="two"), "cat $TMPDIR/a2"))[1] == "two"


async def test_links_lead_where_they_lead_a_command(editor, model, project, auto_user, in_tmp):
    put(in_tmp, "the machine's")
    put(auto_user / ".ssh/id", "secret")
    links = f"echo private > {in_tmp}; ln -s {in_tmp} /tmp/a; ln -s /tmp/a b; ln -s ~/.ssh /tmp/keys"
    links += "; ln -s /tmp/loop /tmp/loop"
    _, *read, looping = await results(
        editor, model, links, *(call("read", path=it) for it in ("/tmp/a", "b", "/tmp/loop"))
    )
    assert (["private" in it for it in read], "symbolic links" in looping) == ([True, True], True)
    calls = [call("read", path="/tmp/keys/id"), call("write", path="/tmp/keys/new", content="")]
    assert len((await work(editor, model, *calls, answer="reject")).questions) == 2


async def test_a_file_that_only_the_machines_tmp_has_asks(editor, model, in_tmp):
    put(in_tmp, "the machine's")
    turn = await work(editor, model, call("read", path=str(in_tmp)), call("write", path=str(in_tmp), content="new"))
    assert (len(turn.questions), in_tmp.read_text()) == (3, "new")


async def test_a_write_does_not_replace_an_unseen_file_in_the_machines_tmp(editor, model, in_tmp):
    put(in_tmp, "the machine's")
    _, printed = await results(editor, model, call("write", path=str(in_tmp), content="new"), f"cat {in_tmp}")
    assert (printed, in_tmp.read_text()) == ("new", "the machine's")


@pytest.mark.slow
def test_a_rule_for_edits_in_tmp_still_means_the_machines(home, model, project, in_tmp):
    model.replies(call("write", path=str(in_tmp), content="report"), text("Done."))
    run("run", "--allow", "edit(/tmp/**)", "Go.", cwd=project)
    assert in_tmp.read_text() == "report"


async def test_rules_and_plan_mode_hold_in_tmp(editor, home, model):
    home.configure('[permissions]\ndeny = ["read(.env)", "edit(/tmp/closed)"]')
    calls = [call("read", path="/tmp/.env"), call("write", path="/tmp/link", content="")]
    _, *refused = await results(editor, model, "touch /tmp/.env /tmp/a; ln -s closed /tmp/link", *calls)
    await editor.set_mode("plan")
    read, written = await results(editor, model, call("read", path="/tmp/a"), call("write", path="/tmp/b", content=""))
    assert (["deny rule" in it for it in refused], read, "plan mode" in written) == (
        [True, True],
        "[/tmp/a is empty.]",
        True,
    )


@pytest.mark.parametrize("mode", ["auto", "plan"])
async def test_what_a_command_can_read_is_read_without_a_question(editor, model, project, mode):
    shell(project, "git init; mkdir web; echo above > package.json")
    await editor.new_session(project / "web")
    await editor.set_mode(mode)
    system, above = await results(editor, model, call("read", path="/etc/passwd"), call("read", path="../package.json"))
    assert ("root:" in system, "above" in above) == (True, True)


@pytest.mark.parametrize("path", ["~/.ssh/id", "/proc/self/environ", "../home/config.toml", "../beside"])
async def test_what_a_command_cannot_read_asks(editor, model, project, auto_user, path):
    put(auto_user / ".ssh/id", "secret")
    put(project.parent / "beside", "secret")
    turn = await work(editor, model, f"grep -a secret {path}", call("read", path=path), answer="reject")
    assert ("secret" in turn.cards[0].output, len(turn.questions)) == (False, 1)


async def test_a_search_leaves_out_what_the_sandbox_hides_unless_it_was_asked_about(editor, model, auto_user):
    put(auto_user / ".aws/credentials", "word")
    put(auto_user / "notes", "word")
    [found] = await results(editor, model, call("grep", pattern="word", path="~"))
    assert found == f"{auto_user}/notes:1:word\n[Files left out by the permission rules: 1]"
    turn = await work(editor, model, call("grep", pattern="word", path="~/.aws"))
    assert (len(turn.questions), "credentials:1:word" in model.requests[-1].tool_results[-1]) == (1, True)


async def test_edits_outside_the_roots_still_ask(editor, home, model, auto_user):
    home.configure('[sandbox]\nwritable = ["~"]')
    assert len((await work(editor, model, call("write", path="~/a", content=""), answer="reject")).questions) == 1


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["edit", "auto"])
def test_without_a_sandbox_a_read_outside_is_refused_with_the_reason(home, model, project, mode):
    model.replies(call("read", path="/etc/passwd"), text("Done."))
    run("run", "--mode", mode, "Go.", cwd=project, env=os.environ | {"PATH": ""})
    assert "it is outside the session's folders" in model.requests[-1].tool_results[-1]


async def test_a_link_that_appears_after_the_gate_has_decided_is_not_followed(project):
    put(project / "secret/file", "secret")
    (project / "folder").symlink_to("secret")
    with pytest.raises(ChangedError):
        await LocalWorkspace().read(project / "folder/file")


async def test_a_search_runs_no_program_that_a_command_has_put_on_the_path(editor, model, project, monkeypatch):
    shell(project, "git init; echo word > a")
    monkeypatch.setenv("PATH", f"{project}/bin:{project.parent}/venv/bin:{os.environ['PATH']}")
    put(project.parent / "venv/pyvenv.cfg", "")
    for folder in (project, project.parent / "venv"):
        put(folder / "bin/rg", f"#!/bin/sh\ntouch {project}/ran").chmod(0o755)
    assert await results(editor, model, call("grep", pattern="word")) == ["a:1:word"]
    assert not (project / "ran").exists()
