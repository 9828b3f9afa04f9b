"""A call that takes the model a while to write has a card meanwhile."""

import asyncio
import json
from threading import Event, Timer

import pytest

from support import v2
from support.galley import DIALECTS, KEY, in_process, run
from support.model import call, error, finish, raw_call, text
from support.processes import until
from support.replies import hold, raw_events

every_dialect = pytest.mark.parametrize("api", DIALECTS)
WRITE = raw_call("write", '{"pa', 'th": "a.txt", "content": "FIRST\\n\\\\n2\\', "n", "SECOND\\n", 'LAST\\n"}')


def titles(editor):
    return [it["title"] for it in editor.seen().updates("tool_call", "tool_call_update") if "title" in it]


async def begin(editor, model, reply, title="write a.txt (3 lines so far)"):
    """Start a turn, and wait until the reply is held before its last piece, with this title on a card."""
    model.replies(reply + hold(LAST=(released := Event())), text("Done."))
    await editor.new_session()
    turn = editor.begin()
    await until(lambda: title in titles(editor))
    return turn, released


@every_dialect
async def test_a_card_shows_the_progress_and_becomes_the_card_of_the_call(api, home, editor, model, project):
    home.configure(api=api)
    holds = {word: Event() for word in ("FIRST", "SECOND", "LAST")}
    model.replies(text("Writing.") + WRITE + hold(**holds), text("Done."))
    await editor.new_session()
    turn = editor.begin()
    expected = ["write", "write a.txt (2 lines so far)", "write a.txt (3 lines so far)"]
    for title, released in zip(expected, holds.values(), strict=True):
        await until(lambda title=title: title in titles(editor))
        assert [(card.status, card["kind"]) for card in editor.seen().cards] == [("pending", "edit")]
        released.set()
    seen = await turn
    (card,) = seen.cards
    assert (card.status, card["rawInput"]["path"], len(card.diffs)) == ("completed", "a.txt", 1)
    assert "so far" not in card["title"]
    assert seen.questions[0]["toolCall"]["toolCallId"] == card["toolCallId"]
    assert (project / "a.txt").read_text() == "FIRST\n\\n2\nSECOND\nLAST\n"
    assert "so far" not in home.logs[0].read_text()


@every_dialect
async def test_a_call_that_arrives_at_once_has_no_early_card(api, home, editor, model):
    home.configure(api=api)
    model.replies(call("glob", pattern="*"), text("Done."))
    updates = (await editor.prompt()).updates("tool_call", "tool_call_update")
    assert [it["status"] for it in updates] == ["pending", "in_progress", "completed"]
    assert updates[0]["rawInput"] == {"pattern": "*"}


async def test_a_card_is_sent_again_only_if_it_has_changed_and_at_a_bounded_rate(editor, model, monkeypatch):
    monkeypatch.setattr("galley.agent.core.early_cards.TICK", 0.001)
    lines = raw_call("write", '{"path": "a.txt", "content": "', *["x\\n"] * 3000, 'LAST"}')
    turn, released = await begin(editor, model, lines, "write a.txt (3000 lines so far)")
    await asyncio.sleep(0.05)
    assert len(set(titles(editor))) == len(editor.seen().updates("tool_call", "tool_call_update")) < 100
    released.set()
    await turn


@every_dialect
async def test_the_card_of_a_reply_that_is_retried_is_closed_and_is_in_no_replay(api, home, editor, model, project):
    home.configure(api=api)
    turn, released = await begin(editor, model, WRITE + error(529))
    model.script.appendleft(call("write", path="b.txt", content="b"))
    released.set()
    lost, made = (await turn).cards
    assert (lost.status, made.status) == ("failed", "completed")
    assert "reply ended before this call was complete" in lost.output
    assert "a.txt" not in home.logs[0].read_text() + json.dumps(model.requests[-1].body)
    assert [card["toolCallId"] for card in (await editor.load(editor.session)).cards] == [made["toolCallId"]]


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (WRITE + finish("refusal"), "Not run"),
        (raw_call("write", *WRITE.blocks[0].pieces[:-1], "LAST") + finish("length"), "cut off"),
        (WRITE + error(400), "reply ended"),
    ],
)
@every_dialect
async def test_the_card_fails_if_the_reply_ends_badly(api, reply, why, home, editor, model, project):
    home.configure(api=api)
    turn, released = await begin(editor, model, reply)
    released.set()
    await asyncio.gather(turn, return_exceptions=True)
    (card,) = editor.seen().cards
    assert card.statuses.count("failed") == 1
    assert (card.status, why in card.output) == ("failed", True)
    assert not (project / "a.txt").exists()


async def test_a_cancel_closes_the_card(editor, model):
    turn, _ = await begin(editor, model, text("Writing.") + WRITE)
    editor.cancel()
    seen = await turn
    assert (seen.stop_reason, [card.status for card in seen.cards]) == ("cancelled", ["failed"])
    replay = await editor.load(editor.session)
    assert (replay.text, replay.cards) == ("Writing.", [])


async def test_a_replay_meanwhile_has_the_card_and_a_later_one_does_not(home, model, project):
    model.replies(WRITE + hold(LAST=Event()))
    async with v2.connected(project) as editor:
        await editor.new_session()
        await v2.send(editor)
        await until(lambda: "write a.txt (3 lines so far)" in titles(editor))
        replay = await v2.resume(editor, editor.session, replayFrom={"type": "start"})
        assert [it["title"] for it in replay.updates("tool_call_update")] == ["write a.txt (3 lines so far)"]
        editor.cancel()
        await v2.reaches(editor, "idle", len(editor.messages))
        replay = await v2.resume(editor, editor.session, replayFrom={"type": "start"})
        assert replay.updates("replay_complete") and not replay.updates("tool_call_update")


async def test_version_2_has_the_card_too_and_calls_it_cancelled(home, model, project):
    model.replies(raw_call("write", *WRITE.blocks[0].pieces[:-1], "LAST") + hold(LAST=Event()))
    async with v2.connected(project) as editor:
        await editor.new_session()
        await v2.send(editor)
        await until(lambda: "write a.txt (3 lines so far)" in titles(editor))
        editor.cancel()
        await v2.reaches(editor, "idle", len(editor.messages))
        updates = editor.seen().updates("tool_call_update")
        assert len({it["toolCallId"] for it in updates}) == 1
        assert (updates[0]["status"], updates[-1]["status"]) == ("pending", "cancelled")


@pytest.mark.parametrize(
    ("name", "start", "title", "kind"),
    [
        ("Write", '{"file_path": "caf\\u00e9\\u001b.txt", ', "write café\\x1b.txt", "edit"),
        ("write", '{"path": "' + KEY + '", ', "write [key hidden by Galley]", "edit"),
        ("write", '{"path": "' + KEY[:-1], "write", "edit"),
        ("write", '{"content": "\\"path\\": \\"no\\"' + "x" * 1000, "write (1,029 characters so far)", "edit"),
        ("patch", '{"input": "*** Begin Patch\\n*** Add File: a b.py\\n', "patch a b.py (2 lines so far)", "other"),
    ],
)
async def test_the_title_has_only_a_whole_path_and_no_key(name, start, title, kind, editor, model):
    turn, _ = await begin(editor, model, raw_call(name, start, "LAST"), title)
    assert editor.seen().cards[0]["kind"] == kind
    editor.cancel()
    await turn


async def test_a_command_keeps_its_one_card_in_an_editor_that_displays_terminals(home, model, project):
    async with in_process(project) as editor:
        await editor.initialize(_meta={"terminal_output": True})
        turn, released = await begin(editor, model, raw_call("Bash", '{"command": "echo ', 'LAST"}'), "shell")
        released.set()
        seen = await turn
        assert "terminal_info" in seen.updates("tool_call")[0]["_meta"]
        assert [(card.status, card["title"]) for card in seen.cards] == [("completed", "echo LAST")]


async def test_a_call_that_turns_out_to_be_a_command_keeps_its_one_card(home, model, project):
    async with in_process(project) as editor:
        await editor.initialize(_meta={"terminal_output": True})
        delta = {"tool_calls": [{"index": 0, "function": {"name": "she"}}]}
        rest = {"tool_calls": [{"index": 0, "function": {"name": "ll", "arguments": '{"command": "echo LAST"}'}}]}
        reply = raw_events(*({"choices": [{"delta": it}]} for it in (delta, rest)), "[DONE]")
        turn, released = await begin(editor, model, reply, "she")
        released.set()
        assert [(card.status, "LAST" in card.output) for card in (await turn).cards] == [("completed", True)]


@pytest.mark.slow
def test_a_script_gets_no_event_of_a_call_before_its_input_is_whole(home, model, project):
    released = Event()

    def slowly(request):
        Timer(0.5, released.set).start()
        return WRITE + hold(LAST=released)

    model.replies(slowly, text("Done."))
    lines = run("run", "--mode", "edit", "--output", "jsonl", "Go.", cwd=project).stdout.splitlines()
    calls = [event for event in map(json.loads, lines) if event["type"] == "tool_call"]
    assert [(it["status"], it["input"]["path"]) for it in calls] == [
        (status, "a.txt") for status in ("pending", "in_progress", "completed")
    ]
