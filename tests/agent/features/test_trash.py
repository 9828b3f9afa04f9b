import json
import os
import re
import shutil
import tempfile
import time
from pathlib import Path

import pytest

from galley.agent.features.undo import retention
from galley.tools import trash
from support.files import put
from support.galley import in_process, run
from support.model import call
from support.outside import missing, program
from support.processes import until
from support.undo import contents, say, shell, trashed, work

program("git")


async def discard(editor, model, *calls):
    """Have a turn made and undone. Returns the id of its entry in the trash."""
    await work(editor, model, *calls)
    return re.search("/trash restore (\\w+)", await say(editor, "/undo"))[1]


def edit_entry(home, entry, **fields):
    file = home.path / "trash" / entry / "entry.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | fields))


async def test_files_are_listed_and_restored_with_their_modes(editor, model, project):
    assert "has nothing" in await say(editor, "/trash")
    entry = await discard(editor, model, "mkdir d; echo a > d/a; chmod 700 d/a; ln -s d link; touch x y")
    assert re.search(f"{entry} .* by undo, kept until .*: d/a, link, x and 1 more\n", await say(editor, "/trash"))
    assert "\nd/a\nlink\nx\ny\n" in await say(editor, f"/trash {entry[:5]}")
    assert f"restored {project / 'd/a'}" in await say(editor, f"/trash Restore {entry[:5].upper()}")
    assert (contents(project)["d/a"], (project / "link").readlink()) == ((0o100700, b"a\n"), Path("d"))
    assert "has nothing" in await say(editor, "/trash")


@pytest.mark.slow
async def test_the_command_line_lists_and_restores_and_keeps_what_is_in_the_way(editor, home, model, project):
    assert run("trash", "list").stderr == "The trash is empty.\n"
    entry = await discard(editor, model, call("write", path="a", content="theirs"))
    put(project / "a", "mine")
    assert run("trash", "list").stdout.startswith(entry)
    restored = run("trash", "restore", entry)
    assert (restored.returncode, "in the way are now in the trash" in restored.stdout) == (0, True)
    assert ((project / "a").read_text(), trashed(home)) == ("theirs", [("a", b"mine")])


@pytest.mark.slow
@pytest.mark.parametrize(
    "obstacle", ["mkdir -p d/a; touch d/a/mine", "touch d", "mkdir ../elsewhere; ln -s ../elsewhere d"]
)
async def test_a_file_that_cannot_go_back_stays_in_the_trash(editor, home, model, project, obstacle):
    entry = await discard(editor, model, "mkdir d; echo a > d/a; echo b > b")
    shell(project, obstacle)
    restored = run("trash", "restore", entry)
    assert (restored.returncode, "could not restore" in restored.stdout) == (1, True)
    assert ((project / "b").exists(), trashed(home)) == (True, [("d/a", b"a\n")])


@pytest.mark.parametrize(
    ("argument", "answer"),
    [("restore", "Use `/trash`"), ("restore ../x", "has no entry"), ("a b c", "Use `/trash`"), ("restore a", "a1, a2")],
)
async def test_a_wrong_argument_restores_nothing(editor, home, model, project, argument, answer):
    for name in ("a2", "a1"):
        (home.path / "trash" / await discard(editor, model, "touch a")).rename(home.path / "trash" / name)
    assert answer in await say(editor, f"/trash {argument}")
    assert contents(project) == {}


async def test_a_copy_that_a_kill_cut_short_is_not_restored(editor, home, model, project):
    entry = await discard(editor, model, "touch a")
    put(home.path / "trash" / entry / "files/.galley-0123456789ab.tmp", "half")
    await say(editor, f"/trash restore {entry}")
    assert list(contents(project)) == ["a"]


async def test_entries_leave_when_they_expire_but_one_of_a_newer_format_stays(editor, home, model, monkeypatch):
    monkeypatch.setattr(retention, "INTERVAL", 0)
    old, newer, young = [await discard(editor, model, f"touch {name}") for name in "abc"]
    edit_entry(home, old, expires=time.time() - 1)
    edit_entry(home, newer, expires=time.time() - 1, version=2)
    await editor.new_session()
    await work(editor, model, "touch d")
    await until(lambda: {entry.name for entry in (home.path / "trash").iterdir()} == {newer, young})


async def test_past_the_size_limit_the_oldest_entries_get_a_day_and_the_user_is_told(editor, home, model, monkeypatch):
    monkeypatch.setattr(trash, "MAX_GIB", 5000 / 2**30)
    oldest = await discard(editor, model, "seq 999 > a")
    await work(editor, model, "seq 999 > b")
    assert f"these entries leave it within a day: {oldest}. " in await say(editor, "/undo")
    days_left = [round((it.expires - time.time()) / trash.DAY) for it in trash.Trash(home.path).entries()]
    assert days_left == [30, 1]
    monkeypatch.setattr(trash, "MAX_GIB", 1)
    await say(editor, "/trash")
    assert all(it.expires > time.time() + 29 * trash.DAY for it in trash.Trash(home.path).entries())


async def test_the_trash_can_be_on_another_file_system(home, model, project):
    if not os.access("/dev/shm", os.W_OK) or Path("/dev/shm").stat().st_dev == project.stat().st_dev:
        missing("needs /dev/shm as a second file system")
    data = Path(tempfile.mkdtemp(dir="/dev/shm"))
    try:
        async with in_process(project, data=data) as editor:
            await work(editor, model, "echo a > a; chmod 700 a; ln -s none link")
            made = contents(project)
            await say(editor, "/undo")
            assert contents(project) == {}
            await say(editor, f"/trash restore {next(data.glob('trash/*')).name}")
            assert contents(project) == made
    finally:
        shutil.rmtree(data)
