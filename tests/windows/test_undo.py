"""Undo and the trash, where Windows differs: names, files that are in use or read-only, and modes."""

import errno
import os
import stat
import time
from functools import partial
from pathlib import Path

from galley.agent.features.undo.repository import SnapshotRepository
from galley.tools.secrets import Secrets
from galley.tools.trash import Trash
from support.files import put
from support.galley import run, spawned
from support.model import call
from support.undo import contents, say, trashed, work
from support.windows import held_open

RENAME = """
import os
def rename(old, new):  # By way of a third name, which Wine needs.
    os.rename(old, "between"), os.rename("between", new)
"""


def running(project, code):
    """The command that runs this code."""
    put(project.parent / "script.py", code)
    return "python ../script.py"


async def test_a_commands_renames_are_undone_and_redone(editor, home, model, project):
    put(project / ".gitattributes", "* text=auto\n")
    for name in ("README.md", "src/deep/a.py", "run.bat", "in use", "notes"):
        put(project / name, f"{name}\r\nwith both endings\n")
    before = contents(project)
    steps = 'rename("README.md", "readme.md"), rename("src", "Src"), rename("Src/deep", "Src/Deep")'
    misnamed = Path(f"\\\\?\\{project}\\notes.")  # Without the prefix, this is the file `notes`.
    more = f'rename("run.bat", "go.bat"), open({str(misnamed)!r}, "w").close()'
    with held_open(project / "in use", shares=0):
        turn = await work(editor, model, running(project, f"{RENAME}\n{steps}\n{more}"))
    assert "will not cover" not in turn.text
    misnamed.unlink()
    after = contents(project)
    assert sorted(after) == [".gitattributes", "Src/Deep/a.py", "go.bat", "in use", "notes", "readme.md"]
    assert "moved Src/Deep to Src/deep" in await say(editor, "/undo")
    assert contents(project) == before
    await say(editor, "/redo")
    assert (contents(project), trashed(home)) == (after, [])


async def test_a_patch_is_undone_once_its_file_is_closed(home, model, project):
    home.configure(facts="apply_patch = true")
    put(project / "README.md", "old\r\n"), put(project / "run.bat", "echo\r\n")
    before = contents(project)
    lines = ["*** Update File: README.md", "*** Move to: readme.md", "@@", "-old", "+new", "*** Delete File: run.bat"]
    lines += ["*** Add File: a.txt", "+a", "*** Add File: new/z.txt", "+z"]
    async with spawned(project) as editor:
        await editor.initialize()
        await work(editor, model, call("apply_patch", input="\n".join(["*** Begin Patch", *lines, "*** End Patch"])))
        after = contents(project)
        assert sorted(after) == ["a.txt", "new/z.txt", "readme.md"]

        # The first stops the undo before it begins. The second lets it read the file, but not move it.
        for name, holding in [
            ("new/z.txt", partial(held_open, shares=0)),
            ("new/z.txt", open),
            ("a.txt", open),
            ("readme.md", open),
        ]:
            with holding(project / name):
                answer = await say(editor, "/undo")
            assert "Nothing was changed" in answer
            assert f"{name}: " in answer
            assert "is open in another program, or you lack the right to it" in answer
            assert contents(project) == after
        for command, expected in [("/undo", before), ("/redo", after)]:
            await say(editor, command)
            assert contents(project) == expected
    assert [*home.path.glob("checkpoints/journals/*")] == []


def test_the_trash_takes_and_restores_read_only_files_from_another_drive(home, project, monkeypatch):
    def rename_between_drives(source, target):
        raise OSError(errno.EXDEV, "The system cannot move the file to a different disk drive")

    put(project / "dos/a.txt", b"ends with Ctrl-Z\x1a")
    put(project / "objects/locked", "read-only").chmod(stat.S_IREAD)
    put(project / "locked", "read-only").chmod(stat.S_IREAD)
    before, batch = contents(project), Trash(home.path).batch("undo")
    monkeypatch.setattr(Path, "rename", rename_between_drives)
    for name in ("dos/a.txt", "objects", "locked"):
        batch.take(project, project / name)
    assert (contents(project), trashed(home)) == ({}, sorted((name, data) for name, (_, data) in before.items()))
    assert "dos/a.txt, locked, objects/locked" in run("trash", "list").stdout
    assert run("trash", "restore", batch.id).returncode == 0
    assert contents(project) == before


async def test_read_only_files_expire_from_the_trash_and_the_snapshots(home, project, monkeypatch):
    put(project / "locked", "read-only").chmod(stat.S_IREAD)
    (trash := Trash(home.path)).batch("undo").take(project, project / "locked")
    put(home.path / "git/objects/ab/cdef", "read-only").chmod(stat.S_IREAD)
    await SnapshotRepository(home.path / "git", None, Secrets()).prune(time.time())
    monkeypatch.setattr(time, "time", lambda: 2**33)
    trash.remove_expired()
    assert (os.path.lexists(home.path / "git"), [*trash.folder.iterdir()]) == (False, [])
