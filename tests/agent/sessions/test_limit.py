import pytest

from support.editor import Refused


async def test_a_session_over_the_limit_is_refused_until_one_is_closed(editor, monkeypatch):
    monkeypatch.setattr("galley.agent.sessions.manager.MAX_OPEN", 2)
    await editor.new_session()
    await editor.new_session()
    with pytest.raises(Refused, match="2 sessions are open, which is the limit"):
        await editor.new_session()
    await editor.request("session/close", sessionId=editor.session)
    assert await editor.new_session()
