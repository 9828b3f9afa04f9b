"""Undo after a kill, a power cut or a full disk."""

import asyncio
import json
import os
import random
import re
import resource
import shutil
import subprocess
import sys
from itertools import product

import pytest

from galley.agent.features.undo.journal import Journal
from galley.tools.repository import content_id
from support.files import put
from support.galley import in_process, spawned
from support.model import call
from support.outside import ROOT, program
from support.processes import until
from support.undo import contents, say, shell, work
from support.zed_like import Buffers, saved_earlier

program("git")


STORE_FILES = ["modes", "HEAD", "index", "info/attributes", "refs/kept/*", "objects/??/*"]
BLOB = content_id(b"old\r\n")


@pytest.mark.parametrize(
    ("files", "damage"), [*product(STORE_FILES, [b"", b"garbage"]), (f"objects/{BLOB[:2]}/{BLOB[2:]}", b"")]
)
async def test_a_damaged_store_harms_no_later_session(editor, home, model, project, files, damage):
    shell(project, r"echo '* text' > .gitattributes; printf 'old\r\n' > a; chmod 600 a")
    before = contents(project)
    await work(editor, model, "true")
    await editor.request("session/close", sessionId=editor.session)
    for file in list(home.path.glob(f"checkpoints/*/git/{files}")):
        file.unlink()
        file.write_bytes(damage)
    await editor.new_session()
    assert (await work(editor, model, "rm a")).text == "Done."
    await say(editor, "/undo")
    assert contents(project) == before


async def test_checkpoints_from_before_the_damage_still_undo(editor, home, model, project):
    put(project / "a", "old")
    await work(editor, model, "rm a")
    [modes] = home.path.glob("checkpoints/*/git/modes")
    modes.write_text("")
    await work(editor, model, "touch b")
    assert len(list(home.path.glob("checkpoints/*/damaged-*"))) == 1
    for _ in range(2):
        await say(editor, "/undo")
    assert [(name, data) for name, (_, data) in contents(project).items()] == [("a", b"old")]


async def test_a_store_that_undo_finds_damaged_is_made_anew(editor, home, model, project):
    put(project / "a", "old")
    await work(editor, model, "echo new > a")
    blob = content_id(b"old")
    [stored] = home.path.glob(f"checkpoints/*/git/objects/{blob[:2]}/{blob[2:]}")
    stored.unlink()
    stored.write_text("garbage")
    assert "saved copy is damaged" in await say(editor, "/undo")
    put(project / "a", "old")
    await work(editor, model, "rm a")
    await say(editor, "/undo")
    assert (project / "a").read_text() == "old"


@pytest.mark.parametrize(
    ("files", "reason"),
    [("versions/*", "copy is damaged"), ("versions/*.chunks", "copy is damaged"), ("steps/*", "checkpoint is damaged")],
)
async def test_a_damaged_copy_is_never_written_and_is_not_reused(editor, home, model, project, files, reason):
    edit, rest = call("edit", path="a", old_string="old", new_string="new"), "." * 300_000
    put(project / "a", f"old{rest}")
    await work(editor, model, edit)
    for file in home.path.glob(f"checkpoints/*/{files}"):
        file.write_text("")
    assert reason in await say(editor, "/undo")
    assert (project / "a").read_text() == f"new{rest}"
    put(project / "a", f"old{rest}")
    await work(editor, model, edit)
    await say(editor, "/undo")
    assert (project / "a").read_text() == f"old{rest}"


async def test_no_snapshot_fills_the_disk_and_commands_are_covered_once_there_is_room(
    editor, model, project, monkeypatch
):
    put(project / "a", "x" * 1000)
    nearly_full = shutil.disk_usage(project)._replace(free=1500)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: nearly_full)
        for change in ("true", call("edit", path="a", old_string="x" * 1000, new_string="y" * 1000)):
            assert "over half of the free space" in (await work(editor, model, change)).text
    assert "From here on" in (await work(editor, model, "rm a")).text
    assert "restored a" in await say(editor, "/undo")


@pytest.mark.slow
async def test_the_user_is_told_before_an_edit_whose_checkpoint_does_not_fit(home, model, project):
    put(project / "a", random.Random(0).randbytes(60_000).hex())
    async with spawned(project) as editor:
        await work(editor, model)
        resource.prlimit(editor.process.pid, resource.RLIMIT_FSIZE, (30_000, resource.RLIM_INFINITY))
        turn = await work(
            editor, model, call("edit", path="a", old_string=(project / "a").read_text()[:40], new_string="")
        )
    updates = [
        update.get("status") or update.get("content")
        for update in turn.updates("agent_message_chunk", "tool_call_update")
    ]
    [told] = [at for at, it in enumerate(updates) if "/undo will not cover this change" in str(it)]
    assert told < updates.index("in_progress")
    assert not list(home.path.glob("checkpoints/*/versions/.*"))


async def undo_until_second_write(editor, model, project):
    """Begin an undo of three edits and a new file, and keep it waiting in its second write."""
    await editor.initialize(fs={"readTextFile": True, "writeTextFile": True})
    buffers = Buffers(editor)
    for name in "abc":
        saved_earlier(project / name, b"old")
    edits = [call("edit", path=name, old_string="old", new_string="new") for name in "abc"]
    await work(editor, model, *edits, call("write", path="d/new", content="new"), prompt="One.")
    after, save, release = contents(project), editor.handlers["fs/write_text_file"], asyncio.Event()

    async def save_only_once(request):
        if buffers.writes[-1] == "old":
            await release.wait()
        return save(request)

    editor.handlers["fs/write_text_file"] = save_only_once
    undoing = editor.begin("/undo")
    await until(lambda: len(editor.seen().params("fs/write_text_file")) == 6)
    return after, undoing, release


@pytest.mark.slow
@pytest.mark.parametrize("is_same_session", [True, False])
async def test_an_undo_that_is_killed_half_way_is_taken_back(home, model, project, is_same_session):
    async with spawned(project) as doomed:
        after, undoing, _ = await undo_until_second_write(doomed, model, project)
        doomed.process.kill()
        await asyncio.gather(undoing, return_exceptions=True)
    assert contents(project) != after
    async with in_process(project) as without_a_prompt:
        await without_a_prompt.new_session()
    async with in_process(project) as editor:
        await (editor.load(doomed.session) if is_same_session else editor.new_session())
        assert "stopped in the middle of an earlier /undo" in (await work(editor, model, prompt="Two.")).text
        assert contents(project) == after
        assert model.requests[-1].user_texts[0] == ("One." if is_same_session else "Two.")
    assert not list(home.path.glob("checkpoints/journals/*"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("meanwhile", "names"),
    [("sleep 0.05; for f in a b c; do printf old > $f; done", "a c"), ("rm -r ../home/trash", "c d/new")],
)
async def test_what_cannot_be_put_back_after_a_kill_is_named(home, model, project, meanwhile, names):
    async with spawned(project) as doomed:
        _, undoing, _ = await undo_until_second_write(doomed, model, project)
        doomed.process.kill()
        await asyncio.gather(undoing, return_exceptions=True)
    shell(project, meanwhile)
    async with in_process(project) as editor:
        told = (await work(editor, model)).text
    assert (project / "c").read_text() == (project / "a").read_text().replace("new", "old") == "old"
    assert re.findall(r"(\S+): it has been changed since, or", told) == names.split()


async def test_a_merge_that_cannot_be_tried_is_not_called_a_conflict(editor, model, project, monkeypatch):
    put(project / "a", "old\n")
    await work(editor, model, call("edit", path="a", old_string="old", new_string="new"))
    put(project / "a", "new\n\n\nmine\n")
    monkeypatch.setenv("PATH", "")
    assert "a: git is not installed" in await say(editor, "/undo")


async def test_a_new_session_leaves_an_undo_alone_that_is_still_running(editor, model, project):
    _, undoing, release = await undo_until_second_write(editor, model, project)
    async with in_process(project) as other:
        assert (await work(other, model)).text == "Done."
    release.set()
    await undoing
    assert [data for _, data in contents(project).values()] == [b"old"] * 3


async def test_an_undo_that_is_killed_after_its_last_file_is_finished(editor, home, model, project, monkeypatch):
    await work(editor, model, "touch a", prompt="One.")
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "remove", lambda _: None)
        await say(editor, "/undo")
    await editor.request("session/close", sessionId=editor.session)
    log = home.logs[0].read_text()
    home.logs[0].write_text(log[: log.rindex("\n", 0, log.index('"rewind"')) + 1])
    await editor.load(editor.session)
    assert "It is now complete" in (await work(editor, model, prompt="Two.")).text
    await editor.request("session/close", sessionId=editor.session)
    await editor.load(editor.session)
    await work(editor, model, prompt="Three.")
    assert (model.requests[-1].user_texts, contents(project)) == (["Two.", "Three."], {})


@pytest.mark.slow
def test_no_content_is_lost_in_seeded_sequences_of_turns_saves_kills_and_undos(tmp_path):
    command = [sys.executable, "-m", "support.undo_sequences", "0", "30", tmp_path]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT / "tests")}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    counts = json.loads(done.stdout)
    assert all(counts[it] for it in ("/undo changed files", "/redo changed files", "killed undos rolled back"))
