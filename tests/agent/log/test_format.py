"""Users have logs like the sample. Never change it: a new kind of entry gets a sample of its own."""

import json
import shutil
from pathlib import Path
from typing import get_args

from galley.agent.base import jsonl
from galley.agent.log import export
from galley.agent.log.entries import Aside, Entry, Header, Memo, Prompt, Record, StoredLog
from galley.agent.log.files import read_log
from galley.providers.messages import UserMessage
from support.model import text

SAMPLES = Path(__file__).with_name("samples")


def test_the_samples_hold_every_kind_of_entry_and_no_field_of_them_is_dropped():
    kinds = set()
    for sample in SAMPLES.glob("*.jsonl"):
        lines = sample.read_bytes().splitlines()
        stored = read_log(lines, sample.name)
        for line, record in zip(lines, [stored.header, *stored.records], strict=True):
            assert holds(json.loads(jsonl.to_text(record)), json.loads(line))
        kinds |= {type(record.entry) for record in stored.records}
    assert kinds == set(get_args(Entry))


def test_a_session_with_numbers_that_json_lacks_can_be_exported_and_imported():
    memo = Memo("vendor", {"odd": [float("nan"), float("inf"), 1.5]})
    exported = export.to_json(StoredLog(Header("a", 0), [Record(1, 0, 0, memo)]))
    [record] = export.from_json(exported.encode(), "export").records
    assert record.entry.data == {"odd": [None, None, 1.5]}


def holds(read, written):
    """Fields that were added since may be there too."""
    if isinstance(written, dict):
        return all(holds(read[name], value) for name, value in written.items())
    if isinstance(written, list):
        return all(holds(*pair) for pair in zip(read, written, strict=True))
    return read == written


async def test_a_log_of_version_1_replays_whole_and_goes_on(editor, home, model):
    folder = home.path / "sessions" / "00000000-0000-4000-8000-000000000001"
    folder.mkdir(parents=True)
    shutil.copy(SAMPLES / "version-1.jsonl", folder / "log.jsonl")
    loaded = await editor.load(folder.name)
    assert (loaded.user_text, loaded.thoughts) == ("Fix the café's menu. Thanks. /review", "A typo.")
    assert all(words in loaded.text for words in ("Fixing. Broken off.", "The stream broke.", "Fixed.", "Compacted."))
    assert not any(words in loaded.text for words in ("Undone", "damaged"))
    edit, command = loaded.cards
    assert (edit.status, edit.diffs[0]["newText"], command.status) == ("completed", "tea\n", "failed")

    model.replies(text("Still here."))
    await editor.prompt()
    [request] = model.requests
    assert (request.system, request.tool_results) == ("You are Galley. Be brief.", ["(masked)", "Exit code 1."])
    assert "Summary: a typo in the menu." in request.user_texts[0]
    assert not any(words in request.raw for words in (b"Undone", b"Review the changes."))


async def test_messages_that_a_crash_left_waiting_are_shown_once_and_not_sent(editor, home, model):
    def waiting(words):
        return Memo("waiting", {"text": words})

    folder = home.path / "sessions" / "00000000-0000-4000-8000-000000000002"
    folder.mkdir(parents=True)
    entries = [
        Prompt(UserMessage.of("Go.")),
        *map(waiting, ["Faster.", "Faster.", "/help", "Then test."]),
        Prompt(UserMessage.of("Faster."), "steering"),
        Aside("/help", "command"),
    ]
    records = [Header(folder.name, 0), *(Record(at + 1, at, 0, entry) for at, entry in enumerate(entries))]
    (folder / "log.jsonl").write_text("".join(jsonl.to_text(record) + "\n" for record in records))
    for _ in range(2):
        await editor.request("session/close", sessionId=folder.name)
        loaded = await editor.load(folder.name)
        assert (loaded.user_text, loaded.text.count("still waiting")) == ("Go.Faster./helpFaster.Then test.", 2)

    model.replies(text("Still here."))
    await editor.prompt()
    assert [model.requests[0].raw.count(words) for words in (b"Faster.", b"Then test.")] == [1, 0]
