import json
import os
import shutil
import unicodedata

import pytest

from galley.agent.features.session_search import cache
from galley.agent.features.session_search.search import MAX_QUERY
from galley.agent.log.files import FileStore
from support.editor import Refused
from support.galley import run
from support.model import call, text, thought


async def found(editor, query, **params):
    sessions = (await editor.request("_galley/session/search", query=query, **params))["sessions"]
    return {it["sessionId"]: it["snippet"] for it in sessions}


async def said(editor, model, prompt, reply="Done.", **params):
    await editor.new_session(**params)
    model.replies(text(reply))
    await editor.prompt(prompt)
    return editor.session


async def test_any_letter_case_and_any_encoding_of_an_accent_match(editor, model):
    words = ["Straße", unicodedata.normalize("NFD", "Zürich"), "ΟΔΟΣ", "İstanbul", "Привет", "数据库连接", 'a"b\\c%_*(']
    session = await said(editor, model, "Go.", " ".join(words) + " two\r\n  lines")
    queries = ["STRASSE", "zÜri", "οδος", "istanbul", "ПРИВЕТ", "库连", 'A"B\\C%_*(', " two   lines "]
    assert [[*await found(editor, query)] for query in queries] == [[session]] * len(queries)
    assert [await found(editor, query) for query in ("zurich", "a.b", "message_id", "Go. Straße")] == [{}] * 4


async def test_the_snippet_is_around_the_match_although_folding_changes_lengths(editor, model):
    session = await said(editor, model, "Go.", "ß" * 500 + "Needle" + "ü" * 500)
    assert await found(editor, "needle") == {session: f"…{'ß' * 40}Needle{'ü' * 80}…"}


@pytest.mark.slow
async def test_what_is_searched(editor, model, project):
    (project / "notes.txt").write_text("okapi")
    model.replies(thought("tapir") + call("read", path="notes.txt"), text("ibex"), text("quokka"))
    await editor.prompt("Go.\nlemur")
    await editor.request("session/set_title", sessionId=editor.session, title="marmot")
    await editor.prompt("Again.")
    assert await found(editor, "quokka")
    await editor.prompt("/undo")
    await editor.request("session/archive", sessionId=editor.session)
    words = ["lemur", "tapir", "notes.txt", "ibex", "marmot", "okapi", "quokka"]
    assert [word for word in words if not await found(editor, word)] == ["okapi", "quokka"]
    assert "--tool-output" in run("sessions", "search", "okapi").stderr
    assert run("sessions", "search", "--tool-output", "OKAPI").stdout.endswith("marmot (archived)\n    1 okapi\n")


@pytest.mark.slow
async def test_the_command_lists_the_latest_first(editor, model, tmp_path):
    old = await said(editor, model, "Fix the \x1b[2J flaky test")
    new = await said(editor, model, "Go.", "A Flaky test.", cwd=tmp_path)
    await said(editor, model, "Something else")
    rows = run("sessions", "search", "flaky", "test").stdout.splitlines()
    assert [rows[0][:36], rows[1], rows[2][:36]] == [new, "    A Flaky test.", old]
    assert rows[3:] == ["    Fix the \\x1b[2J flaky test"]
    limited = run("sessions", "search", "flaky", "--json", "--limit", "1")
    assert ([it["sessionId"] for it in json.loads(limited.stdout)], "--limit" in limited.stderr) == ([new], True)
    assert [*await found(editor, "flaky", cwd=str(editor.project))] == [old]


@pytest.mark.parametrize(("query", "reason"), [(" \n", "is empty"), ("a" * (MAX_QUERY + 1), "limit of 1,000")])
async def test_a_bad_query_is_refused(editor, query, reason):
    await editor.initialize()
    with pytest.raises(Refused, match=reason):
        await found(editor, query)


async def test_the_cache_is_used_until_the_log_changes(editor, model, home, monkeypatch):
    session = await said(editor, model, "Go.", "lemur")
    assert await found(editor, "lemur")
    with monkeypatch.context() as patch:
        patch.setattr(FileStore, "read", None)
        assert await found(editor, "lemur")
    [log] = home.logs
    before = log.stat()
    model.replies(text("tapir"))
    await editor.prompt()
    os.utime(log, ns=(before.st_atime_ns, before.st_mtime_ns))  # Some file systems keep only whole seconds.
    assert [*await found(editor, "tapir")] == [session]
    log.write_bytes(log.read_bytes().replace(b"tapir", b"okapi"))
    assert (await found(editor, "tapir"), await found(editor, "okapi")) == ({}, {session: "okapi"})


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: b"",
        lambda data: data[:-12],
        lambda data: bytes(len(data)),
        lambda data: b"9" + data.replace(b"lemur", b"tapir"),
    ],
    ids=["empty", "cut", "zeroed", "another version"],
)
async def test_a_cache_that_cannot_be_used_is_written_again(editor, model, home, spoil):
    session = await said(editor, model, "Go.", "A lemur.")
    await found(editor, "lemur")
    file = home.logs[0].with_name(cache.NAME)
    file.write_bytes(spoil(whole := file.read_bytes()))
    assert await found(editor, "lemur") == {session: "A lemur."}
    assert (file.read_bytes(), file.stat().st_mode & 0o077) == (whole, 0)


async def test_a_damaged_log_or_an_unwritable_cache_hides_no_other_session(editor, model, home):
    good, damaged = await said(editor, model, "lemur"), await said(editor, model, "lemur")
    (home.path / "sessions" / damaged / "log.jsonl").write_text("lemur")
    (home.path / "sessions" / good / cache.NAME).mkdir()
    (home.path / "sessions" / ".DS_Store").touch()
    assert [*await found(editor, "lemur")] == [good]


async def test_a_deleted_session_leaves_none_of_its_text(editor, model, home):
    session = await said(editor, model, "Go.", "lemur")
    shutil.copytree(home.logs[0].parent, home.path.parent / "backup")
    assert await found(editor, "lemur")
    await editor.request("session/delete", sessionId=session)
    assert not [file for file in home.path.rglob("*") if file.is_file() and b"lemur" in file.read_bytes()]
    assert await found(editor, "lemur") == {}
    shutil.copytree(home.path.parent / "backup", home.path / "sessions" / session)
    assert [*await found(editor, "lemur")] == [session]


async def test_no_cache_stays_if_the_session_is_deleted_during_a_search(editor, model, home, monkeypatch):
    await said(editor, model, "Go.", "lemur")
    [log], read = home.logs, FileStore.read
    monkeypatch.setattr(FileStore, "read", lambda *arguments: (read(*arguments), log.unlink())[0])
    await found(editor, "lemur")
    assert not list(log.parent.glob(f"*{cache.NAME}*"))
