"""What must survive a power cut is synced, off the event loop, and a log that has lost its end says no untruth."""

import errno
import json
import os
import stat
import threading
from pathlib import Path

import pytest

from galley.agent.config.credentials import Keys
from galley.tools.workspace import disk
from support.editor import Refused
from support.files import put
from support.model import call, text
from support.zed_like import Buffers


class Syncs:
    """Notes what each file and folder held when it was last synced."""

    def __init__(self, monkeypatch):
        self.count, self.on_the_loop, self._synced = 0, 0, {}
        fsync = os.fsync

        def noting_fsync(descriptor):
            self.count += 1
            self.on_the_loop += threading.current_thread() is threading.main_thread()
            self._synced[os.fstat(descriptor).st_ino] = content(Path(f"/proc/self/fd/{descriptor}"))
            fsync(descriptor)

        monkeypatch.setattr(os, "fsync", noting_fsync)

    def survives(self, path, top):
        """Whether the file is synced as it is now, and so is each entry that leads to it from the folder `top`."""
        below_top = [it for it in (path, *path.parents) if top in it.parents]
        entries = all(
            self._synced.get(it.parent.stat().st_ino, {}).get(it.name) == it.stat().st_ino for it in below_top
        )
        return entries and self._synced.get(path.stat().st_ino) == content(path)


def content(path):
    return {entry.name: entry.inode() for entry in os.scandir(path)} if path.is_dir() else path.read_bytes()


@pytest.fixture
def syncs(monkeypatch):
    return Syncs(monkeypatch)


@pytest.mark.parametrize("through_the_editor", [False, True])
async def test_a_turn_is_synced_before_it_is_answered(editor, home, model, project, syncs, through_the_editor):
    if through_the_editor:
        await editor.initialize(fs={"readTextFile": True, "writeTextFile": True})
        Buffers(editor)
    old = put(project / "src/old.txt", "one")
    edit = call("edit", path="src/old.txt", old_string="one", new_string="two")
    model.replies(edit + call("write", path="new/deep/a.txt", content="a"), text("Done."))
    await editor.prompt()
    assert syncs.survives(home.logs[0], home.path)
    assert syncs.survives(old, old.parent)
    assert syncs.survives(project / "new/deep/a.txt", project)
    assert syncs.on_the_loop == 0
    await editor.prompt("/undo")
    assert syncs.survives(home.logs[0], home.path)
    assert syncs.survives(old, old.parent)


async def test_a_removal_is_synced(editor, model, project, syncs):
    model.replies(call("write", path="a.txt", content="a"), text("Done."))
    await editor.prompt()
    await editor.prompt("/undo")
    assert syncs.survives(project, project)


def test_a_backup_is_synced_before_its_file_is_overwritten(project, monkeypatch):
    (project / "twin").hardlink_to(path := put(project / "a.txt", "old"))
    seen = []
    monkeypatch.setattr(os, "fsync", lambda it: seen.append((stat.S_ISDIR(os.fstat(it).st_mode), path.read_text())))
    disk.write(path, b"new", disk.read(path).version)
    assert seen == [(False, "old"), (True, "old"), (False, "new")]


async def test_a_step_is_not_synced(editor, model, project, syncs):
    counts = []

    def step(request):
        counts.append(syncs.count)
        return call("read", path=put(project / f"{len(counts)}.txt", "a").name)

    model.replies(step, step, step, text("Done."))
    await editor.prompt()
    assert counts == [counts[0]] * 3


async def test_what_changes_a_session_between_turns_is_synced(editor, home, model, project, syncs):
    def all_is_synced():
        files = [file for log in home.logs for file in (log, log.with_name("listing.json"))]
        return all(syncs.survives(file, home.path) for file in files)

    model.replies(text("Hello."))
    await editor.prompt()
    await editor.set_mode("plan")
    for method in ("close", "set_title", "fork", "archive", "resume", "unarchive"):
        await editor.request(f"session/{method}", sessionId=editor.session, cwd=str(project), title="New")
        assert all_is_synced(), method
    await editor.request(
        "_galley/session/import", **await editor.request("_galley/session/export", sessionId=editor.session)
    )
    assert (len(home.logs), all_is_synced(), syncs.on_the_loop) == (3, True, 0)


async def test_settings_decisions_and_keys_are_synced(editor, home, syncs, tmp_path):
    await editor.new_session()
    await editor.request("_galley/config/upsert", key="mode", value="edit")
    assert syncs.survives(home.config, home.path)
    await editor.request("_galley/tools/permissions/set", sessionId=editor.session, rule="shell(ls)", effect="allow")
    assert syncs.survives(next(home.path.glob("projects/*.json")), home.path)
    assert syncs.on_the_loop == 0
    (keys := Keys(tmp_path / "first/use")).store("mock", "a-key", in_file=True)
    assert syncs.survives(keys.path, tmp_path)


@pytest.mark.parametrize(
    ("folder", "said"), [("home", "Cannot save the session"), ("project", "may not be on the disk")]
)
async def test_a_sync_that_fails_is_reported(editor, model, monkeypatch, tmp_path, folder, said):
    def fail(descriptor):
        if os.path.samestat(os.fstat(descriptor), (tmp_path / folder).stat()):
            raise OSError(errno.EIO, os.strerror(errno.EIO))

    model.replies(call("write", path="a.txt", content="a"), text("Done."))
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail)
        with pytest.raises(Refused, match=f"{said}.* Input/output error"):
            await editor.prompt()


@pytest.mark.parametrize("cause", ["a restart of the machine", "a damaged line"])
async def test_a_call_whose_start_may_be_lost_is_not_said_not_to_have_run(editor, home, model, cause):
    model.replies(call("shell", command="touch ran"), text("Done."), text("Back."))
    await editor.prompt()
    await editor.request("session/close", sessionId=editor.session)
    header, *records = map(json.loads, home.logs[0].read_text().splitlines())
    kept = records[: [record["entry"]["type"] for record in records].index("start")]
    if cause == "a restart of the machine":
        kept = [record | {"time": 1} for record in kept]
    lines = [*map(json.dumps, [header, *kept]), "\0\0\0" * (cause == "a damaged line")]
    home.logs[0].write_text("\n".join(lines))
    await editor.load(editor.session)
    await editor.prompt()
    assert "may have had" in model.requests[-1].tool_results[0]
    assert "may be missing" in "".join(model.requests[-1].user_texts)
