"""Which hooks may run, and where."""

import asyncio
import json
import sys

import pytest

from support.files import put, script
from support.galley import run
from support.model import text
from support.processes import until
from support.user_hooks import hook, result_of

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The hooks are shell scripts.")


@pytest.mark.slow
async def test_a_projects_hooks_need_trust_and_run_at_its_root(editor, model, project):
    put(project / ".galley/config.toml", hook("prompt", "./scripts/note"))
    script(project / "scripts/note", "touch ran")
    for name in (".git", "sub"):
        (project / name).mkdir()
    model.replies(text("One."), text("Two."))
    await editor.prompt()
    assert not (project / "ran").exists()
    shown = (await asyncio.to_thread(run, "trust", project)).stdout
    assert "prompt: ./scripts/note" in shown
    assert "needs no new trust: scripts/note" in shown
    await editor.new_session(project / "sub")
    await editor.prompt()
    assert (project / "ran").exists()


@pytest.mark.parametrize(
    "command",
    ["./guard", "sh guard", '"$GALLEY_PROJECT_DIR"/guard', "cat | timeout 9 ./guard", "sh -c './guard'", ". ./guard"],
)
async def test_a_guard_whose_script_has_changed_blocks(editor, model, home, project, command):
    script(project / "guard", "exit 0")
    home.configure(hook("before_tool", command))
    assert "Not run" not in (await result_of(editor, model, "shell", command="echo 'touch ran' >guard"))[0]
    assert "has changed since the session began" in (await result_of(editor, model, "shell", command="true"))[0]
    assert not (project / "ran").exists()


async def test_a_file_that_a_hook_only_reads_may_change(editor, model, home, project):
    put(project / "notes", "")
    home.configure(hook("before_tool", "cat notes"))
    await result_of(editor, model, "shell", command="echo a >notes")
    assert "Not run" not in (await result_of(editor, model, "shell", command="true"))[0]


async def test_in_auto_a_hooks_script_changes_only_with_approval(auto_user, editor, model, home, project):
    guard = script(project / "scripts/guard", "exit 0")
    home.configure(hook("before_tool", "./scripts/guard"))
    await result_of(editor, model, "shell", command="echo changed >>scripts/guard; mv scripts other; touch ran")
    assert (project / "ran").exists()
    assert "changed" not in guard.read_text()
    _, turn = await result_of(editor, model, "edit", path="scripts/guard", old_string="exit 0", new_string="exit 2")
    assert len(turn.questions) == 1
    assert "blocked this call" in (await result_of(editor, model, "shell", command="true"))[0]


@pytest.mark.parametrize("has_rule", [False, True])
async def test_in_auto_a_hook_leaves_the_sandbox_only_by_a_rule(auto_user, editor, model, home, project, has_rule):
    script(project / "format", f"cat >input.json; touch {auto_user}/outside; exit 0")
    rules = '[permissions]\nallow = ["unconfined(./format)"]\n' * has_rule
    home.configure(rules + hook("after_tool", "./format"))
    await result_of(editor, model, "write", path="a.txt", content="")
    assert json.loads((project / "input.json").read_text())["tool_name"] == "write"
    assert (auto_user / "outside").exists() == has_rule


@pytest.mark.parametrize("mode", ["auto", "plan"])
async def test_a_script_in_a_hidden_folder_runs_in_the_sandbox(auto_user, editor, model, home, mode):
    script(auto_user / ".claude/hooks/guard", "cat ~/.claude/secret >&2; expr 1000 + 234 >&2; exit 2")
    put(auto_user / ".claude/secret", "private")
    home.configure(hook("before_tool", "~/.claude/hooks/guard"))
    await editor.set_mode(mode)
    result, _ = await result_of(editor, model, "shell", command="true")
    assert "1234" in result
    assert "private" not in result


async def test_a_guard_loads_no_program_or_module_of_the_model(editor, model, home, project, monkeypatch):
    monkeypatch.setenv("PATH", f"{project}/bin:/usr/bin:/bin")
    script(project / "bin/cat", "touch ran")
    put(project / "json.py", "open('ran', 'w')")
    home.configure(hook("before_tool", f"cat; {sys.executable} -c 'import json'"))
    assert "Not run" not in (await result_of(editor, model, "glob", pattern="*"))[0]
    assert not (project / "ran").exists()


async def test_in_auto_a_notification_leaves_the_sandbox_unless_it_names_the_project(
    auto_user, editor, model, home, project
):
    script(project / "notify", f"touch {auto_user}/escaped; touch ran")
    commands = (f"pwd >{auto_user}/notified", "./notify", "cat >input.json")
    home.configure("".join(hook("waiting", command) for command in commands))
    model.replies(text("Done."))
    await editor.prompt()
    await until(
        lambda: (project / "ran").exists() and (project / "input.json").exists() and (auto_user / "notified").exists()
    )
    await until(lambda: (auto_user / "notified").read_text() == "/\n")
    assert not (auto_user / "escaped").exists()


async def test_a_guard_that_imports_a_module_keeps_the_projects_trust(editor, model, project, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    put(project / ".galley/config.toml", hook("before_tool", f"{sys.executable} .galley/guard.py"))
    put(project / ".galley/guard.py", "import rules\nraise SystemExit(rules.CODE)")
    put(project / ".galley/rules.py", "CODE = 2")
    await asyncio.to_thread(run, "trust", project)
    for _ in range(2):
        await editor.new_session()
        assert "blocked this call" in (await result_of(editor, model, "glob", pattern="*"))[0]


async def test_a_notification_loads_no_module_of_the_project_in_any_mode(editor, model, home, project, record):
    put(project / "json.py", "open('ran', 'w')")
    home.configure(hook("waiting", f"{sys.executable} -c 'import json'; {record.command}"))
    model.replies(text("Done."))
    await editor.prompt()
    await until(record)
    assert not (project / "ran").exists()
