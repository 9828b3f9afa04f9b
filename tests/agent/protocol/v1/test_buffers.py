import asyncio

import pytest

from support.editor import Refused
from support.model import call, text
from support.processes import until
from support.zed_like import Buffers, saved_earlier


@pytest.fixture
async def buffers(editor):
    await editor.initialize(fs={"readTextFile": True, "writeTextFile": True})
    return Buffers(editor)


@pytest.fixture
def file(project):
    return saved_earlier(project / "a.txt", b"one\ntwo\n")


def edit(old, new):
    return call("edit", path="a.txt", old_string=old, new_string=new)


async def play(editor, model, *calls):
    """Each call in a step of its own. Returns their results."""
    for each in (*calls, text("Done.")):
        model.replies(each)
    await editor.prompt()
    return model.requests[-1].tool_results


async def test_an_edit_builds_on_unsaved_text_and_is_one_write(editor, model, buffers, file):
    buffers.held[file] = "one\ntwo\nunsaved\n"
    read, _ = await play(editor, model, call("read", path="a.txt"), edit("two", "2"))
    assert "unsaved" in read
    assert buffers.writes == [file.read_text()] == ["one\n2\nunsaved\n"]
    assert editor.seen().cards[1].diffs[0]["_meta"] == {"kind": "update"}


async def test_a_formatted_file_is_not_stale(editor, model, buffers, file):
    buffers.format = str.upper
    first, _ = await play(editor, model, edit("two", "three"), call("write", path="a.txt", content="four\n"))
    assert "formatted" in first
    assert file.read_text() == "FOUR\n"


async def test_undo_and_redo_cover_what_the_editor_formatted(editor, model, buffers, file, project):
    buffers.format = str.upper
    await play(editor, model, edit("two", "three"), edit("ONE", "zero"), call("write", path="b.txt", content="b\n"))
    await editor.prompt("/undo")
    assert (file.read_text(), (project / "b.txt").exists()) == ("one\ntwo\n", False)
    await editor.prompt("/redo")
    assert (file.read_text(), (project / "b.txt").read_text()) == ("ZERO\nTHREE\n", "B\n")


async def test_undo_is_not_formatted(editor, model, buffers, file):
    await play(editor, model, edit("two", "2"))
    buffers.format = str.upper
    await editor.prompt("/undo")
    assert file.read_text() == "one\ntwo\n"


@pytest.mark.parametrize("keeps_encoding", [True, False])
async def test_crlf_and_a_bom_survive(editor, model, buffers, file, keeps_encoding):
    saved_earlier(file, b"\xef\xbb\xbfone\r\ntwo\r\n")
    buffers.keeps_encoding, buffers.format, buffers.held[file] = keeps_encoding, str.upper, "one\ntwo\nnew\n"
    await play(editor, model, edit("two", "2"))
    assert buffers.writes == ["one\n2\nnew\n"]
    assert file.read_bytes() == b"\xef\xbb\xbfONE\r\n2\r\nNEW\r\n"


async def test_other_encodings_and_outside_files_use_the_disk(editor, model, buffers, file, project):
    saved_earlier(file, b"caf\xe9\ntwo\n")
    outside = project.parent / "b.txt"
    await play(editor, model, edit("two", "2"), call("write", path=str(outside), content="b"))
    assert (file.read_bytes(), outside.read_text(), buffers.writes) == (b"caf\xe9\n2\n", "b", [])


@pytest.mark.parametrize("missing", [Refused(-32002, "Gone"), Refused(-32603, "Internal error"), None])
async def test_a_file_is_created_however_the_client_says_not_found(editor, model, buffers, project, missing):
    buffers.missing = missing
    await play(editor, model, call("write", path="new/b.txt", content="b\n"))
    assert buffers.writes == [(project / "new/b.txt").read_text()] == ["b\n"]
    assert editor.seen().cards[0].diffs[0]["_meta"] == {"kind": "add"}


async def test_a_buffer_that_lags_is_never_written_back(editor, model, buffers, file):
    buffers.held[file] = file.read_text()
    read, append = call("read", path="a.txt"), call("shell", command="echo three >> a.txt")
    await play(editor, model, read, append, edit("two", "2"), edit("one", "1"))
    assert file.read_text() == "1\n2\nthree\n"


async def test_a_buffer_that_was_never_read_gets_time_to_reload(editor, model, buffers, file):
    await editor.new_session()
    buffers.held[file] = "one\ntwo\n"
    serve = editor.handlers["fs/read_text_file"]
    editor.handlers["fs/read_text_file"] = lambda params: (serve(params), buffers.held.clear())[0]
    await play(editor, model, call("shell", command="echo three >> a.txt"), call("read", path="a.txt"))
    assert "three" in model.requests[-1].tool_results[-1]


async def test_changes_on_both_sides_are_left_to_the_user(editor, model, buffers, file):
    buffers.held[file] = "one\ntwo\nunsaved\n"
    read, append = call("read", path="a.txt"), call("shell", command="echo three >> a.txt")
    *_, refusal = await play(editor, model, read, append, edit("two", "2"))
    assert "save it or to reload it" in refusal
    assert (file.read_text(), buffers.writes) == ("one\ntwo\nthree\n", [])


@pytest.mark.parametrize(
    ("offered", "used", "result"),
    [("readTextFile", "fs/read_text_file", "1\n2\nnew\n"), ("writeTextFile", "fs/write_text_file", "1\n2\n")],
)
async def test_reading_or_writing_may_be_offered_alone(editor, model, buffers, file, offered, used, result):
    await editor.initialize(fs={offered: True})
    buffers.held[file] = "one\ntwo\nnew\n"
    await play(editor, model, edit("two", "2"), edit("one", "1"))
    assert file.read_text() == result
    assert {it["method"] for it in editor.seen().messages if it["method"].startswith("fs/")} == {used}


async def test_a_failed_write_is_a_tool_error(editor, model, buffers, file):
    def refuse(text):
        raise Refused(-32603, "The disk is full")

    buffers.format = refuse
    [result] = await play(editor, model, edit("two", "2"))
    assert "The editor failed fs/write_text_file: The disk is full" in result
    assert file.read_text() == "one\ntwo\n"


async def test_a_cancel_ends_the_wait_for_a_silent_editor(editor, model, buffers, file):
    editor.handlers["fs/write_text_file"] = lambda params: asyncio.Future()
    model.replies(edit("two", "2"))
    await editor.new_session()
    turn = editor.begin()
    await until(lambda: editor.seen().params("fs/write_text_file"))
    editor.cancel()
    assert (await turn).stop_reason == "cancelled"


@pytest.fixture(params=["writes it as given", "adds a newline", "ensures a newline"])
def neovim(request, editor, buffers):
    """An editor that reads a file as its lines joined, and so without the final newline."""
    read = editor.handlers["fs/read_text_file"]
    editor.handlers["fs/read_text_file"] = lambda params: {"content": read(params)["content"].removesuffix("\n")}
    if request.param == "adds a newline":
        buffers.format = lambda text: text + "\n"
    elif request.param == "ensures a newline":
        buffers.format = lambda text: text.removesuffix("\n") + "\n"
    return buffers


@pytest.mark.parametrize("end", [b"\n", b"", b"\n\n", b"\r\n"])
async def test_a_file_ends_as_it_was_meant_to(editor, model, neovim, file, project, end):
    saved_earlier(file, b"one" + end)
    content = "b" + end.decode().replace("\r", "")
    results = await play(editor, model, edit("one", "1"), edit("1", "2"), call("write", path="b.txt", content=content))
    assert (file.read_bytes(), (project / "b.txt").read_text()) == (b"2" + end, content)
    assert (len(neovim.writes), "formatted" in "".join(results)) == (3, False)
    await editor.prompt("/undo")
    assert (file.read_bytes(), (project / "b.txt").exists()) == (b"one" + end, False)
    await editor.prompt("/redo")
    assert (file.read_bytes(), (project / "b.txt").read_text()) == (b"2" + end, content)


@pytest.mark.parametrize("content", ["one\ntwo", "one\ntwo\n\n", "", "\n"])
async def test_a_write_can_change_the_end_of_a_file(editor, model, neovim, file, content):
    await play(editor, model, call("write", path="a.txt", content=content))
    assert file.read_text() == content


@pytest.mark.parametrize("end", ["\n", "", "\n\n"])
async def test_unsaved_text_keeps_the_final_newline(editor, model, neovim, file, end):
    saved_earlier(file, f"one\ntwo{end}".encode())
    neovim.held[file] = f"one\ntwo\nunsaved{end}"
    await play(editor, model, edit("two", "2"))
    assert file.read_text() == f"one\n2\nunsaved{end}"


async def test_a_formatter_changes_all_but_the_end(editor, model, buffers, file):
    buffers.format = lambda text: text.upper() + "\n"
    await play(editor, model, edit("two", "three"))
    assert file.read_text() == "ONE\nTHREE\n"


async def test_a_buffer_with_one_more_newline_counts_as_saved(editor, model, buffers, file):
    buffers.held[file] = "one\ntwo\n\n"
    await play(editor, model, edit("two", "2"))
    assert file.read_text() == "one\n2\n"
