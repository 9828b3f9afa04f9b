import pytest

from galley.agent.core.options import SessionOptions
from galley.agent.wiring import Wiring
from support.editor import Refused
from support.files import room_for


async def test_a_session_over_the_limit_is_refused_until_one_is_closed(editor, monkeypatch):
    monkeypatch.setattr("galley.agent.sessions.manager.MAX_OPEN", 2)
    await editor.new_session()
    await editor.new_session()
    with pytest.raises(Refused, match="2 sessions are open, which is the limit"):
        await editor.new_session()
    await editor.request("session/close", sessionId=editor.session)
    assert await editor.new_session()


async def test_an_idle_session_stays_in_memory_until_all_of_it_is_stored(home, project):
    manager = Wiring().manager()
    waiting, _ = (manager.create(SessionOptions(project)) for _ in range(2))
    with room_for(0):
        waiting.choose("mode", "plan")
        await manager.unload_idle(0)
        assert list(manager.sessions) == [waiting.id]
    await manager.unload_idle(0)
    assert (await manager.load(waiting.id, waiting.options)).choices.mode == "plan"
    await manager.close()
