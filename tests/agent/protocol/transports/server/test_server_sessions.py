"""Sessions on the real `galley serve`, across clients, lost connections and a stop."""

import asyncio
import sys

import pytest

from support import v2
from support.editor import Refused
from support.processes import is_running, pid_in, until
from support.replies import call, stall, text
from support.server import status_of, until_saved
from support.transports import connected

SLEEPER = "echo $$ > pid; exec sleep 600"
on_both = pytest.mark.parametrize("transport", ["websocket", "http"])


@on_both
async def test_a_client_that_comes_back_mid_stream_sees_the_text_once(server, model, transport):
    await server.start()
    first = await server.working(transport)
    model.replies(text("One, ", "two") + stall())
    turn = first.begin("Count.")
    await until(lambda: first.seen().text == "One, two")
    await first.vanish(turn)
    second = await server.editor(transport)
    replay = await second.load(first.session)
    assert (replay.user_text, replay.text) == ("Count.", "One, two")
    assert replay.reply["_meta"]["galley"]["busy"]
    assert not model.requests[0].hung_up.is_set()
    second.cancel()
    await until(model.requests[0].hung_up.is_set)


async def test_a_stream_that_is_opened_first_carries_the_replay_the_reply_and_the_rest(server, model, project):
    await server.start()
    editor = await server.working()
    model.replies(text("Past."), text("Live."))
    await editor.prompt()
    connection = (await server.hello()).headers["Acp-Connection-Id"]
    headers = {"Acp-Connection-Id": connection, "Acp-Session-Id": editor.session}
    load = {"id": 1, "method": "session/load", "params": {"sessionId": editor.session, "cwd": str(project)}}
    async with server.http.stream("GET", server.http_url, headers=headers) as stream:
        assert stream.status_code == 200
        await server.http.post(server.http_url, json=load, headers=headers)
        events = (line async for line in stream.aiter_lines())
        for expected in ("Past.", '"result"'):
            await anext(line async for line in events if expected in line)
        await editor.prompt()
        await anext(line async for line in events if "Live." in line)
    too_long = headers | {"Acp-Session-Id": "x" * 257}
    assert (await server.http.get(server.http_url, headers=too_long)).status_code == 404


async def test_updates_wait_for_an_http_client_that_has_no_stream_and_hold_no_turn_up(server, model, home, project):
    await server.start(GALLEY_LOG="wire")
    editor = await server.working()
    connection = (await server.hello()).headers["Acp-Connection-Id"]
    headers = {"Acp-Connection-Id": connection, "Acp-Session-Id": editor.session}
    load = {"id": 1, "method": "session/load", "params": {"sessionId": editor.session, "cwd": str(project)}}
    async with server.http.stream("GET", server.http_url, headers=headers) as stream:
        await server.http.post(server.http_url, json=load, headers=headers)
        await anext(line async for line in stream.aiter_lines() if '"result"' in line)

    await server.working()  # Meanwhile the server sees that the stream has ended.
    model.replies(text("First."), call("shell", command="true"), text("Second."))
    await editor.prompt()
    assert (await asyncio.wait_for(editor.prompt(), 20)).text == "Second."
    assert (home.path / "logs/galley.log").read_text().count('"Second."') == 1  # It was sent to the editor alone.
    async with server.http.stream("GET", server.http_url, headers=headers) as stream:
        await asyncio.wait_for(anext(line async for line in stream.aiter_lines() if "Second." in line), 20)


async def test_version_2_is_spoken_over_a_websocket(server, model, project):
    await server.start()
    model.replies(call("write", path="a.txt", content="hi"), text("Done."))
    async with connected("websocket", server.url, project) as editor:
        editor.version = "v2"
        await editor.request("initialize", protocolVersion=2, info=v2.INFO)
        await editor.new_session()
        seen = await v2.turn(editor)
    assert v2.states(seen) == ["running", "requires_action", "running", "idle"]
    assert (seen.text, (project / "a.txt").read_text()) == ("Done.", "hi")


@on_both
async def test_a_command_outlives_its_connection(server, model, project, transport):
    await server.start()
    first = await server.working(transport)
    model.replies(call("shell", command="echo $$ >> pid; until [ -e go ]; do sleep .02; done; echo end"), text("Done."))
    turn = first.begin()
    pid = await pid_in(project / "pid")
    await first.vanish(turn)
    second = await server.editor(transport)
    assert [card.status for card in (await second.load(first.session)).cards] == ["in_progress"]
    (project / "go").touch()
    await until(lambda: second.seen().text == "Done.")
    assert [(card.status, "end" in card.output) for card in second.seen().cards] == [("completed", True)]
    assert await pid_in(project / "pid") == pid


@on_both
async def test_a_lost_connection_is_no_answer_and_the_next_client_is_asked(server, model, project, transport):
    await server.start()
    first = await server.working(transport)
    model.replies(call("write", path="a.txt", content="hi"), text("Done."))
    first.answer, turn = None, first.begin()
    await until(lambda: first.seen().questions)
    await first.vanish(turn)
    second = await server.editor(transport)
    assert (len(model.requests), (project / "a.txt").exists()) == (1, False)
    await second.load(first.session)
    await until(lambda: second.seen().text == "Done.")
    assert (len(second.seen().questions), (project / "a.txt").read_text()) == (1, "hi")


async def test_two_clients_watch_one_session_and_the_first_answer_wins(server, model, project):
    await server.start()
    editor, watcher = await server.working(), await server.editor("http")
    await watcher.load(editor.session)
    watcher.answer = "reject"
    model.replies(call("write", path="a.txt", content="hi"), text("Understood."))
    turn = await editor.prompt("Write.", answer=None)
    await until(lambda: watcher.seen().text == turn.text == "Understood.")
    assert (watcher.seen().user_text, len(turn.questions), (project / "a.txt").exists()) == ("Write.", 1, False)
    assert any(message.get("method") == "$/cancel_request" for message in editor.messages)


async def test_an_idle_session_leaves_memory_and_comes_back_but_one_with_a_job_stays(server, model, project):
    await server.start("--idle-timeout", "0.3")
    working, idle = await server.working(), await server.working("http")
    model.replies(call("shell", command=SLEEPER, background=True), text("Started."), text("One."), text("Two."))
    await working.prompt()
    await idle.prompt("First.")
    await until_saved(working, idle.session)
    assert await status_of(working, working.session) == "open"
    assert is_running(await pid_in(project / "pid"))
    assert (await idle.prompt("Second.")).text == "Two."
    assert "First." in str(model.requests[-1].user_texts)
    with pytest.raises(Refused, match="Load it first"):
        await working.begin(session=idle.session)


@on_both
async def test_sigterm_cancels_turns_and_ends_their_commands(server, model, project, transport):
    await server.start()
    editor = await server.working(transport)
    model.replies(call("shell", command=SLEEPER))
    turn = editor.begin()
    pid = await pid_in(project / "pid")
    await server.stop()
    assert (await turn).stop_reason == "cancelled"
    assert not is_running(pid)


async def test_a_stop_may_take_longer_for_each_open_session(server):
    """With no time of its own, the stop would be forced at once, and the exit code would not be 0."""
    code = (
        "import sys; from galley.agent.base import signals; from galley.agent.cli.main import main;"
        "from galley.agent.protocol.transports.server import run;"
        "signals.STOP_TIMEOUT, run.SESSION_CLOSE_TIME = 0, 60; sys.exit(main())"
    )
    await server.start(command=(sys.executable, "-c", code))
    await server.working()
    await server.stop()


async def test_each_client_has_its_own_side_chat_in_a_session(server, model):
    await server.start()
    one, other = await server.working(), await server.editor()
    await other.load(one.session)
    model.replies(stall(), text("An aside."))
    slow = one.request("_galley/side-chat/start", sessionId=one.session, text="Why?")
    await until(lambda: model.requests)
    await other.request("_galley/side-chat/cancel", sessionId=one.session)
    assert (await other.request("_galley/side-chat/start", sessionId=one.session, text="How?"))["text"] == "An aside."
    assert not slow.done()
    await one.request("_galley/side-chat/cancel", sessionId=one.session)
    assert (await slow)["stopReason"] == "cancelled"
