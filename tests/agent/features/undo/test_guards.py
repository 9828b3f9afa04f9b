"""What /undo and /redo must leave alone, and where they must stop."""

import asyncio
import resource
import shutil

import pytest

from support.editor import Refused, selected
from support.files import put
from support.galley import spawned
from support.model import call, text, usage
from support.outside import program
from support.processes import until
from support.zed_like import Buffers, saved_earlier

program("git")
WRITE = "fs/write_text_file"


def write(path, content="new\n"):
    return call("write", path=str(path), content=content)


@pytest.fixture
async def save(editor):
    """Makes Galley write through the editor. Returns the editor's handler for a write, for a test to wrap."""
    await editor.initialize(fs={"readTextFile": True, "writeTextFile": True})
    Buffers(editor)
    return editor.handlers[WRITE]


@pytest.fixture
async def two_edited_files(editor, model, project, save):
    """The last turn changed both from "old" to "new". An undo writes them in the opposite order of their names."""
    files = [saved_earlier(project / name, b"old\n") for name in ("a", "b")]
    model.replies(*[call("edit", path=it.name, old_string="old", new_string="new") for it in files], text("Done."))
    await editor.prompt()
    return files


async def test_undo_stops_at_a_file_that_is_saved_while_it_runs(editor, save, two_edited_files):
    a, b = two_edited_files

    def save_both(request):
        saved_earlier(a, b"mine\n")
        return save(request)

    editor.handlers[WRITE] = save_both
    answer = (await editor.prompt("/undo")).text
    assert (a.read_text(), b.read_text()) == ("mine\n", "new\n")
    assert "Nothing was changed" in answer
    assert "a: it was saved just now" in answer


async def test_an_undo_that_fails_half_way_names_the_file_that_it_could_not_put_back(editor, save, two_edited_files):
    a, b = two_edited_files

    def refuse(request):
        raise Refused(-32603, "The disk is full")

    def save_once(request):
        editor.handlers[WRITE] = refuse
        return save(request)

    editor.handlers[WRITE] = save_once
    answer = (await editor.prompt("/undo")).text
    assert (a.read_text(), b.read_text()) == ("new\n", "old\n")
    assert "Some files could not be put back" in answer
    assert "b: it was changed and could not be put back" in answer


async def test_a_cancel_does_not_leave_an_undo_half_done(editor, save, two_edited_files):
    cancelled = asyncio.Event()

    async def save_after_the_cancel(request):
        await cancelled.wait()
        return save(request)

    editor.handlers[WRITE], start = save_after_the_cancel, len(editor.messages)
    undoing = editor.begin("/undo")
    await until(lambda: editor.seen(start=start).params(WRITE))
    editor.cancel()
    await editor.request("session/list")  # Once this is answered, the cancel has been read too.
    cancelled.set()
    await undoing
    assert [file.read_text() for file in two_edited_files] == ["old\n", "old\n"]
    assert "no turn" in (await editor.prompt("/undo")).text


@pytest.mark.parametrize("kind", ["link", "file"])
async def test_undo_creates_nothing_in_a_folder_that_has_become_a_link(editor, model, project, tmp_path, kind):
    folder, elsewhere = project / "folder", tmp_path / "elsewhere"
    folder.mkdir()
    elsewhere.mkdir()
    if kind == "link":
        (folder / "a").symlink_to("target")
    else:
        (folder / "a").write_text("old\n")
    model.replies(call("shell", command="rm -r folder"), text("Done."))
    await editor.prompt()
    folder.symlink_to(elsewhere)
    answer = (await editor.prompt("/undo")).text
    assert list(elsewhere.iterdir()) == []
    assert all(words in answer for words in ("Nothing was changed", "folder/a: ", "symbolic link"))


async def test_undo_removes_nothing_from_a_folder_that_has_become_a_link(editor, model, project, tmp_path):
    model.replies(call("shell", command="mkdir folder; ln -s target folder/link; echo new > folder/a"), text("Done."))
    await editor.prompt()
    elsewhere = shutil.move(project / "folder", tmp_path / "elsewhere")
    (project / "folder").symlink_to(elsewhere)
    answer = (await editor.prompt("/undo")).text
    assert sorted(path.name for path in elsewhere.iterdir()) == ["a", "link"]
    assert "No file was changed" in answer


async def test_undo_removes_the_folders_that_it_empties_but_not_the_project(editor, model, project):
    model.replies(write("one/two/a"), text("Done."))
    await editor.prompt()
    await editor.prompt("/undo")
    assert list(project.iterdir()) == []


async def test_undo_leaves_a_folder_that_is_no_longer_one_of_the_sessions(editor, model, tmp_path):
    (library := tmp_path.resolve() / "library").mkdir()
    await editor.new_session(additionalDirectories=[str(library)])
    model.replies(write(library / "a"), text("Done."))
    await editor.prompt()
    assert f"created {library / 'a'}" in (await editor.prompt("/diff")).text
    await editor.request("session/close", sessionId=editor.session)
    await editor.load(editor.session, additionalDirectories=[])
    answer = (await editor.prompt("/undo")).text
    assert (library / "a").read_text() == "new\n"
    assert f"{library}: it is not one of the session's folders now" in answer


async def test_undo_covers_what_a_command_did_in_an_additional_folder(editor, model, tmp_path):
    file = put(tmp_path / "library/a", "old\n")
    await editor.new_session(additionalDirectories=[str(file.parent)])
    model.replies(call("shell", command="rm ../library/a"), text("Done."))
    await editor.prompt()
    assert not file.exists()
    await editor.prompt("/undo")
    assert file.read_text() == "old\n"


async def test_undo_says_that_it_does_not_cover_an_edit_outside_the_sessions_folders(editor, model, project):
    outside = project.parent / "outside"
    model.replies(write(outside), write("inside"), text("Done."))
    await editor.prompt()
    answer = (await editor.prompt("/undo")).text
    assert (outside.read_text(), (project / "inside").exists()) == ("new\n", False)
    assert f"{outside}: it is outside the session's folders" in answer


async def test_an_edit_is_made_though_its_checkpoint_cannot_be_stored_and_undo_says_so(editor, home, model, project):
    (home.path / "checkpoints").write_text("a file, where the folder belongs")
    model.replies(write("a"), text("Done."))
    assert (await editor.prompt()).cards[0].status == "completed"
    answer = (await editor.prompt("/undo")).text
    assert (project / "a").read_text() == "new\n"
    assert all(words in answer for words in ("not covered", "\na: ", "File exists"))


async def test_an_edit_that_failed_is_neither_shown_nor_undone(editor, model, project):
    def save_then_allow(request):
        (project / "a").write_text("mine\n")
        return selected("allow")

    model.replies(write("a"), text("Understood."))
    assert (await editor.prompt(answer=save_then_allow)).cards[0].status == "failed"
    assert "No changes to files" in (await editor.prompt("/diff")).text
    assert "Took back the last turn. No file was changed." in (await editor.prompt("/undo")).text
    assert (project / "a").read_text() == "mine\n"


async def test_an_edit_that_was_made_though_its_call_failed_is_undone(editor, model, project, save):
    def save_then_fail(request):
        save(request)
        raise Refused(-32603, "The formatter crashed")

    editor.handlers[WRITE] = save_then_fail
    model.replies(write("a"), text("Understood."))
    assert (await editor.prompt()).cards[0].status == "failed"
    assert (project / "a").read_text() == "new\n"
    await editor.prompt("/undo")
    assert not (project / "a").exists()


async def test_there_is_nothing_to_redo_after_a_truncation(editor, model, project):
    model.replies(write("a"), text("Done."), text("Hello."))
    for prompt in ("Write a file.", "/undo", "Say hello."):
        await editor.prompt(prompt)
    last = (await editor.request("_galley/session/info", sessionId=editor.session))["userMessages"][-1]
    await editor.request("_galley/session/conversation/truncate", sessionId=editor.session, messageId=last["messageId"])
    assert "nothing to redo" in (await editor.prompt("/redo")).text
    assert not (project / "a").exists()


@pytest.mark.parametrize(("before", "command"), [([], "/undo"), (["/undo"], "/redo")])
async def test_an_unknown_argument_moves_neither_files_nor_conversation(editor, model, project, before, command):
    model.replies(write("a"), text("Done."), text("Hello."))
    for prompt in ("One.", *before):
        await editor.prompt(prompt)
    answer = (await editor.prompt(f"{command} 2")).text
    await editor.prompt("Two.")
    assert model.requests[-1].user_texts == (["Two."] if before else ["One.", "Two."])
    assert (project / "a").exists() == (not before)
    assert all(words in answer for words in ("Nothing was changed", f"`{command} keep-files`"))


async def test_undo_takes_back_a_steered_turn_whole(editor, model, project):
    async def steer_then_allow(request):
        if not (project / "a").exists():
            steering = [{"type": "text", "text": "And b."}]
            await editor.request("_session/steering", sessionId=editor.session, prompt=steering)
        return selected("allow")

    model.replies(write("a"), write("b"), text("Done."), text("Hello."))
    await editor.prompt("Write a.", answer=steer_then_allow)
    assert model.requests[-1].user_texts == ["Write a.", "And b."]
    await editor.prompt("/undo")
    assert list(project.iterdir()) == []
    await editor.prompt("Say hello.")
    assert model.requests[-1].user_texts == ["Say hello."]


@pytest.mark.slow
async def test_undo_changes_no_file_while_the_session_cannot_be_saved(home, model, project):
    model.replies(write("a"), text("Done."))
    async with spawned(project) as editor:
        await editor.prompt()
        full = home.logs[0].stat().st_size
        resource.prlimit(editor.process.pid, resource.RLIMIT_FSIZE, (full, resource.RLIM_INFINITY))
        with pytest.raises(Refused, match="Cannot save the session"):
            await editor.prompt("/undo")
        assert (project / "a").read_text() == "new\n"


async def test_undo_keeps_what_was_spent(editor, model):
    model.replies(text("One.") + usage(1000, 10, cost=0.25), text("An aside.") + usage(200, 5, cost=0.5))
    for prompt in ("Go.", "/btw Why?", "/undo"):
        await editor.prompt(prompt)
    report = (await editor.prompt("/usage")).text
    assert all(words in report for words in ("1,200 in, 15 out", "$0.7500"))


async def test_undo_keeps_the_mode_that_was_chosen_after_the_turn(editor, model, project):
    model.replies(text("Hello."), write("a"), text("Understood."))
    await editor.set_mode("unrestricted")
    await editor.prompt()
    await editor.set_mode("ask")
    await editor.prompt("/undo")
    turn = await editor.prompt(answer="reject")
    assert (len(turn.questions), (project / "a").exists()) == (1, False)
