import pytest

from support import schema, suggestions


@pytest.fixture(autouse=True)
def set_up(home, monkeypatch):
    monkeypatch.setattr(schema, "check", suggestions.check)
    home.configure(suggestions.SET_UP)


@pytest.fixture
async def typist(editor):
    return await suggestions.Typist.start(editor)
