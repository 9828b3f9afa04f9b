import asyncio
import json
import shutil

import pytest

from galley.agent.core.feature import Hook, Phase
from galley.agent.features.undo import checkpoints, git, snapshots
from galley.tools.workspace import sandbox
from support.galley import KEY, in_process, spawned
from support.model import call
from support.outside import missing, program
from support.processes import until
from support.undo import say, work

program("git")
LINES = "".join(f"line {number}\n" for number in range(9))


@pytest.fixture
def notes(project):
    (project / "notes").write_text(LINES)
    return project / "notes"


def change(path, old, new):
    path.write_text(path.read_text().replace(old, new))


async def test_turns_are_undone_and_redone_in_a_row_until_a_new_prompt(editor, model, project):
    file = project / "a"
    assert "no turn" in await say(editor, "/undo")
    await work(editor, model, call("write", path="a", content="1\n"), prompt="One.")
    await work(editor, model, "echo 2 > a", "echo 3 > a", prompt="Two.")
    for command, content in [("/undo", "1\n"), ("/undo", None), ("/redo", "1\n"), ("/redo", "3\n"), ("/redo", "3\n")]:
        await say(editor, command)
        assert (file.read_text() if file.exists() else None) == content
    await say(editor, "/undo")
    await work(editor, model, prompt="Three.")
    assert model.requests[-1].user_texts == ["One.", "Three."]
    assert "nothing to redo" in await say(editor, "/redo")


async def test_what_the_user_saves_during_and_after_a_turn_is_kept(editor, model, notes):
    def save_and_allow(request):
        change(notes, "line 4", "during") if "first" in notes.read_text() else None
        return {"outcome": {"outcome": "selected", "optionId": "allow"}}

    edits = ["sed -i.bak 's/line 0/first/' notes", "sed -i.bak 's/line 2/second/' notes"]
    await work(editor, model, *(f"{edit}; rm notes.bak" for edit in edits), answer=save_and_allow)
    change(notes, "line 8", "after")
    both = notes.read_text()
    await say(editor, "/undo")
    assert notes.read_text() == LINES.replace("line 4", "during").replace("line 8", "after")
    await say(editor, "/redo")
    assert notes.read_text() == both


async def test_a_conflict_changes_nothing_and_names_the_file(editor, model, project, notes):
    await work(editor, model, "echo theirs > notes; touch other")
    notes.write_text("mine\n")
    assert "notes: it has been changed since" in await say(editor, "/undo")
    assert "Took back" in await say(editor, "/undo keep-files")
    assert (notes.read_text(), (project / "other").exists()) == ("mine\n", True)


async def test_diff_shows_a_commands_changes_as_text_without_secrets(editor, home, model, project):
    home.configure('[permissions]\ndeny = ["read(./private)"]')
    (project / "make").write_text(f"echo '```' > a; echo {KEY} >> a; echo hush > private; seq 20000 > z")
    await work(editor, model, "sh make")
    shown = await say(editor, "/diff")
    assert "created a\ncreated private" in shown
    assert "````diff\n--- a/a\n+++ b/a\n@@ -0,0 +1,2 @@\n+```\n+[key hidden" in shown
    assert "hush" not in shown
    assert "The rest is left out.]\n````\n\nNot covered" in shown


async def test_an_edit_to_an_ignored_file_is_undone_with_no_snapshot(editor, home, model, project):
    (project / ".gitignore").write_text("*.log")
    await work(editor, model, call("write", path="logs/a.log", content="a"))
    assert "removed logs/a.log" in await say(editor, "/undo")
    assert not (project / "logs").exists()
    assert not list(home.path.glob("checkpoints/*/git"))


async def test_a_command_runs_though_its_folder_is_too_big_and_that_is_said(editor, model, project, monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_NEW_FILES", 0)
    (project / "many").touch()
    assert (await work(editor, model, "touch a", "touch b")).text.count("will not cover") == 1
    assert "it has over 0 new files" in await say(editor, "/undo")
    assert (project / "b").exists()


async def test_without_git_edits_are_still_undone(editor, model, project, monkeypatch):
    monkeypatch.setattr(git, "find_program", lambda name, project: None)
    await work(editor, model, "touch a", call("write", path="b", content="b"))
    assert "git is not installed" in await say(editor, "/undo")
    assert [path.name for path in project.iterdir()] == ["a"]


async def test_a_cancelled_command_is_undone_in_a_fork(editor, model, project, notes):
    model.replies(call("shell", command="rm notes; sleep 60"))
    await editor.new_session()
    running = editor.begin()
    await until(lambda: not notes.exists())
    editor.cancel()
    await running
    fork = await editor.request("session/fork", sessionId=editor.session, cwd=str(project), mcpServers=[])
    await editor.begin("/undo", fork["sessionId"])
    assert notes.read_text() == LINES


@pytest.mark.slow
async def test_a_command_cut_short_by_a_kill_is_undone_and_later_work_is_kept(home, model, project, notes):
    model.replies(call("shell", command="echo lost > notes; sleep 2"))
    async with spawned(project) as doomed:
        await doomed.initialize()
        await doomed.new_session()
        running = doomed.begin()
        await until(lambda: notes.read_text() == "lost\n")
        doomed.process.kill()
        await asyncio.gather(running, return_exceptions=True)
    await asyncio.sleep(3 * checkpoints.HEARTBEAT)
    (project / "later").write_text("mine")
    async with in_process(project) as editor:
        await editor.load(doomed.session)
        assert "later: it changed after" in await say(editor, "/undo")
    assert (notes.read_text(), (project / "later").read_text()) == (LINES, "mine")


async def test_a_session_from_elsewhere_moves_only_its_conversation(editor, home, model, project):
    await work(editor, model, "touch a")
    shutil.rmtree(home.path / "checkpoints")
    answer = await say(editor, "/undo")
    assert "Took back the last turn. No file was changed." in answer
    assert "made elsewhere" in answer
    assert (project / "a").exists()


async def test_a_log_cannot_point_undo_at_a_step_of_its_own_making(editor, home, model, project, notes):
    await work(editor, model, "touch a")
    await editor.request("session/close", sessionId=editor.session)
    forged = {"edits": [{"name": "notes", "mode": 0o100644, "before": "", "after": None}]}
    (project / "step").write_text(json.dumps(forged))
    notes.unlink()
    [step] = home.path.glob("checkpoints/*/steps/*")
    change(home.logs[0], step.name, str(project / "step"))
    await editor.load(editor.session)
    assert "made elsewhere" in await say(editor, "/undo")
    assert not notes.exists()


async def test_a_command_in_a_read_only_sandbox_takes_no_snapshot(editor, home, model):
    if problem := sandbox.problem():
        missing(problem)
    await editor.set_mode("plan")
    assert (await work(editor, model, "true")).cards[0].status == "completed"
    assert not (home.path / "checkpoints").exists()


async def test_later_hooks_know_the_files_that_commands_changed(home, model, project):
    changed = []

    class Witness(Hook):
        phase = Phase.CHECK

        async def after_turn(self, turn, outcome):
            changed.extend(turn.changed_files)

    async with in_process(project, more_parts=[Witness()]) as editor:
        await work(editor, model, "touch made")
    assert changed == [project / "made"]
