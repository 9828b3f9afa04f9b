import json
import stat

import pytest

from galley.agent.protocol import link
from support.editor import Refused
from support.galley import in_process, run
from support.model import call, cut, stall, text, thought
from support.processes import until


async def end(editor, method="session/close"):
    await editor.request(method, sessionId=editor.session)
    return editor.session


async def titles(editor, **params):
    return [session["title"] for session in (await editor.request("session/list", **params))["sessions"]]


def shown(transcript):
    fields = ("toolCallId", "title", "kind", "status", "rawInput", "content", "locations")
    return transcript.text, transcript.thoughts, [[card[name] for name in fields] for card in transcript.cards]


@pytest.fixture
async def stored(editor, model):
    """The id of a closed session with one turn."""
    model.replies(text("First answer."))
    await editor.prompt("First prompt.")
    return await end(editor)


async def test_a_load_shows_what_was_shown_and_goes_on_from_there(editor, model, project):
    work = call("write", path="a.txt", content="a\n") + call("shell", command="cat a.txt; exit 3") + call("nope")
    model.replies(text("Half") + cut(), thought("Hm.") + text("Working.") + work, text("Done."), text("More."))
    await editor.set_mode("edit")
    await editor.request("session/set_model", sessionId=editor.session, modelId="mock/other")
    live = await editor.prompt("Please work.")
    async with in_process(project) as other:
        loaded = await other.load(await end(editor))
        assert (loaded.user_text, shown(loaded)) == ("Please work.", shown(live))
        assert [option["currentValue"] for option in loaded.reply["configOptions"][:2]] == ["edit", "mock/other"]
        await other.prompt("Go on.")
    before, after = model.requests[-2:]
    assert after.history[: len(before.history)] == before.history


async def test_a_load_during_a_turn_catches_up_with_it(editor, model):
    model.replies(text("So far") + stall())
    await editor.new_session()
    running = editor.begin("Go.")
    await until(lambda: editor.seen().text)
    assert (await editor.load(editor.session)).text == "So far"
    editor.cancel()
    assert (await running).stop_reason == "cancelled"


async def test_a_resume_replays_nothing(editor, model, project, stored):
    start = len(editor.messages)
    await editor.request("session/resume", sessionId=stored, cwd=str(project))
    model.replies(text("Second answer."))
    await editor.prompt("Second prompt.")
    assert editor.seen(start=start).text == "Second answer."
    assert model.requests[-1].user_texts == ["First prompt.", "Second prompt."]


async def test_a_fork_goes_its_own_way(editor, model, stored, tmp_path):
    editor.session = (await editor.request("session/fork", sessionId=stored, cwd=str(tmp_path)))["sessionId"]
    model.replies(text("Forked."))
    await editor.prompt("In the fork.")
    first, news, last = model.requests[-1].user_texts
    assert (first, f"are now: {tmp_path}." in news, last) == ("First prompt.", True, "In the fork.")
    assert (await editor.load(stored)).text == "First answer."


async def test_the_list_is_paged_latest_first_and_by_folder(editor, project, tmp_path):
    made = []
    for _ in range(60):
        await editor.new_session()
        await editor.prompt("/help")
        made.append(await end(editor))
    await editor.new_session(tmp_path)
    await editor.prompt("/help")
    first = await editor.request("session/list", cwd=str(project))
    second = await editor.request("session/list", cwd=str(project), cursor=first["nextCursor"])
    listed = first["sessions"] + second["sessions"]
    assert sorted(session["sessionId"] for session in listed) == sorted(made)
    assert [it["updatedAt"] for it in listed] == sorted((it["updatedAt"] for it in listed), reverse=True)
    assert "nextCursor" not in second
    with pytest.raises(Refused, match="cursor"):
        await editor.request("session/list", cursor="nonsense")
    with pytest.raises(Refused, match="absolute path"):
        await editor.request("session/list", cwd="/\ud800")


@pytest.mark.slow
async def test_a_session_with_no_prompt_is_not_listed_but_loads(editor, model, project, stored):
    await editor.new_session()
    await editor.set_mode("edit")
    empty = await end(editor)
    await editor.request("session/fork", sessionId=empty, cwd=str(project))
    assert await titles(editor) == ["First prompt."]
    assert [it["sessionId"] for it in json.loads(run("sessions", "list", "--json").stdout)] == [stored]
    assert (await editor.load(empty)).reply["modes"]["currentModeId"] == "edit"
    model.replies(text("A picture."))
    await editor.prompt([{"type": "image", "mimeType": "image/png", "data": "aGk="}])
    assert await titles(editor) == [None, "First prompt."]


async def test_a_session_that_may_hold_something_is_listed(editor, home):
    await editor.new_session()
    await end(editor)
    with home.logs[0].open("a") as log:
        log.write('{"id":9,"parent":8,"time":1,"entry":{"message":')
    await editor.new_session()
    await editor.request("session/set_title", sessionId=editor.session, title="Named")
    assert set(await titles(editor)) == {"Named", None}


async def test_title_archive_status_and_delete(editor, home, stored):
    assert await titles(editor) == ["First prompt."]
    assert await editor.request("session/set_title", sessionId=stored, title=" New\n") == {"title": "New"}
    assert await editor.request("session/status", sessionId=stored) == {"status": "saved"}
    await editor.load(stored)
    assert await editor.request("session/status", sessionId=stored) == {"status": "open"}
    await end(editor, "session/archive")
    assert (await titles(editor), await titles(editor, archived="only")) == ([], ["New"])
    await end(editor, "session/unarchive")
    (home.logs[0].parent / "listing.json").write_text("torn")
    assert await titles(editor) == ["New"]
    await end(editor, "session/delete")
    assert (await titles(editor), list((home.path / "sessions").iterdir())) == ([], [])


async def test_closing_ends_the_running_turn(editor, model):
    model.replies(text("Hm") + stall())
    await editor.new_session()
    running = editor.begin()
    await until(lambda: editor.seen().text)
    await end(editor)
    assert (await running).stop_reason == "cancelled"
    with pytest.raises(Refused, match="Load it first"):
        await editor.begin()


async def test_additional_directories_are_roots(editor, model, tmp_path):
    (tmp_path / "lib").mkdir()
    await editor.new_session(additionalDirectories=[str(tmp_path / "lib")])
    await editor.set_mode("edit")
    model.replies(call("write", path="../lib/a.txt", content="a"), text("Done."))
    assert (await editor.prompt()).questions == []
    assert str(tmp_path / "lib") in model.requests[0].system


@pytest.mark.parametrize(("mode", "keeps_ours"), [("append", True), ("override", False)])
async def test_a_clients_system_prompt_is_used_and_kept(editor, model, mode, keeps_ours):
    await editor.new_session(systemPrompt={"mode": mode, "content": [{"type": "text", "text": "Speak Welsh."}]})
    await editor.load(await end(editor))
    model.replies(text("Iawn."))
    await editor.prompt()
    assert ("Speak Welsh." in model.requests[0].system, "You are Galley" in model.requests[0].system) == (
        True,
        keeps_ours,
    )


@pytest.mark.parametrize("method", ["load", "resume", "fork", "close", "archive", "status", "set_title"])
async def test_a_session_id_is_never_taken_for_a_path(editor, project, stored, method):
    for session in (f"../sessions/{stored}", f"{stored}/.", "", "\0"):
        with pytest.raises(Refused) as failure:
            await editor.request(f"session/{method}", sessionId=session, cwd=str(project), title="t")
        assert failure.value.code == -32002


async def test_a_session_follows_a_project_that_moved_but_not_to_another(editor, project, stored, tmp_path):
    with pytest.raises(Refused, match=f"belongs to {project}"):
        await editor.load(stored, cwd=str(tmp_path))
    assert (await editor.load(stored, cwd=str(project.rename(tmp_path / "moved")))).text == "First answer."


async def test_a_session_opens_although_its_provider_has_gone(editor, home, stored):
    home.config.write_text("")
    assert (await editor.load(stored)).text == "First answer."


async def test_only_the_user_can_read_a_session(home, stored):
    paths = [home.path / "sessions", *(home.path / "sessions").rglob("*")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o700, 0o600}


@pytest.mark.parametrize("where", ["end", "middle"])
async def test_a_damaged_line_costs_only_itself_and_stays_in_the_file(editor, home, model, stored, where):
    lines = home.logs[0].read_bytes().splitlines(keepends=True)
    if where == "end":
        lines.append(b'{"id":99,"parent":98,"ti')
    else:
        lines[next(number for number, line in enumerate(lines) if b'"title"' in line)] = b"\0\0\xff\n"
    home.logs[0].write_bytes(damaged := b"".join(lines))
    loaded = await editor.load(stored)
    assert loaded.text.startswith("First answer.")
    assert "torn or damaged at line" in loaded.text
    model.replies(text("Second answer."))
    await editor.prompt()
    assert home.logs[0].read_bytes().startswith(damaged)
    assert "Second answer." in (await editor.load(await end(editor))).text


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda log: log.replace('"version":1', '"version":2'), "newer Galley"),
        (lambda log: log + json.dumps({"id": 99, "parent": 1, "time": 1, "entry": {"type": "new"}}), "newer Galley"),
        (lambda log: "", "damaged"),
    ],
)
async def test_a_log_that_cannot_be_opened_is_left_as_it_is(editor, home, stored, change, said):
    [log] = home.logs
    log.write_text(changed := change(log.read_text()))
    with pytest.raises(Refused, match=said):
        await editor.load(stored)
    assert log.read_text() == changed
    assert await editor.new_session()
    assert await editor.request("session/list")


async def test_the_commands_are_announced_after_the_reply_and_again_with_the_first_prompt(editor, model, monkeypatch):
    monkeypatch.setattr(link, "ANNOUNCE_DELAY", 10 * link.ANNOUNCE_DELAY)  # A busy machine reads the reply late.
    await editor.new_session()
    assert editor.seen().messages == []
    await until(lambda: editor.seen().updates("available_commands_update"))
    model.replies(text("One."), text("Two."))
    await editor.prompt()
    await editor.prompt()
    assert len(editor.seen().updates("available_commands_update")) == 2
