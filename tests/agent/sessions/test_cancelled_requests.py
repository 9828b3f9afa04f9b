"""`$/cancel_request` for a request that opens, closes or changes a session leaves nothing half done."""

import asyncio
import threading

import pytest

from galley.agent.log.files import FileStore
from support.editor import Refused
from support.galley import in_process
from support.model import call, text
from support.processes import until

SLOW_TO_DIE = "trap 'touch dying' TERM; touch running; while true; do sleep 0.01; done"


@pytest.fixture
async def stored(editor, model):
    model.replies(text("First answer."))
    await editor.prompt()
    await editor.request("session/close", sessionId=editor.session)
    return editor.session


@pytest.fixture
def cancel_while_reading(editor, monkeypatch):
    """Sends a request, and cancels it while it reads the log. That is as slow as a large one, until `go_on` is set."""
    read, reading, go_on = FileStore.read, threading.Event(), threading.Event()

    def slow_read(store, session):
        reading.set()
        go_on.wait(20)
        return read(store, session)

    async def send(method, **params):
        monkeypatch.setattr(FileStore, "read", slow_read)
        reply = editor.request(method, **params)
        await until(reading.is_set)
        editor.cancel_last_request()
        await editor.request("session/status", sessionId=editor.session)
        asyncio.get_running_loop().call_later(0.1, go_on.set)
        return reply

    return send


@pytest.mark.parametrize("method", ["close", "archive", "delete"])
async def test_a_close_that_has_begun_goes_to_its_end(editor, home, model, project, method):
    model.replies(call("shell", command=SLOW_TO_DIE))
    await editor.new_session()
    running = editor.begin("Run it.")
    await until((project / "running").exists)
    closing = editor.request(f"session/{method}", sessionId=editor.session)
    await until((project / "dying").exists)
    editor.cancel_last_request()
    assert await closing == {}
    assert (await running).stop_reason == "cancelled"
    if method == "delete":
        assert home.logs == []
    else:
        async with in_process(project) as other:
            assert (await other.load(editor.session)).user_text == "Run it."


@pytest.mark.parametrize("first", ["resume", "load", "set_title", "unarchive"])
async def test_a_request_waits_for_a_cancelled_one(editor, project, stored, cancel_while_reading, first):
    cancelled = await cancel_while_reading(f"session/{first}", sessionId=stored, cwd=str(project), title="t")
    assert (await editor.load(stored)).text == "First answer."
    await asyncio.gather(cancelled, return_exceptions=True)


@pytest.mark.parametrize("method", ["resume", "fork"])
async def test_a_cancelled_opening_leaves_nothing_open(editor, home, project, stored, cancel_while_reading, method):
    cancelled = await cancel_while_reading(f"session/{method}", sessionId=stored, cwd=str(project))
    with pytest.raises(Refused, match="cancelled"):
        await cancelled
    assert len(home.logs) == 1
    async with in_process(project) as other:
        assert (await other.load(stored)).text == "First answer."


async def test_a_cancelled_move_is_made_whole(editor, model, stored, cancel_while_reading, tmp_path):
    await editor.load(stored)
    (new := tmp_path.resolve() / "new").mkdir()
    cancelled = await cancel_while_reading("_galley/session/working-dir/update", sessionId=stored, cwd=str(new))
    await asyncio.gather(cancelled, return_exceptions=True)
    model.replies(text("Moved."))
    await editor.prompt()
    assert str(new) in model.requests[-1].system
