import pytest

from support.speech import SPEECH_KEY, SpeechServer


@pytest.fixture
def ears(home, monkeypatch):
    """A transcription endpoint, which the user's config names for dictation."""
    monkeypatch.setenv("SPEECH_KEY", SPEECH_KEY)
    with SpeechServer() as server:
        home.configure(server.config())
        yield server
