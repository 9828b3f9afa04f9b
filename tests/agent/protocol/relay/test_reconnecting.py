"""The real `galley acp --connect`, in front of the real `galley serve`, when a connection ends."""

import asyncio
import json
import threading

import pytest

from galley.agent.protocol.transports.lines import MAX_LINE
from support import v2
from support.editor import Refused, selected
from support.galley import spawned
from support.processes import until
from support.relaying import Network
from support.replies import call, error, hold, stall, text
from support.server import TOKEN

WRITE = call("write", path="a.txt", content="a")


@pytest.fixture
async def network(server):
    await (network := Network(server)).open()
    yield network
    network.close()


@pytest.fixture
async def relay(network, project):
    async with spawned(project, "--connect", network.url, env={"GALLEY_TOKEN": TOKEN}) as editor:
        yield editor


@pytest.fixture
async def editor(relay):
    await relay.initialize(_meta={"terminal_output": True})
    await relay.new_session()
    return relay


async def until_idle(server, session):
    """A second client watches the session, since the relay may be cut off."""
    other = await server.editor()
    while (await other.load(session)).reply["_meta"]["galley"]["busy"]:
        await asyncio.sleep(0.02)
    await other.vanish()


async def test_a_turn_outlives_its_editor(server, model, project):
    model.replies(WRITE, text("Working. ", "Done.") + hold(Done=(go_on := threading.Event())))
    async with spawned(project, "--connect", server.url) as first:
        await first.initialize()
        await first.new_session()
        first.begin().cancel()
        await until(lambda: "Working" in first.seen().text)
        first.process.kill()
    go_on.set()
    await until_idle(server, first.session)
    async with spawned(project, f"--connect={server.http_url}") as second:
        await second.initialize()
        assert (await second.load(first.session)).text == "Working. Done."
    assert (project / "a.txt").exists() and second.process.returncode == 0 and not second.stderr.read_text()


@pytest.mark.parametrize("ends_meanwhile", [True, False])
async def test_the_editor_gets_what_it_missed_and_nothing_twice(editor, server, network, model, ends_meanwhile):
    model.replies(WRITE, text("Earlier."))
    await editor.prompt()
    await editor.prompt("/status")
    lost, last = threading.Event(), threading.Event()
    steps = text("One ", "two ") + call("read", path="a.txt") + hold(two=lost), text("three ", "four") + hold(four=last)
    model.replies(*steps)
    turn = editor.begin()
    await until(lambda: "One " in editor.seen().text)
    network.losing.add("down")
    lost.set()
    await until(lambda: b"three" in network.lost)
    network.cut()
    if ends_meanwhile:
        last.set()
        await until_idle(server, editor.session)
    network.mend()
    await until(lambda: "three" in editor.seen().text)
    last.set()
    turn = await turn
    assert (turn.text, turn.user_text, turn.stop_reason) == ("One two three four", "", "end_turn")
    assert [card.status for card in turn.cards] == ["completed"] and len(model.requests) == 4


async def test_a_commands_output_goes_on_in_the_same_card(editor, server, network, model, project):
    model.replies(call("shell", command="echo one; until [ -e go ]; do sleep 0.02; done; echo two"), text("Done."))
    turn = editor.begin()
    await until(lambda: '"data": "one' in json.dumps(editor.messages))
    network.cut()
    (project / "go").touch()
    await until_idle(server, editor.session)
    network.mend()
    turn = await turn
    shown = (update.get("_meta", {}).get("terminal_output", {}).get("data", "") for update in turn.updates())
    assert "".join(shown) == "one\ntwo\n" and [card.status for card in turn.cards] == ["completed"]


async def test_a_prompt_that_was_lost_on_its_way_runs_once_and_another_request_fails(editor, network, model):
    model.replies(text("Done."))
    network.losing.add("up")
    turn, listing = editor.begin(), editor.request("session/list")
    await until(lambda: len(network.lost) > 250)
    network.cut()
    with pytest.raises(Refused, match="may or may not have been done"):
        await listing
    network.mend()
    assert (await turn).text == "Done." and len(model.requests) == 1


@pytest.mark.parametrize("answers_meanwhile", [True, False])
async def test_an_open_question_is_asked_once(editor, network, model, project, answers_meanwhile):
    answer = asyncio.Future()
    editor.answer = lambda _: answer
    model.replies(WRITE, text("Done."))
    turn = editor.begin()
    await until(lambda: editor.seen().questions)
    pending = editor.seen().cards[0].statuses.count("pending")
    network.cut()
    await until(lambda: "Reconnecting" in editor.stderr.read_text())
    if not answers_meanwhile:
        network.mend()
        await editor.request("session/list")
        await editor.request("session/list")
    answer.set_result(selected("allow"))
    network.mend()
    turn = await turn
    assert len(turn.questions) == 1 and (project / "a.txt").exists()
    assert turn.cards[0].statuses.count("pending") == pending  # One more would make Zed cancel the question.


async def test_an_answer_is_not_taken_for_another_question_of_the_same_number(editor, server, network, model, project):
    answers = asyncio.Queue()
    editor.answer = lambda params: answers.get() if "a.txt" in params["toolCall"]["title"] else selected("reject")
    model.replies(WRITE, call("write", path="b.txt", content="b"), text("Done."))
    turn = editor.begin()
    await until(lambda: editor.seen().questions)
    network.cut()
    await until(lambda: "Reconnecting" in editor.stderr.read_text())
    answers.put_nowait(selected("allow"))
    other = await server.editor()
    other.answer = lambda params: selected("reject") if "a.txt" in params["toolCall"]["title"] else asyncio.Future()
    await other.load(editor.session)
    await until(lambda: len(other.seen().questions) == 2)
    network.mend()
    assert len((await turn).questions) == 2 and not list(project.iterdir())


@pytest.mark.parametrize("is_lost_on_its_way", [True, False])
async def test_a_cancel_returns_at_once_and_reaches_the_server_later(
    editor, server, network, model, is_lost_on_its_way
):
    model.replies(text("Thinking") + stall())
    turn = editor.begin()
    await until(lambda: editor.seen().text)
    if is_lost_on_its_way:
        network.losing.add("up")
        editor.cancel()
        await until(lambda: network.lost)
        network.cut()
    else:
        network.cut()
        await until(lambda: "Reconnecting" in editor.stderr.read_text())
        editor.cancel()
    turn = await turn
    assert turn.stop_reason == "cancelled" and "the turn goes on there" in turn.text
    network.mend()
    await until_idle(server, editor.session)


async def test_a_turn_that_failed_meanwhile_fails_its_prompt(editor, server, network, model):
    model.replies(text("One") + call("read", path="a") + hold(tool_calls=(go_on := threading.Event())), error(400))
    turn = editor.begin()
    await until(lambda: editor.seen().text)
    network.cut()
    go_on.set()
    await until_idle(server, editor.session)
    network.mend()
    with pytest.raises(Refused, match="The turn failed while"):
        await turn


async def test_a_server_that_was_killed_is_waited_for_and_its_turn_is_not_run_again(editor, server, model, project):
    model.replies(WRITE, text("Half") + stall(), text("Again."))
    turn = editor.begin()
    await until(lambda: editor.seen().text)
    server.process.kill()
    await server.process.wait()
    await until(lambda: "Reconnecting" in editor.stderr.read_text())
    with pytest.raises(Refused, match="Check that `galley serve` is running"):
        await editor.request("session/list")
    await until(lambda: "Galley keeps trying" in editor.seen().text)
    await server.start()
    turn = await turn
    assert turn.stop_reason == "cancelled" and turn.text.count("Half") == 1 and "was interrupted here" in turn.text
    assert (await editor.prompt()).text == "Again."


async def test_a_resumed_session_is_not_shown_its_past(relay, server, network, model, project):
    model.replies(text("Past."), text("New.") + hold(New=(go_on := threading.Event())))
    other = await server.working()
    await other.prompt("First")
    await relay.initialize()
    await v2.resume(relay, other.session)
    turn = relay.begin("Second")
    await until(lambda: len(model.requests) == 2)
    network.cut()
    go_on.set()
    await until_idle(server, other.session)
    network.mend()
    assert (await turn).text == "New."


async def test_version_2_catches_up_too(relay, server, network, model):
    relay.version = "v2"
    await relay.request("initialize", protocolVersion=2, info=v2.INFO, capabilities={})
    await relay.new_session()
    await v2.turn(relay, "/status")
    start, status = len(relay.messages), relay.seen().text
    model.replies(text("One ", "two") + hold(two=(go_on := threading.Event())))
    network.losing.add("down")
    reply = v2.send(relay)
    await until(lambda: b"One" in network.lost)
    network.cut()
    go_on.set()
    network.mend()
    await reply
    await v2.reaches(relay, "idle", start)
    assert relay.seen().text == f"{status}One two" and len(model.requests) == 1


async def test_two_sessions_each_get_their_own_answer(editor, network, model, project):
    answers = {"a.txt": asyncio.Future(), "b.txt": asyncio.Future()}
    editor.answer = lambda params: answers[params["toolCall"]["title"].split()[-1]]
    model.replies(WRITE, call("write", path="b.txt", content="b"), text("Done."), text("Done."))
    first = editor.begin()
    await until(lambda: editor.seen().questions)
    await editor.new_session()
    second = editor.begin()
    await until(lambda: editor.seen().questions)
    network.cut()
    await until(lambda: "Reconnecting" in editor.stderr.read_text())
    answers["b.txt"].set_result(selected("allow"))
    network.mend()
    await second
    answers["a.txt"].set_result(selected("reject"))
    assert [(len(it.questions), it.text) for it in (await first, await second)] == [(1, "Done.")] * 2
    assert [path.name for path in project.iterdir()] == ["b.txt"]


@pytest.mark.parametrize("ends_meanwhile", [True, False])
async def test_a_queued_prompt_runs_once(editor, server, network, model, ends_meanwhile):
    model.replies(text("One ", "two ") + hold(two=(go_on := threading.Event())), text("three"))
    turns = editor.begin("First"), editor.begin("Second")
    await until(lambda: editor.seen().text)
    network.cut()
    if ends_meanwhile:
        go_on.set()
        await until_idle(server, editor.session)
    await until(lambda: "Reconnecting" in editor.stderr.read_text())
    network.mend()
    await editor.request("session/list")
    go_on.set()
    assert [(await turn).stop_reason for turn in turns] == ["end_turn"] * 2
    assert (editor.seen().text, editor.seen().user_text, len(model.requests)) == ("One two three", "", 2)


async def test_an_answer_that_was_lost_on_its_way_is_asked_for_again(editor, network, model, project):
    editor.answer = lambda _: network.losing.add("up") or selected("allow")
    model.replies(WRITE, text("Done."))
    turn = editor.begin()
    await until(lambda: network.lost)
    editor.answer = "reject"
    network.cut()
    network.mend()
    assert len((await turn).questions) == 2 and not (project / "a.txt").exists()


async def test_a_running_prompt_that_is_taken_back_without_a_server_ends_later(editor, server, network, model):
    model.replies(text("Thinking") + stall())
    turn = editor.begin()
    await until(lambda: editor.seen().text)
    network.cut()
    await until(lambda: "Reconnecting" in editor.stderr.read_text())
    editor.cancel_last_request()
    assert (await turn).stop_reason == "cancelled"
    network.mend()
    await until_idle(server, editor.session)


async def test_a_prompt_that_is_taken_back_without_a_server_never_runs(editor, network, model):
    network.cut()
    await until(lambda: "Reconnecting" in editor.stderr.read_text())
    turn = editor.begin()
    editor.cancel_last_request()
    assert (await turn).stop_reason == "cancelled"
    network.mend()
    await editor.request("session/list")
    assert not model.requests


@pytest.mark.parametrize("stop", ["terminate", "kill"])
async def test_a_session_with_no_prompt_yet_outlives_a_restart(editor, server, model, stop):
    model.replies(text("Hello."))
    await editor.set_mode("plan")
    getattr(server.process, stop)()
    await server.process.wait()
    await server.start()
    assert (await editor.prompt()).text == "Hello."
    assert (await editor.load(editor.session)).reply["modes"]["currentModeId"] == "plan"


async def test_a_prompt_that_its_key_takes_over_the_size_limit_fails_alone(editor, model):
    model.replies(text("Done."))
    params = {"sessionId": editor.session, "prompt": [{"type": "text", "text": ""}]}
    frame = json.dumps({"jsonrpc": "2.0", "id": 3, "method": "session/prompt", "params": params})
    with pytest.raises(Refused, match="over the limit of 64 MiB"):
        await editor.begin("x" * (MAX_LINE - len(frame)))
    assert (await editor.prompt()).text == "Done." and not editor.stderr.read_text()
