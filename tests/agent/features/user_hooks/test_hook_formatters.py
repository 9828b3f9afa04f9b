"""Hooks that change files."""

import sys

import pytest

from support.files import put
from support.galley import in_process
from support.model import call, text
from support.outside import program
from support.processes import pid_in
from support.user_hooks import UPPERCASE, hook, result_of, sent
from support.zed_like import Buffers

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The hooks are shell scripts.")


@pytest.mark.parametrize("event", ["after_tool", "stop"])
@pytest.mark.parametrize("has_buffers", [False, True])
async def test_a_formatters_changes_are_seen_and_undone(model, home, project, event, has_buffers):
    program("git")
    home.configure(hook(event, UPPERCASE, **({"match": "edit"} if event == "after_tool" else {})))
    edited, other = put(project / "a.txt", "one\n"), put(project / "b.txt", "other\n")
    async with in_process(project) as editor:
        await editor.initialize(fs={"readTextFile": has_buffers, "writeTextFile": has_buffers})
        Buffers(editor)
        model.replies(
            call("read", path="b.txt"), call("edit", path="a.txt", old_string="one", new_string="two"), text("Done.")
        )
        await editor.prompt()
        assert (edited.read_text(), other.read_text()) == ("TWO\n", "OTHER\n")
        model.replies(call("write", path="a.txt", content="x\n"), call("write", path="b.txt", content="y\n"), text("."))
        await editor.prompt()
        assert (edited.read_text(), other.read_text()) == ("X\n", "Y\n")
        assert "A hook then changed" in sent(model)
        assert "a.txt: changed" not in sent(model)
        await editor.prompt("/undo")
        await editor.prompt("/undo")
        assert (edited.read_text(), other.read_text()) == ("one\n", "other\n")


async def test_a_formatter_is_followed_while_the_editors_buffer_is_stale(model, home, project):
    home.configure(hook("after_tool", UPPERCASE, match="edit"))
    put(project / ".gitignore", "a.txt\n")
    path = put(project / "a.txt", "one\n")
    async with in_process(project) as editor:
        await editor.initialize(fs={"readTextFile": True, "writeTextFile": True})
        buffers = Buffers(editor)
        write = editor.handlers["fs/write_text_file"]
        editor.handlers["fs/write_text_file"] = lambda it: write(it) or buffers.held.update({path: it["content"]}) or {}
        result, _ = await result_of(editor, model, "edit", path="a.txt", old_string="one", new_string="two")
        assert result.endswith("-two\n+TWO")
        await editor.prompt("/undo")
        assert path.read_text() == "one\n"


async def test_a_formatters_change_to_a_large_file_is_named_and_not_compared(editor, model, home, project):
    home.configure(hook("after_tool", UPPERCASE, match="edit"))
    result, _ = await result_of(editor, model, "write", path="a.txt", content="one\n" + f"{'X' * 999}\n" * 101)
    assert result.endswith("A hook then changed a.txt. Read a file again before you quote from it.")


async def test_undo_removes_a_new_file_that_was_formatted(editor, model, home, project):
    home.configure(hook("after_tool", UPPERCASE, match="edit"))
    await result_of(editor, model, "write", path="a.txt", content="one")
    await editor.prompt("/undo")
    assert not (project / "a.txt").exists()
    await editor.prompt("/redo")
    assert (project / "a.txt").read_text() == "ONE"


async def test_a_hook_after_a_command_shares_that_commands_checkpoint(editor, model, home):
    program("git")
    home.configure(hook("after_tool", UPPERCASE, match="shell"))
    await result_of(editor, model, "shell", command="echo one > a.txt")
    assert len(list(home.path.glob("checkpoints/*/steps/*"))) == 1
    assert "+ONE" in (await editor.prompt("/diff")).text


async def test_an_edit_is_undone_after_a_cancel_during_its_formatter(editor, model, home, project, tmp_path):
    program("git")
    home.configure('mode = "edit"\n' + hook("after_tool", f"{UPPERCASE}; echo $$ >{tmp_path}/pid; sleep 600"))
    edited, other = put(project / "a.txt", "one\n"), put(project / "b.txt", "other\n")
    await editor.new_session()
    model.replies(call("edit", path="a.txt", old_string="one", new_string="two"))
    turn = editor.begin("Go.")
    await pid_in(tmp_path / "pid")
    editor.cancel()
    await turn
    assert "not covered, and" not in (await editor.prompt("/undo")).text
    assert (edited.read_text(), other.read_text()) == ("one\n", "other\n")


async def test_a_subagent_sees_a_formatters_changes(editor, model, home, project):
    home.configure(hook("after_tool", UPPERCASE, match="edit"))
    writes = [call("write", path="a.txt", content=content) for content in ("one", "two")]
    model.replies(call("task", title="T", prompt="P"), *writes, text("Done."), text("Done."))
    await editor.prompt()
    assert (project / "a.txt").read_text() == "TWO"


async def test_a_formatter_does_not_hide_the_users_change(editor, model, home, project):
    home.configure(hook("after_tool", UPPERCASE, match="edit"))
    put(project / "b.txt", "old")
    await result_of(editor, model, "read", path="b.txt")
    put(project / "b.txt", "the user's")
    await result_of(editor, model, "write", path="a.txt", content="")
    result, _ = await result_of(editor, model, "write", path="b.txt", content="")
    assert "has changed since you read it" in result
