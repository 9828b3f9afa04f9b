"""A request that has to wait for the keyring or for another process must hold up no other request."""

import asyncio

import pytest
from filelock import FileLock

from galley.agent.config import credentials
from galley.agent.config.credentials import Keys
from support import keyrings
from support.galley import KEY
from support.processes import until


@pytest.mark.parametrize("method", ["authenticate", "logout", "_galley/diagnostics/get"])
async def test_requests_are_answered_while_one_waits_for_the_keyring(editor, project, monkeypatch, method):
    monkeypatch.setattr(credentials, "READ_TIMEOUT", 15)
    monkeypatch.delenv("MOCK_KEY")
    ring = keyrings.install(monkeypatch)
    Keys().store("mock", KEY)
    ring.answering.clear()
    slow = editor.request(method, methodId="stored-key", cwd=str(project))
    try:
        await until(lambda: ring.reads)
        assert await editor.request("session/list") == {"sessions": []}
        assert not slow.done()
    finally:
        ring.answering.set()
    assert (await slow).get("ok", True)


@pytest.mark.parametrize(
    ("method", "file"),
    [
        ("logout", "credentials.json"),
        ("_galley/config/upsert", "config.toml"),
        ("_galley/config/remove", "config.toml"),
    ],
)
async def test_requests_are_answered_while_one_waits_for_a_file_lock(editor, home, monkeypatch, method, file):
    Keys().store("mock", KEY, in_file=True)
    loop, waiting, acquire = asyncio.get_running_loop(), asyncio.Event(), FileLock.acquire

    def announce_and_acquire(lock, *arguments, **options):
        loop.call_soon_threadsafe(waiting.set)
        return acquire(lock, *arguments, **options)

    with FileLock(home.path / f"{file}.lock"):
        monkeypatch.setattr(FileLock, "acquire", announce_and_acquire)
        slow = editor.request(method, key="limits.max_steps", value=5)
        await waiting.wait()
        assert await editor.request("session/list") == {"sessions": []}
        assert not slow.done()
    assert await slow == {}
