"""The buffers follow the editor's changes, or else give no suggestion."""

import random

import pytest

from galley.agent.features.next_edit.document import Document
from galley.agent.features.next_edit.excerpt import Excerpt
from galley.agent.features.next_edit.wire import Change, Position
from galley.tools.secrets import Secrets
from support.suggestions import CLOSE, CURSOR, OPEN, UNITS, Typist, applied, at, editable, places, replacing, span

CHARACTERS = ["a", "b", " ", "\t", "é", "中", "😀", "𝄞", "\u0301", "\u2028", "\x0c", "\x85"]
ENDINGS = ["\n", "\r\n", "\r"]


def words(rng, most, endings=ENDINGS):
    return "".join(rng.choices(CHARACTERS + endings * (6 // len(endings)), k=rng.randint(0, most)))


def random_change(rng, content, encoding):
    """A change as an editor sends it, and the text after it."""
    new = words(rng, 5)
    if rng.random() < 0.05:
        return {"text": new}, new
    positions = places(content, encoding)
    start, end = sorted(rng.choices(list(positions), k=2))

    def position(index):
        past_the_end = rng.choice([0, 1, 99]) if content[index : index + 1] in "\r\n" else 0
        return at(positions[index]["line"], positions[index]["character"] + past_the_end)

    change = {"range": {"start": position(start), "end": position(end)}, "text": new}
    return change, content[:start] + new + content[end:]


@pytest.mark.parametrize("encoding", UNITS)
def test_any_changes_leave_the_text_that_the_editor_has(encoding):
    for seed in range(200):
        content = words(rng := random.Random(seed), 40)
        document = Document("text", 0, encoding).changed(0, [Change(text=content)])
        for version in range(1, 11):
            changes = []
            for _ in range(rng.randint(0, 3)):
                change, content = random_change(rng, content, encoding)
                changes.append(Change.model_validate(change))
            document = document.changed(version, changes)
            assert document.text == content, seed


@pytest.mark.parametrize("encoding", UNITS)
def test_any_rewrite_becomes_edits_that_give_it_and_that_cannot_be_trimmed(encoding):
    for seed in range(300):
        ending = (rng := random.Random(seed)).choice(ENDINGS)
        old = "<\n" + words(rng, 60, ["\n"]) + ">"
        content = old.replace("\n", ending)
        document = Document("text", 0, encoding).changed(0, [Change(text=content)])
        cursor = Position(**rng.choice(list(places(content, encoding).values())))
        new = (excerpt := Excerpt.around(document, cursor, Secrets())).editable
        for _ in range(3):
            start = rng.randint(0, len(new))
            new = new[:start] + words(rng, 3, ["\n"]) + new[start + rng.randint(0, 3) :]
        if (
            not new.strip()
            or "\n" in new[-1] + excerpt.editable[-1:]
            or new.strip("\n") == excerpt.editable.strip("\n")
        ):
            continue  # Blank lines at the edges have a test of their own.
        edits = [excerpt.edit(hunk).model_dump() for hunk in reversed(excerpt.hunks(f"{OPEN}\n{new}\n{CLOSE}"))]
        *above, rest = old.split("\n", excerpt.first_line)
        expected = "\n".join([*above, new + rest.removeprefix(excerpt.editable)])
        assert applied(content, edits, encoding) == expected.replace("\n", ending), seed
        for edit in edits:
            removed = applied(content, [edit | {"newText": "|"}], encoding).split("|")
            removed = content.removeprefix(removed[0]).removesuffix(removed[1])
            assert removed[:1] != edit["newText"][:1] and removed[-1:] != edit["newText"][-1:], seed


@pytest.mark.parametrize(("encoding", "column"), [("utf-8", 9), ("utf-16", 6), ("utf-32", 5)])
async def test_positions_are_in_the_negotiated_encoding(editor, model, encoding, column):
    await editor.initialize(positionEncodings=[encoding])
    typist = await Typist.start(editor)
    typist.open("a.py", "\r\né😀 = 1\r\n")
    typist.change("a.py", "2", span(1, column, 1, 99))
    model.replies(replacing("2", "3\nb = 4"))
    suggestion = await typist.suggest("a.py", 1, column)
    assert editable(model.requests[0]) == f"é😀 = {CURSOR}2"
    assert suggestion["edits"] == [{"range": span(1, column, 1, column + 1), "newText": "3\r\nb = 4"}]


async def test_changes_sent_without_a_pause_are_applied_in_order(typist, model):
    typist.open("a.py", "")
    for column, character in enumerate(typed := "".join(map(str, range(150)))):
        typist.change("a.py", character, span(0, column))
    model.replies(replacing("149", "149;"))
    assert await typist.suggest("a.py")
    assert editable(model.requests[0]) == CURSOR + typed


async def test_a_range_may_end_past_the_document_and_versions_may_skip(typist, model):
    typist.open("a.py", "a\nb")
    typist.change("a.py", "c", span(1, 0, 999, 0), version=7)
    model.replies(replacing("c", "d"))
    assert applied("a\nc", (await typist.suggest("a.py", version=7))["edits"]) == "a\nd"


@pytest.mark.parametrize(
    "wrong",
    [
        {"where": span(0, 3, 0, 2)},
        {"where": span(9, 0)},
        {"where": span(0, 1)},
        {"where": span(0, -1)},
        {"where": span(0, 0), "version": 1},
        {"version": 0},
        {"version": "2"},
        {"contentChanges": [{"text": "a"}] * 1001},
        {"contentChanges": [{"text": "é" * 600_000}]},
        {"contentChanges": [{"text": "\n" * 50_000}]},
    ],
    ids=["backwards", "no line", "half", "negative", "same", "older", "no number", "many", "bytes", "lines"],
)
async def test_a_document_that_lost_sync_gets_nothing_until_its_whole_text_comes(typist, model, wrong):
    typist.open("a.py", "😀 = 1\n")
    typist.change("a.py", "x", **wrong)
    assert not await typist.suggest("a.py")
    typist.change("a.py", "y", span(0, 0))
    assert not await typist.suggest("a.py") and not model.requests
    typist.change("a.py", "b = 1\n")
    model.replies(replacing("1", "2"))
    assert applied("b = 1\n", (await typist.suggest("a.py"))["edits"]) == "b = 2\n"


async def test_a_whole_text_that_comes_late_does_not_restore_sync(typist, model):
    typist.open("a.py", "a")
    typist.change("a.py", "b", span(9, 0), version=5)
    typist.change("a.py", "late", version=4)
    typist.change("a.py", "c", span(0, 0), version=6)
    assert not await typist.suggest("a.py", version=6) and not model.requests


async def test_an_unknown_closed_or_oversized_document_and_another_version_get_nothing(typist, model):
    for name in ("closed.py", "large.py", "open.py"):
        typist.open(name, "a = 1")
    typist.tell("document/didClose", uri=typist.uri("closed.py"))
    typist.open("large.py", "a\n" + "a" * (1 << 20))
    for name in ("unknown.py", "closed.py", "large.py"):
        assert not await typist.suggest(name)
    assert not await typist.suggest("open.py", version=2) and not model.requests


@pytest.mark.parametrize(("count", "size"), [(200, 1), (8, 1_000_000)])
async def test_past_a_limit_the_document_that_was_used_longest_ago_is_forgotten(typist, model, count, size):
    for number in range(count):
        typist.open(f"{number}.py", "a\n" + "#" * size)
    typist.tell("document/didFocus", uri=typist.uri("0.py"), version=1, position=at(0, 0), visibleRange=span(0, 0))
    typist.open("last.py", "a\n" + "#" * size)
    assert not await typist.suggest("1.py") and not model.requests
    model.replies(*[replacing("a", "b")] * 3)
    assert all([await typist.suggest(name) for name in ("0.py", "2.py", "last.py")])
