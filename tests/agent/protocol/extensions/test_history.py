"""A conversation in pages, and the label that groups sessions."""

import json
import re

import pytest

from galley.agent.sessions import pages
from support import v2
from support.editor import Refused
from support.galley import in_process, run
from support.processes import until
from support.replies import call, cut, stall, text, thought

NOT_HISTORY = ("available_commands_update", "replay_complete", "state_update")


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(pages, "MAX_UPDATES", 6)


def page(editor, cursor=None):
    return editor.request("_galley/session/history/load", sessionId=editor.session, cursor=cursor)


async def all_pages(editor, cursor=None):
    """The oldest first."""
    found = [await page(editor, cursor)]
    while cursor := found[0]["nextCursor"]:
        found.insert(0, await page(editor, cursor))
    return [it["updates"] for it in found]


def comparable(*lists):
    """Each replay gives new random ids to Galley's own messages."""
    updates = [update for updates in lists for update in updates if update["sessionUpdate"] not in NOT_HISTORY]
    return json.loads(re.sub(r'"(note|answer)_[0-9a-f]{16}"', r'"\1"', json.dumps(updates)))


def words(*lists):
    return [update["content"]["text"] for updates in lists for update in updates]


async def talk(editor, model, numbers):
    for number in numbers:
        model.replies(text(f"A{number}"))
        await editor.prompt(f"Q{number}")


async def work(editor, model):
    await talk(editor, model, range(3))
    steps = [thought("Hm") + text("So") + call("shell", command=f"echo {number}") for number in range(4)]
    task = [call("task", prompt="Look.", description="Look"), call("glob", pattern="*"), text("Nothing.")]
    model.replies(*steps, *task, call("write", path="a", content="a"), text("Bro") + cut(), text("Done."))
    await editor.prompt("Work.")
    await editor.prompt("/status")
    await talk(editor, model, [3])
    await editor.prompt("/undo")


async def test_the_pages_join_to_what_a_load_replays_in_each_version(editor, model, project):
    await work(editor, model)
    await editor.request("session/close", sessionId=editor.session)
    async with in_process(project) as zed:
        await zed.initialize(_meta={"terminal_output": True})
        assert comparable((await v2.resume(zed, editor.session)).updates()) == []
        found = await all_pages(zed)
        assert comparable(*found) == comparable((await zed.load(editor.session)).updates())
        assert (len(found) > 4, max(map(len, found)), "terminal_exit" in str(found)) == (True, 6, True)
    async with v2.connected(project) as newer:
        replayed = await v2.resume(newer, editor.session, replayFrom={"type": "start"})
        found = await all_pages(newer)
        assert comparable(*found) == comparable(replayed.updates())
        assert (max(map(len, found)), "terminal_update" in str(found)) == (6, True)


async def test_a_page_begins_at_a_prompt_and_is_bounded_in_bytes(editor, model, monkeypatch):
    await editor.new_session()
    assert await page(editor) == {"updates": [], "nextCursor": None}
    await talk(editor, model, range(3))
    monkeypatch.setattr(pages, "MAX_UPDATES", 5)
    assert [*map(words, await all_pages(editor))] == [["Q0", "A0"], ["Q1", "A1", "Q2", "A2"]]
    monkeypatch.setattr(pages, "MAX_BYTES", 1)
    assert [*map(len, await all_pages(editor))] == [1] * 6


async def test_the_chunks_of_one_message_stay_on_one_page(editor, model, monkeypatch):
    monkeypatch.setattr(pages, "MAX_UPDATES", 1)
    model.replies(thought("Hm") + text("So"))
    await editor.prompt("Q")
    assert [*map(words, await all_pages(editor))] == [["Q"], ["Hm", "So"]]


async def test_a_cursor_stays_right_as_the_session_grows_and_the_log_is_replayed_once(editor, model, monkeypatch):
    replays, replay = [], pages.replay
    monkeypatch.setattr(pages, "replay", lambda records: replays.append(1) or replay(records))
    await talk(editor, model, range(8))
    first = await page(editor)
    await talk(editor, model, [8])
    older = await all_pages(editor, first["nextCursor"])
    assert words(*older, first["updates"]) == [f"{who}{number}" for number in range(8) for who in "QA"]
    assert len(replays) == 1
    await editor.request("session/close", sessionId=editor.session)
    await editor.load(editor.session)
    assert await all_pages(editor, first["nextCursor"]) == older


async def test_a_cursor_lasts_until_its_place_is_removed(editor, model):
    await talk(editor, model, range(5))
    cursor = (await page(editor))["nextCursor"]
    await editor.prompt("/undo")
    assert words(*await all_pages(editor, cursor)) == ["Q0", "A0", "Q1", "A1"]
    said = (await editor.request("_galley/session/info", sessionId=editor.session))["userMessages"]
    await editor.request(
        "_galley/session/conversation/truncate", sessionId=editor.session, messageId=said[2]["messageId"]
    )
    await talk(editor, model, range(5, 8))
    with pytest.raises(Refused, match="removed that cursor's place") as refusal:
        await page(editor, cursor)
    assert refusal.value.code == -32602


async def test_a_cursor_that_was_not_given_for_this_session_is_refused(editor, model):
    await talk(editor, model, range(4))
    original = (await page(editor))["nextCursor"]
    editor.session = (await editor.request("session/fork", sessionId=editor.session, cwd=str(editor.project)))[
        "sessionId"
    ]
    session, records, index = (await page(editor))["nextCursor"].split(":")
    for cursor in ("", "x", original, f"{session}:9999:{index}", f"{session}:{records}:9999", f"{session}:{records}:0"):
        with pytest.raises(Refused, match="not one that Galley gave"):
            await page(editor, cursor)


async def test_a_running_call_is_on_the_page_and_its_live_card_goes_on(editor, model, project):
    model.replies(call("shell", command="touch began; until test -e go; do sleep 0.02; done"), text("Done."))
    await editor.new_session()
    running = editor.begin()
    await until((project / "began").exists)
    last = (await page(editor))["updates"][-1]
    assert (last["sessionUpdate"], last["status"]) == ("tool_call", "in_progress")
    (project / "go").touch()
    [card] = (await running).cards
    assert card.status == "completed"


async def test_the_first_page_has_exactly_what_was_streamed_before_its_reply(home, project, model, monkeypatch):
    monkeypatch.setattr(pages, "MAX_UPDATES", 1)
    model.replies(text(*(f"{number} " for number in range(3000))) + stall())
    async with v2.connected(project) as editor:
        await editor.new_session()
        await v2.send(editor)
        await until(lambda: editor.seen().text)
        while not editor.seen().text.endswith("2999 "):
            updates = (await page(editor))["updates"]
            reply = max(at for at, message in enumerate(editor.messages) if "result" in message)
            live = (it["params"]["update"] for it in editor.messages[:reply] if it.get("method") == "session/update")
            assert "".join(words(updates[1:])) == "".join(words(it for it in live if "chunk" in it["sessionUpdate"]))
        assert (await page(editor))["updates"][0]["content"] == []
        editor.cancel()


def label(editor, project):
    return editor.request("_galley/session/project/update", sessionId=editor.session, project=project)


async def labels(editor):
    return [it["_meta"]["galley"]["project"] for it in (await editor.request("session/list"))["sessions"]]


async def test_a_project_survives_undo_a_fork_and_an_import(editor, model, project, home):
    await talk(editor, model, range(2))
    assert await labels(editor) == [None]
    await label(editor, " Café ")
    await editor.prompt("/undo")
    await editor.prompt("/undo")
    assert (await editor.request("_galley/session/info", sessionId=editor.session))["project"] == "Café"
    await editor.request("session/fork", sessionId=editor.session, cwd=str(project))
    exported = await editor.request("_galley/session/export", sessionId=editor.session)
    await editor.request("_galley/session/import", **exported)
    (home.logs[0].parent / "listing.json").unlink()
    assert await labels(editor) == ["Café"] * 3
    assert [it["project"] for it in json.loads(run("sessions", "list", "--json").stdout)] == ["Café"] * 3


async def test_a_closed_session_gets_a_project_and_loses_it_and_a_wrong_one_changes_nothing(editor, model):
    await talk(editor, model, [0])
    await editor.request("session/close", sessionId=editor.session)
    await label(editor, "Work")
    for wrong in ("", " ", "a\nb", "a\x1b[0m", "a" * 201, 1):
        with pytest.raises(Refused) as refusal:
            await label(editor, wrong)
        assert refusal.value.code == -32602
    assert await labels(editor) == ["Work"]
    await label(editor, None)
    assert await labels(editor) == [None]
    assert await editor.request("session/status", sessionId=editor.session) == {"status": "saved"}
