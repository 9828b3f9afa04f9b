import asyncio
import json

import pytest

from support.editor import selected
from support.files import put
from support.galley import in_process, spawned
from support.model import call, text
from support.processes import until
from support.zed_like import Buffers, saved_earlier

PUT_BACK, CHANGED, REMOVED = "- a.txt: put back to an earlier version", "- a.txt: changed", "- a.txt: removed"
FORMAT = call("shell", command="echo formatted >> a.txt")


def edit(old, new):
    return call("edit", path="a.txt", old_string=old, new_string=new)


def news(model):
    """The lines about files, in all the notes of the last request."""
    notes = (it for it in model.requests[-1].user_texts if "files that you changed" in it)
    return [line for note in notes for line in note.splitlines() if line.startswith("- ")]


async def play(editor, model, *steps, answer="allow"):
    model.replies(*steps, text("Done."))
    await editor.prompt(answer=answer)
    return news(model)


@pytest.fixture
async def file(editor, model, project):
    """A file that the model has changed from "one" to "two"."""
    path = put(project / "a.txt", "one\n")
    assert await play(editor, model, edit("one", "two")) == []
    return path


@pytest.mark.parametrize(("content", "said"), [("one\n", PUT_BACK), ("secret\n", CHANGED), (None, REMOVED)])
async def test_the_model_is_told_of_each_change_once(editor, model, file, content, said):
    file.write_text(content) if content else file.unlink()
    assert await play(editor, model, call("glob", pattern="*")) == [said]
    assert model.requests[-1].user_texts[-1] == "Go."
    assert b"secret" not in model.requests[-1].raw
    assert await play(editor, model) == [said]
    file.write_text("three\n")
    assert await play(editor, model) == [said, CHANGED]


async def test_a_large_file_is_watched_too(editor, model, project):
    file = put(project / "a.txt", old := "one\n" + "a line\n" * 50_000)
    assert await play(editor, model, edit("one", "two")) == []
    file.write_text(old)
    assert await play(editor, model) == [PUT_BACK]


async def test_a_save_that_changes_nothing_and_other_files_are_no_news(editor, model, file, project):
    await play(editor, model, call("read", path=put(project / "b.txt", "b").name))
    file.write_text("two\n")
    put(project / "b.txt", "changed")
    assert await play(editor, model) == []


async def test_the_models_own_work_is_no_news(editor, model, file):
    subagent = call("task", title="Edit", prompt="Edit it."), edit("three", "four"), FORMAT, text("Edited.")
    assert await play(editor, model, FORMAT, edit("two", "three"), *subagent, FORMAT) == []
    assert await play(editor, model, call("shell", command="rm a.txt")) == []
    file.write_text("one\n")
    assert await play(editor, model) == [PUT_BACK]


async def test_a_command_does_not_hide_a_change_that_came_before_it(editor, model, file):
    def reject_and_allow(params):
        file.write_text("one\n")
        return selected("allow")

    assert await play(editor, model, call("shell", command="true"), answer=reject_and_allow) == [PUT_BACK]


async def test_an_edit_that_a_client_makes_is_news(editor, model, file):
    arguments = {"path": "a.txt", "old_string": "two", "new_string": "three"}
    await editor.request("_galley/tools/call", sessionId=editor.session, name="edit", arguments=arguments)
    assert await play(editor, model) == [CHANGED]


async def test_undo_and_redo_are_no_news(editor, model, file):
    await play(editor, model, edit("two", "three"), FORMAT)
    for commands in (["/undo", "/redo"], ["/undo", "/undo"]):
        for command in commands:
            await editor.prompt(command)
        assert await play(editor, model) == []
    assert file.read_text() == "two\n"


async def test_news_that_was_undone_is_told_again(editor, model, file):
    file.write_text("one\n")
    await play(editor, model)
    await editor.prompt("/undo")
    assert await play(editor, model) == [PUT_BACK]


async def test_a_change_while_the_session_was_closed_is_told_once(editor, model, file):
    for _ in range(2):
        await editor.request("session/close", sessionId=editor.session)
        file.write_text("one\n")
        await editor.load(editor.session)
        assert await play(editor, model) == [PUT_BACK]


async def test_a_cancelled_command_is_no_news(editor, model, file):
    model.replies(call("shell", command="echo formatted >> a.txt; sleep 60"))
    running = editor.begin()
    await until(lambda: "formatted" in file.read_text())
    editor.cancel()
    await running
    assert await play(editor, model) == []


async def test_a_change_after_a_cancelled_command_is_news(editor, model, file, project):
    model.replies(call("shell", command="touch running; sleep 60"))
    running = editor.begin()
    await until((project / "running").exists)
    editor.cancel()
    await running
    file.write_text("three\n")
    assert await play(editor, model) == [CHANGED]


@pytest.mark.slow
async def test_a_command_that_a_kill_cut_short_is_no_news(editor, model, project):
    model.replies(call("write", path="a.txt", content="a"), call("shell", command="echo b > a.txt; >running; sleep 60"))
    async with spawned(project) as victim:
        await victim.new_session()
        running = victim.begin()
        await until((project / "running").exists)
        victim.process.kill()
        await asyncio.gather(running, victim.process.wait(), return_exceptions=True)
    await editor.load(victim.session)
    assert await play(editor, model) == []
    (project / "a.txt").write_text("c")
    assert await play(editor, model) == [CHANGED]


async def test_while_a_job_runs_only_a_file_that_is_put_back_is_news(editor, model, file, project):
    job = "until test -e go; do sleep 0.01; done; echo formatted >> a.txt; sleep 60"
    await play(editor, model, call("shell", command=job, background=True))
    (project / "go").touch()
    await until(lambda: "formatted" in file.read_text())
    assert await play(editor, model) == []
    file.write_text("one\n")
    assert await play(editor, model) == [PUT_BACK]


async def test_an_editor_that_saves_later_is_no_news(editor, model, project):
    await editor.initialize(fs={"readTextFile": True, "writeTextFile": True})
    buffers, file = Buffers(editor), saved_earlier(project / "a.txt", b"one\n")
    editor.handlers["fs/write_text_file"] = lambda params: buffers.held.update({file: params["content"]}) or {}
    await play(editor, model, edit("one", "two"))
    assert file.read_text() == "one\n"
    file.write_text(buffers.held.pop(file))
    assert await play(editor, model) == []
    file.write_text("one\n")
    assert await play(editor, model) == [PUT_BACK]


async def test_a_file_that_a_rule_guards_is_not_compared(editor, home, model, file, project):
    await editor.request("session/close", sessionId=editor.session)
    home.configure('[permissions]\ndeny = ["read(a.txt)"]')
    await editor.load(editor.session)
    assert await play(editor, model) == []
    file.write_text("one\n")
    assert await play(editor, model) == [CHANGED]


async def test_a_memo_of_another_shape_is_ignored(editor, home, model, file, project):
    await editor.request("session/close", sessionId=editor.session)
    last = json.loads(home.logs[0].read_text().splitlines()[-1])["id"]
    with home.logs[0].open("a") as log:
        for number, files in enumerate([7, {"a": 1}, {"/\0": {"stamp": "", "own": [], "earlier": []}}], last):
            entry = {"type": "memo", "topic": "outside_changes", "data": {"files": files, "working": False}}
            print(json.dumps({"id": number + 1, "parent": number, "time": 1, "entry": entry}), file=log)
    file.unlink()
    async with in_process(project) as other:
        await other.load(editor.session)
        assert REMOVED in await play(other, model)
