"""Undo never destroys the only copy of anything, and takes back only what the turn did."""

import asyncio
import os
import subprocess

import pytest

from galley.agent.features.undo import background, checkpoints, snapshots
from support.files import put
from support.galley import GALLEY, in_process, spawned
from support.model import call, text
from support.outside import missing, program
from support.processes import until
from support.undo import contents, say, shell, trashed, work
from support.zed_like import Buffers, saved_earlier

program("git")


@pytest.fixture(autouse=True)
def huge_is_small(monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_FILE_MIB", 0.002)


@pytest.fixture
def mixed(project):
    """A project with an ignored folder, a huge file, and a folder that holds both a plain and an ignored file."""
    shell(project, "printf 'data/\n*.o\n' > .gitignore; mkdir data src; echo 1 > data/one; seq 999 > data/two")
    shell(project, "seq 999 > big; echo c > src/a.c; echo o > src/a.o; echo notes > notes")
    shell(project, "git init --template=; git init --template= lib; echo lib > lib/file")
    return contents(project)


@pytest.mark.parametrize(
    ("commands", "line"),
    [
        (["mv data dataset"], "moved dataset to data"),
        (["mkdir -p a/b; mv big a/b/c"], "moved a/b/c to big"),
        (["mv src new"], "moved new/a.o to src/a.o"),
        (["mv .git .git.bak"], "moved .git.bak to .git"),
        (["mv lib vendor"], "moved vendor/.git to lib/.git"),
        (["mv notes readme"], "moved readme to notes"),
        (["mv big notes"], "moved notes to big\nrestored notes"),
        (["mv big big2; mv src/a.o big"], "moved big to src/a.o\nmoved big2 to big"),
        (["mv data dataset", "echo 2 >> dataset/one", "mv dataset/two two"], "moved two to dataset/two"),
    ],
)
async def test_a_move_is_undone_and_redone_as_a_move(editor, model, project, mixed, commands, line):
    await work(editor, model, *commands)
    after = contents(project)
    assert line in await say(editor, "/undo")
    assert contents(project) == mixed
    await say(editor, "/redo")
    assert contents(project) == after


async def test_a_new_folder_is_not_taken_for_the_removed_one_whose_inode_it_got(editor, model, project, mixed):
    await work(editor, model, "rm -r data; mkdir other; echo new > other/file")
    answer = await say(editor, "/undo")
    assert "removed other/file" in answer
    assert "data: it was removed, and Galley has no copy" in answer


async def test_a_moved_folder_is_recognised_though_a_file_was_added(editor, model, project, mixed):
    await work(editor, model, "mv data dataset; echo hi > dataset/README")
    await say(editor, "/undo")
    assert contents(project).keys() == {*mixed, "data/README"}


@pytest.mark.parametrize("meanwhile", ["rm old; echo mine > old", "mv old mine"])
async def test_only_the_very_file_is_moved_back(editor, model, project, mixed, meanwhile):
    await work(editor, model, "mv big old")
    shell(project, meanwhile)
    before = contents(project)
    assert "old: it has changed or gone, so it was not moved" in await say(editor, "/undo")
    assert contents(project) == before


async def test_a_move_back_never_replaces_what_is_there_now(editor, model, project, mixed):
    await work(editor, model, "mv big old")
    (project / "big").write_text("mine")
    assert "old: it was not moved, because something else is at" in await say(editor, "/undo")
    assert contents(project)["old"] == mixed["big"]
    assert (project / "big").read_text() == "mine"


@pytest.mark.parametrize(
    ("setup", "command", "name"),
    [
        ("", "gzip big", "big.gz"),
        ("", "mv data/one one", "one"),
        ("echo only > ../thesis", "mv ../thesis .", "thesis"),
        ("git add notes; git commit -m A; echo only >> notes; git stash", "git stash pop", "notes"),
    ],
)
async def test_the_only_copy_is_in_the_trash_after_a_new_prompt(
    editor, home, model, project, mixed, setup, command, name
):
    shell(project, setup)
    await work(editor, model, command)
    only = (project / name).read_bytes()
    answer = await say(editor, "/undo")
    await work(editor, model)
    [files] = home.path.glob("trash/*/files")
    assert (f"`{files}`" in answer, trashed(home)) == (True, [(name, only)])
    await say(editor, f"/trash restore {files.parent.name}")
    assert (project / name).read_bytes() == only


async def test_redo_keeps_what_it_removes_too(editor, home, model, project):
    put(project / "a", "old\n")
    await work(editor, model, "rm a")
    await say(editor, "/undo")
    assert "/trash restore" in await say(editor, "/redo")
    assert trashed(home) == [("a", b"old\n")]


async def test_both_the_unsaved_text_and_the_file_under_it_are_kept(editor, home, model, project):
    await editor.initialize(fs={"readTextFile": True, "writeTextFile": True})
    buffers, file = Buffers(editor), saved_earlier(project / "a", b"1\n2\n3\n4\n")
    await work(editor, model, call("edit", path="a", old_string="1", new_string="one"))
    os.utime(file, (1, 1))
    buffers.held[file] = "one\n2\n3\nunsaved\n"
    await say(editor, "/undo")
    assert file.read_text() == "1\n2\n3\nunsaved\n"
    assert trashed(home) == [("a", b"one\n2\n3\n4\n"), ("a", b"one\n2\n3\nunsaved\n")]


async def test_nothing_is_removed_or_overwritten_while_the_trash_cannot_take_it(editor, home, model, project):
    put(project / "a", "old\n")
    await work(editor, model, "echo new > a; touch b")
    (home.path / "trash").write_text("a file, where the folder belongs")
    before = contents(project)
    assert "Nothing was changed" in await say(editor, "/undo")
    assert contents(project) == before


@pytest.mark.parametrize("change", ["echo new >> a", call("edit", path="a", old_string="old", new_string="new")])
async def test_a_change_to_two_hard_links_is_undone_and_they_stay_linked(editor, model, project, change):
    shell(project, "echo old > a; ln a b")
    await work(editor, model, change)
    assert "Took back" in await say(editor, "/undo")
    assert ((project / "b").read_text(), (project / "a").samefile(project / "b")) == ("old\n", True)


@pytest.mark.parametrize("original", ["../original", "original"])
async def test_undo_does_not_write_through_a_hard_link_that_the_turn_made(editor, model, project, original):
    shell(project, f"echo original > {original}; echo copy > copy")
    await work(editor, model, f"ln -f {original} copy")
    assert "copy: it is no longer a hard link" in await say(editor, "/undo")
    assert [(project / name).read_text() for name in (original, "copy")] == ["original\n", "copy\n"]


def run_under(wrapper, project, prompt, *flags):
    """`galley run`, inside a program that changes what it may do."""
    if subprocess.run([program(wrapper[0]), *wrapper[1:], "true"], capture_output=True).returncode:
        missing(f"needs `{' '.join(wrapper)}` to work")
    command = [*wrapper, GALLEY, "run", "--mode", "unrestricted", *flags, prompt]
    return subprocess.run(command, cwd=project, input="", capture_output=True, text=True, check=True).stdout


@pytest.mark.slow
def test_the_files_of_a_folder_that_was_unreadable_are_left_alone(home, model, project):
    without_roots_rights = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.getuid() == 0 else ["env"]
    shell(project, "mkdir private listed; echo 1 > private/key; echo 2 > listed/key; chmod 0 private; chmod 400 listed")
    model.replies(call("shell", command="chmod 700 private listed"), text("Done."))
    run_under(without_roots_rights, project, "Go.")
    answer = run_under(without_roots_rights, project, "/undo", "--continue")
    assert sorted(contents(project)) == ["listed/key", "private/key"]
    assert "private/key: Galley has no earlier copy, because it was unreadable" in answer


@pytest.mark.slow
def test_the_files_of_a_folder_that_the_turn_mounted_are_left_alone(home, model, project):
    put(project.parent / "volume/file", "only")
    model.replies(call("shell", command="mkdir 'my mnt'; mount --bind ../volume 'my mnt'"), text("Done."))
    then_undo = '"$@" && "$1" run --continue /undo'
    answer = run_under(["unshare", "--map-root-user", "--mount", "sh", "-c", then_undo, "sh"], project, "Go.")
    assert (project.parent / "volume/file").exists()
    assert "my mnt/file: it is in a folder that was mounted" in answer


@pytest.mark.parametrize("theirs", [call("write", path="theirs", content="b"), "echo b > theirs"])
async def test_what_another_session_writes_during_a_command_is_left_alone(editor, model, project, theirs):
    (project / "sub").mkdir()
    model.replies(call("shell", command="touch ../begun; until [ -e ../end ]; do sleep 0.01; done; touch ours"))
    await editor.new_session()
    running = editor.begin()
    await until((project.parent / "begun").exists)
    async with in_process(project / "sub") as other:
        await work(other, model, theirs)
    model.replies(text("Done."))
    (project.parent / "end").touch()
    await running
    assert "sub/theirs: another session changed it" in await say(editor, "/undo")
    assert list(contents(project)) == ["sub/theirs"]


@pytest.mark.slow
async def test_a_folder_that_the_user_moves_in_after_a_kill_is_left_alone(home, model, project):
    put(project.parent / "mine/deep/thesis", "only")
    edited = put(project / "src/a", "old")
    model.replies(call("shell", command="echo new > src/a; touch made; sleep 1"))
    async with spawned(project) as doomed:
        await doomed.initialize()
        await doomed.new_session()
        running = doomed.begin()
        await until((project / "made").exists)
        doomed.process.kill()
        await asyncio.gather(running, return_exceptions=True)
    await asyncio.sleep(3.2 * checkpoints.HEARTBEAT)
    (project.parent / "mine").rename(project / "mine")
    put(project / "src/.a.swp", "").unlink()
    async with in_process(project) as editor:
        await editor.load(doomed.session)
        assert "mine/deep/thesis: it changed after the command had ended" in await say(editor, "/undo")
    assert (sorted(contents(project)), edited.read_text()) == (["mine/deep/thesis", "src/a"], "old")


async def test_a_snapshot_that_outlasts_a_cancel_leaves_later_work_alone(editor, model, project, slow_git):
    model.replies(call("shell", command=f"touch {slow_git} made; sleep 60"))
    await editor.new_session()
    running = editor.begin()
    await until((project / "made").exists)
    editor.cancel()
    await running
    await asyncio.sleep(checkpoints.LATE)
    (project / "mine").touch()
    slow_git.unlink()
    assert "mine: it changed after" in await say(editor, "/undo")
    assert list(contents(project)) == ["mine"]


async def test_a_slow_first_snapshot_goes_on_and_covers_later_commands(editor, model, project, slow_git, monkeypatch):
    monkeypatch.setattr(background, "PROGRESS_INTERVAL", 0.1)
    put(project / "old", "old")
    slow_git.touch()
    with monkeypatch.context() as patch:
        patch.setattr(background, "SNAPSHOT_WAIT", 0.3)
        told = (await work(editor, model, "touch first", "touch second")).text
    assert ("Taking a snapshot" in told, told.count("will not cover")) == (True, 1)
    slow_git.unlink()
    while "From here on" not in (await work(editor, model, "true")).text:
        pass
    await work(editor, model, "rm old")
    await say(editor, "/undo")
    assert sorted(contents(project)) == ["first", "old", "second"]
