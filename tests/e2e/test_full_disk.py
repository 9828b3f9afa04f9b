"""The data folder's disk is full. A limit on the size of the process's files stands for that."""

import resource

import pytest

from support.editor import Refused, selected
from support.galley import spawned
from support.model import call, text
from support.processes import until


@pytest.fixture
async def galley(home, project):
    async with spawned(project) as galley:
        await galley.new_session()
        yield galley


def limit_files(galley, size=resource.RLIM_INFINITY):
    resource.prlimit(galley.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


async def show_a_reply_that_cannot_be_stored(galley, home, model):
    def reply(request):
        limit_files(galley, home.logs[0].stat().st_size)
        return text("Precious words.")

    model.replies(reply)
    with pytest.raises(Refused, match="Cannot save the session"):
        await galley.prompt()
    assert galley.seen().text == "Precious words."


async def test_a_call_does_not_start_until_its_start_is_stored(galley, home, model, project):
    def fill_and_allow(params):
        limit_files(galley, home.logs[0].stat().st_size)
        return selected("allow")

    model.replies(call("shell", command="touch ran"), text("Back."))
    with pytest.raises(Refused, match="Cannot save the session"):
        await galley.prompt(answer=fill_and_allow)
    assert not (project / "ran").exists()
    assert "Not run: Cannot save the session" in galley.seen().cards[0].output


async def test_a_read_whose_result_is_lost_is_not_said_not_to_have_run(galley, editor, home, model, project):
    (project / "big.txt").write_text("A line of text.\n" * 1000)

    def reply(request):
        limit_files(galley, home.logs[0].stat().st_size + 2000)
        return call("read", path="big.txt")

    model.replies(reply, text("Back."))
    with pytest.raises(Refused, match="Cannot save the session"):
        await galley.prompt()
    await galley.end_input()
    assert f"The end of the session {galley.session} may be lost" in galley.stderr.read_text()
    await editor.load(galley.session)
    await editor.prompt()
    assert model.requests[-1].tool_results[0].startswith("Interrupted")


async def test_a_session_stays_open_until_all_of_it_is_stored(galley, editor, home, model, tmp_path):
    await show_a_reply_that_cannot_be_stored(galley, home, model)
    (tmp_path / "lib").mkdir()
    reopening = {"cwd": str(galley.project), "additionalDirectories": [str(tmp_path / "lib")]}
    for method, params in [("close", {}), ("archive", {}), ("resume", reopening)]:
        with pytest.raises(Refused, match=r"Cannot save the session .* stays open"):
            await galley.request(f"session/{method}", sessionId=galley.session, **params)
    limit_files(galley)
    await galley.request("session/close", sessionId=galley.session)
    assert (await editor.load(galley.session)).text == "Precious words."


async def test_what_waits_is_stored_as_soon_as_there_is_room(galley, home, model):
    await show_a_reply_that_cannot_be_stored(galley, home, model)
    limit_files(galley)
    await until(lambda: "Precious words." in home.logs[0].read_text())


async def test_a_session_can_be_deleted_to_make_room(galley, home, model):
    await show_a_reply_that_cannot_be_stored(galley, home, model)
    await galley.request("session/delete", sessionId=galley.session)
    assert home.logs == []
