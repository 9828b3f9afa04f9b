"""The protocol is the same on every transport. The editor checks each message against the schema."""

from contextlib import asynccontextmanager

import pytest

from support.editor import Refused, selected
from support.galley import Home, in_process
from support.model import ModelServer, call, error, stall, text, thought
from support.processes import until
from support.transports import WIRES, connected, served

WRITE = call("write", path="a.txt", content="你好\n")
over_sockets = pytest.mark.parametrize("transport", WIRES)


@pytest.fixture(scope="module")
def shared_model():
    with ModelServer() as model:
        yield model


@pytest.fixture(scope="module")
def address(shared_model, tmp_path_factory):
    home = Home(tmp_path_factory.mktemp("server") / "home", shared_model.url)
    with served(home.path) as address:
        yield address


@pytest.fixture
def model(shared_model):
    shared_model.script.clear()
    shared_model.requests.clear()
    return shared_model


@pytest.fixture(params=["stdio", *WIRES])
def transport(request):
    return request.param


@pytest.fixture
def connect(transport, home, project, request):
    address = transport in WIRES and request.getfixturevalue("address")

    @asynccontextmanager
    async def connect():
        async with in_process(project) if transport == "stdio" else connected(transport, address, project) as editor:
            await editor.initialize()
            yield editor

    return connect


@pytest.fixture
async def editor(connect):
    async with connect() as editor:
        yield editor


async def test_a_write_waits_for_its_yes(editor, model, project):
    def allow(request):
        assert not any(project.iterdir())
        return selected("allow")

    model.replies(thought("Hm.") + text("Wri", "ting.") + WRITE, text("Done."))
    turn = await editor.prompt(answer=allow)
    assert (turn.stop_reason, turn.thoughts, turn.text, len(turn.questions)) == ("end_turn", "Hm.", "Writing.Done.", 1)
    assert [card.statuses for card in turn.cards] == [["pending", "in_progress", "completed"]]
    assert (project / "a.txt").read_text("utf-8") == "你好\n"


async def test_a_refused_write_is_not_made(editor, model, project):
    model.replies(WRITE, text("Understood."))
    turn = await editor.prompt(answer="reject")
    assert (turn.stop_reason, turn.text) == ("end_turn", "Understood.")
    assert [card.statuses for card in turn.cards] == [["pending", "failed"]]
    assert not any(project.iterdir())


async def test_a_cancel_ends_the_turn_and_hangs_up_on_the_model(editor, model):
    model.replies(text("So far") + stall())
    await editor.new_session()
    running = editor.begin()
    await until(lambda: editor.seen().text)
    editor.cancel()
    assert (await running).stop_reason == "cancelled"
    await until(model.requests[0].hung_up.is_set)


async def test_wrong_requests_get_their_errors_and_the_connection_goes_on(editor, model):
    for code, request in {
        -32601: lambda: editor.request("session/levitate"),
        -32602: lambda: editor.new_session(cwd="not/absolute"),
        -32002: lambda: editor.load("unknown"),
    }.items():
        with pytest.raises(Refused) as failure:
            await request()
        assert failure.value.code == code
    model.replies(text("Still here."))
    await editor.new_session()
    assert (await editor.prompt()).text == "Still here."


async def test_a_failed_model_call_is_an_error_and_the_session_goes_on(editor, model):
    model.replies(error(401), text("Better."))
    with pytest.raises(Refused) as failure:
        await editor.prompt()
    assert failure.value.code == -32000
    assert (await editor.prompt()).text == "Better."


async def test_two_sessions_run_at_once_and_stay_apart(editor, model):
    model.replies(text("Slow") + stall(), text("Quick."))
    slow, quick = [(await editor.new_session())["sessionId"] for _ in range(2)]
    running = editor.begin(session=slow)
    await until(lambda: editor.seen(slow).text)
    second = await editor.begin(session=quick)
    editor.cancel(slow)
    assert [(turn.text, turn.stop_reason) for turn in (await running, second)] == [
        ("Slow", "cancelled"),
        ("Quick.", "end_turn"),
    ]


async def test_a_new_connection_loads_a_session_and_goes_on_with_it(connect, model):
    model.replies(WRITE, text("Done."), text("Again."))
    async with connect() as first:
        await first.prompt("Write.")
    async with connect() as second:
        past = await second.load(first.session)
        assert (past.user_text, past.text, [card.status for card in past.cards]) == ("Write.", "Done.", ["completed"])
        assert (await second.prompt("More.")).text == "Again."
    assert model.requests[-1].user_texts == ["Write.", "More."]


@pytest.mark.parametrize("method", ["session/load", "session/resume"])
async def test_coming_back_tells_whether_a_turn_is_running(editor, model, project, method):
    async def is_busy():
        reply = await editor.request(method, sessionId=editor.session, cwd=str(project), mcpServers=[])
        return reply["_meta"]["galley"]["busy"]

    model.replies(text("So far") + stall())
    await editor.new_session()
    running = editor.begin()
    await until(lambda: editor.seen().text)
    assert await is_busy() is True
    editor.cancel()
    await running
    assert await is_busy() is False


async def test_a_picked_mode_is_announced_and_obeyed(editor, model, project):
    model.replies(WRITE, text("Done."))
    await editor.new_session()
    reply = await editor.request("session/set_config_option", sessionId=editor.session, configId="mode", value="edit")
    assert {option["id"]: option["currentValue"] for option in reply["configOptions"]}["mode"] == "edit"
    assert not (await editor.prompt()).questions
    assert [update["currentModeId"] for update in editor.seen().updates("current_mode_update")] == ["edit"]
    assert (project / "a.txt").exists()


async def test_an_extension_method_is_answered(editor, project):
    await editor.set_mode("plan")
    info = await editor.request("_galley/session/info", sessionId=editor.session)
    assert (info["sessionId"], info["cwd"], info["mode"]) == (editor.session, str(project), "plan")


async def test_a_message_of_megabytes_passes_both_ways(editor, model):
    words = "Line\u2028\n" * 300_000
    model.replies(text(words))
    await editor.new_session()
    reply = await editor.request("session/set_title", sessionId=editor.session, title="Big", _meta={"padding": words})
    assert (reply["title"], (await editor.prompt()).text == words) == ("Big", True)


@over_sockets
async def test_a_question_outlives_its_connection(connect, model, project):
    model.replies(text("Writing.") + WRITE, text("Done."))
    async with connect() as first:
        first.answer = None
        await first.new_session()
        running = first.begin()
        await until(lambda: first.seen().questions)
    with pytest.raises(EOFError):
        await running
    async with connect() as second:
        assert not any(project.iterdir())
        await second.load(first.session)
        await until(lambda: any("_meta" in update for update in second.seen().updates("session_info_update")))
    turn = second.seen()
    assert (turn.text, len(turn.questions), turn.cards[0].status) == ("Writing.Done.", 1, "completed")
    assert turn.updates("session_info_update")[-1]["_meta"]["galley"]["stopReason"] == "end_turn"
