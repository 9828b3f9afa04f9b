import json

import pytest
from keyring.errors import KeyringLocked

from galley.agent.config import credentials
from galley.agent.config.credentials import Keys
from support import keyrings
from support.editor import Refused
from support.galley import KEY
from support.replies import call, text

STORED = "sk-stored-0123456789abcdef"
JETBRAINS = {"name": "JetBrains.IntelliJ IDEA", "version": "2026.1"}
BOTH_FORMS = {"auth": {"terminal": True}, "_meta": {"terminal-auth": True}}


@pytest.fixture(autouse=True)
def ring(monkeypatch):
    return keyrings.install(monkeypatch)


@pytest.fixture
def logged_out(home, monkeypatch):
    monkeypatch.delenv("MOCK_KEY")


def keys_sent(model):
    return [request.headers.get("authorization", "").removeprefix("Bearer ") for request in model.requests]


async def methods_for(editor, client):
    reply = await editor.request("initialize", protocolVersion=1, clientCapabilities=BOTH_FORMS, clientInfo=client)
    return reply["authMethods"]


@pytest.mark.parametrize("in_file", [False, True])
async def test_login_and_logout_reach_an_open_session(logged_out, editor, model, ring, in_file):
    model.replies(text("One."), text("Two."))
    with pytest.raises(Refused) as before:
        await editor.prompt()
    for key in (KEY, STORED):
        Keys().store("mock", key, in_file=in_file)
        await editor.request("authenticate", methodId="stored-key")
        await editor.prompt()
    assert keys_sent(model) == [KEY, STORED]
    assert list(ring.passwords.values()) == ([] if in_file else [STORED])
    assert (STORED in Keys().path.read_text()) == in_file

    await editor.request("logout")
    with pytest.raises(Refused) as after:
        await editor.prompt()
    assert before.value.code == after.value.code == -32000
    assert not ring.passwords
    assert STORED not in Keys().path.read_text()


async def test_session_without_a_model_finds_the_default_after_a_login(editor, home, model):
    home.config.write_text(f'[providers.openai]\nbase_url = "{model.url}/v1"')
    await editor.new_session()
    with pytest.raises(Refused, match="galley login"):
        await editor.request("authenticate", methodId="stored-key")
    Keys().store("openai", STORED)
    model.replies(text("Hello."))
    assert (await editor.prompt()).text == "Hello."


async def test_environment_beats_the_keyring_which_is_then_not_asked(editor, model, ring):
    Keys().store("mock", STORED)
    Keys().store("openai", STORED)
    model.replies(text("Hello."))
    await editor.prompt()
    await editor.request("auth/status")
    assert (keys_sent(model), ring.reads) == ([KEY], 0)


@pytest.mark.parametrize("in_file", [False, True])
async def test_stored_key_is_hidden_from_the_model(logged_out, editor, home, model, project, in_file):
    Keys().store("mock", STORED, in_file=in_file)
    (project / "notes.txt").write_text(f"the key is {STORED}")
    model.replies(call("read", path="notes.txt"), text("Read."))
    await editor.prompt()
    assert "the key is [key hidden" in json.dumps(model.requests[-1].body)
    assert STORED not in home.logs[0].read_text()


async def test_a_login_hides_the_key_that_it_finds_in_the_keyring(logged_out, editor, home):
    home.configure(f'[providers.openai]\nbase_url = "{home.url}/{STORED}"')
    Keys().store("mock", STORED)
    assert STORED in json.dumps(await editor.request("_galley/config/read-all"))
    await editor.request("authenticate", methodId="stored-key")
    assert STORED not in json.dumps(await editor.request("_galley/config/read-all"))


async def test_credentials_in_configured_headers_are_hidden(editor, home, model, project, monkeypatch):
    monkeypatch.setenv("PASS", "from-the-environment")
    headers = f'{{ X-Auth = "Bearer {STORED}", X-Pass = "${{PASS}}", X-Team = "the-tools-team" }}'
    home.configure(f"[providers.openai]\nheaders = {headers}")
    (project / "notes.txt").write_text(f"{STORED} from-the-environment the-tools-team")
    model.replies(call("read", path="notes.txt"), text("Read."))
    await editor.prompt()
    assert "[key hidden by Galley] [key hidden by Galley] the-tools-team" in json.dumps(model.requests[-1].body)


async def test_hanging_keyring_is_reported_and_its_late_answer_is_used(logged_out, editor, model, ring, monkeypatch):
    monkeypatch.setattr(credentials, "READ_TIMEOUT", 0.05)
    await editor.new_session()
    Keys().store("mock", STORED)
    ring.answering.clear()
    with pytest.raises(Refused, match="keyring does not answer"):
        await editor.prompt()
    ring.answering.set()
    await editor.request("auth/status")
    model.replies(text("Hello."))
    await editor.prompt()
    assert (keys_sent(model), ring.reads) == ([STORED], 1)


async def test_locked_keyring_is_reported_and_asked_again(logged_out, editor, model, ring):
    Keys().store("mock", STORED)
    ring.failure = KeyringLocked("It is locked")
    with pytest.raises(Refused, match=r"It is locked.*galley login --file"):
        await editor.prompt()
    ring.failure = None
    model.replies(text("Hello."))
    assert (await editor.prompt()).text == "Hello."


@pytest.mark.parametrize(
    ("capabilities", "forms"),
    [
        ({}, [set()]),
        ({"auth": {"terminal": True}}, [{"type", "args"}, set()]),
        ({"_meta": {"terminal-auth": True}}, [{"_meta"}, set()]),
        (BOTH_FORMS, [{"type", "args", "_meta"}, set()]),
    ],
)
async def test_terminal_login_is_offered_in_the_forms_that_the_client_knows(editor, capabilities, forms):
    methods = (await editor.initialize(**capabilities))["authMethods"]
    assert [method.keys() - {"id", "name", "description"} for method in methods] == forms


@pytest.mark.parametrize("client", [JETBRAINS, {"name": "IDE", "version": "1", "_meta": {"platform": "intellij"}}])
async def test_jetbrains_is_offered_a_login_only_until_it_is_set_up(logged_out, editor, client):
    assert [method.get("type", "agent") for method in await methods_for(editor, client)] == ["terminal", "agent"]
    Keys().store("mock", STORED)
    assert await methods_for(editor, client) == []


@pytest.mark.parametrize(
    ("config", "state"),
    [
        ("", "unauthenticated"),
        ('model = "anthropic/m"', "unauthenticated"),
        ('model = "demo/echo"', "not_required"),
        ("model = ", "unknown"),
    ],
)
async def test_status_follows_the_default_model(editor, home, config, state):
    home.config.write_text(config)
    assert (await editor.request("auth/status"))["state"] == state
    assert bool(await methods_for(editor, JETBRAINS)) == (state == "unauthenticated")


async def test_status_tells_where_each_key_is(editor):
    Keys().store("openai", STORED)
    assert await editor.request("auth/status") == {
        "state": "authenticated",
        "accounts": [
            {"label": "openai API key", "description": "From the system keyring", "active": False},
            {"label": "mock API key", "description": "From $MOCK_KEY", "active": True},
        ],
    }
