import pytest

from support.chat import Chat


@pytest.fixture
def chat(home, project):
    with Chat(project) as chat:
        yield chat.ready()
