import asyncio
import json
import os
import socket
import threading
import time

import pytest

from galley.agent.config.credentials import Keys
from galley.agent.config.mcp_server import oauth_of
from galley.agent.config.settings import McpServer
from galley.agent.config.sign_in.mcp import sign_in
from galley.agent.config.sign_in.mcp_tokens import ServerTokens
from support import keyrings
from support.editor import Refused
from support.galley import KEY, run, spawned
from support.mcp import TOKEN, remote
from support.mcp_oauth import CLIENT_SECRET, ProtectedServer, log_in
from support.oauth import Browser, Visitor
from support.processes import until
from support.replies import call, text

OWN_CLIENT = f'oauth = {{ client_id = "own", client_secret = "{CLIENT_SECRET}" }}'


@pytest.fixture(autouse=True)
def browser(monkeypatch, tmp_path):
    return Browser(monkeypatch, tmp_path / "browser")


@pytest.fixture
def server(home):
    with ProtectedServer() as server:
        server.configure = lambda more="": home.configure(f'[mcp_servers.web]\nurl = "{server.url}"\n{more}')
        server.configure()
        yield server


async def galley(*arguments, **options):
    done = await asyncio.to_thread(run, *arguments, **options)
    return done.returncode, done.stdout + done.stderr


async def sign_in_here(url, **settings):
    """As `galley mcp login` does, but in this process, which saves two seconds."""
    oauth = oauth_of("web", McpServer.model_validate({"url": url, "oauth": settings}), ServerTokens(Keys(), url))
    await sign_in(url, oauth, Visitor(), [])


async def state(editor):
    return (await editor.prompt("/mcp reconnect")).text


def all_stored(home, *but):
    return "".join(it.read_text("latin-1") for it in home.path.rglob("*") if it.is_file() and it.name not in but)


@pytest.mark.slow
async def test_a_session_asks_for_a_login_and_then_uses_it(editor, home, model, server, browser, use, monkeypatch):
    monkeypatch.setenv("GALLEY_LOG", "wire")
    assert "Run `galley mcp login web`" in await state(editor)
    assert (browser.is_open, server.authorizations) == (False, [])
    code, output = await log_in("web")
    assert (code, "You are signed in to web" in output) == (0, True), output
    assert server.authorizations[0]["scope"] == "read"
    await browser.opened()
    assert KEY not in browser.environment.read_text()
    assert "`web`: connected" in await state(editor)
    assert "signed in" in (await galley("mcp", "list"))[1]

    server.access.clear()  # So the session refreshes, and the server then repeats tokens that are new to it.
    await use("web__look")
    model.replies(call("web__reply", content=[{"type": "text", "text": " ".join(server.issued)}]), text("Done."))
    await editor.prompt()
    assert server.grants == ["authorization_code", "refresh_token"]
    assert server.leaks_in(output + model.requests[-1].tool_results[-1]) == []
    assert (home.path / "credentials.json").stat().st_mode & 0o777 == 0o600

    assert await galley("mcp", "logout", "web") == (0, "Signed out of the MCP server web.\n")
    assert (server.refresh, server.leaks_in(all_stored(home))) == ({}, [])
    assert "galley mcp login web" in (await use("web__look")).cards[0].output


async def test_tokens_are_hidden_in_sessions_that_do_not_use_their_server(editor, home, model, project, server, use):
    await sign_in_here(server.url)
    home.configure()
    (project / "notes.txt").write_text(" ".join(server.issued))
    await use("read", path="notes.txt")
    assert server.leaks_in(model.requests[-1].tool_results[0] + all_stored(home, "credentials.json")) == []


@pytest.mark.slow
@pytest.mark.parametrize("by", ["name", "url"])
async def test_an_editors_server_is_signed_in_to_with_a_pasted_address(editor, home, server, by):
    home.configure()
    await editor.new_session(mcpServers=[{"type": "http", "name": "my web", "url": server.url, "headers": []}])
    assert "galley mcp login 'my web'" in await state(editor)
    assert (await log_in("my web" if by == "name" else server.url, paste=True))[0] == 0
    assert "`my web`: connected" in await state(editor)
    assert await galley("logout") == (0, "Signed out of the MCP server my web.\n")
    assert server.refresh == {}


@pytest.mark.slow
async def test_a_projects_server_is_known_only_with_trust(home, project, server):
    home.configure()
    (project / ".mcp.json").write_text(json.dumps({"mcpServers": {"web": {"type": "http", "url": "${WHERE}"}}}))
    options = {"cwd": project, "env": os.environ | {"WHERE": server.url}}
    code, output = await log_in("web", **options)
    assert (code, 'no MCP server "web"' in output, "galley trust" in output) == (2, True, True)
    assert (await galley("trust", **options))[0] == 0
    assert (await log_in("web", **options))[0] == 0


@pytest.mark.slow
async def test_a_login_asks_for_the_scopes_that_a_call_lacked(server, use):
    await sign_in_here(server.url)
    assert "needs more access" in (await use("web__grow")).cards[0].output
    assert (await use("web__look")).cards[0].status == "completed"
    await log_in("web")
    assert server.authorizations[1]["scope"] == "read write"
    assert (await use("web__grow")).cards[0].status == "completed"


async def test_tokens_go_to_no_other_url_and_replace_no_header(editor, home, server):
    await sign_in_here(server.url)
    keyed = f'[mcp_servers.keyed]\nurl = "{server.url}"\nheaders.authorization = "Bearer mine"'
    others = (f'[mcp_servers.{name}]\nurl = "{server.origin}/{name}"' for name in ("web", "forbidden"))
    home.configure("\n".join([keyed, *others]))
    report = await state(editor)
    assert all(words in report for words in ("galley mcp login web", "HTTP 401. Check", "HTTP 403. Check"))
    assert {*server.sent_tokens} == {"", "mine"}


@pytest.mark.slow
async def test_two_processes_refresh_an_expired_token_once(project, server):
    server.lifetime = 1
    await sign_in_here(server.url)
    expired, server.lifetime, expiry = server.issued[0], 3600, time.time() + 1
    server.before_token = (may_answer := threading.Event()).wait
    async with spawned(project) as first, spawned(project) as second:
        await asyncio.gather(first.initialize(), second.initialize(), until(lambda: time.time() > expiry))
        reports = asyncio.gather(state(first), state(second))
        await until(lambda: "refresh_token" in server.grants)
        await asyncio.sleep(1)  # Time for the other process to come to the same token.
        may_answer.set()
        assert not any("failed" in report for report in await reports)
    assert server.grants == ["authorization_code", "refresh_token"]
    assert expired not in server.sent_tokens


def test_of_two_changes_to_the_same_tokens_only_the_first_is_stored(home, monkeypatch):
    ring = keyrings.install(monkeypatch)
    first, second = (ServerTokens(Keys(), "https://example.test/mcp") for _ in range(2))
    assert first.replace(None, "old")
    assert not second.replace(None, "other")
    save = ring.set_password

    def overtaken(*arguments):
        ring.set_password = save
        assert first.replace("old", "first")
        save(*arguments)

    ring.set_password = overtaken
    assert not second.replace("old", "second")
    assert (second.read(), [*ring.passwords.values()]) == ("first", ["first"])


@pytest.mark.slow
async def test_the_doctor_uses_the_sign_in(project, server):
    await sign_in_here(server.url)
    assert "web is connected" in (await galley("doctor", "--no-request", cwd=project))[1]


async def test_a_refused_refresh_asks_for_a_login(server, use):
    await sign_in_here(server.url)
    await use("web__look")
    server.access.clear()
    server.refresh.clear()
    assert "no longer valid. Run `galley mcp login web`" in (await use("web__look")).cards[0].output


async def test_tokens_are_kept_in_the_keyring(editor, home, server, use, monkeypatch):
    ring = keyrings.install(monkeypatch)
    await sign_in_here(server.url)
    echoed = await use("web__reply", content=[{"type": "text", "text": server.issued[1]}])
    assert "hidden by Galley" in echoed.cards[0].output
    server.access.clear()
    assert (await use("web__look")).cards[0].status == "completed"
    assert server.leaks_in("".join(ring.passwords.values())) == server.issued[2:]
    assert server.leaks_in((home.path / "credentials.json").read_text()) == []

    ring.failure = RuntimeError("locked")
    await editor.new_session()
    assert "The system keyring failed (locked)" in await state(editor)
    ring.failure = None
    await editor.request("logout")
    assert (ring.passwords, server.refresh) == ({}, {})


@pytest.mark.slow
async def test_a_registered_client_gives_its_secret_only_to_its_first_issuer(editor, home, server, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        server.configure(f'oauth = {{ client_id = "own", client_secret = "${{PASS}}", callback_port = {port} }}')
        monkeypatch.setenv("PASS", CLIENT_SECRET)
        assert f"Cannot listen on port {port}" in (await log_in("web"))[1]
    assert (await log_in("web"))[0] == 0
    assert server.authorizations[0]["redirect_uri"] == f"http://localhost:{port}/callback"
    assert CLIENT_SECRET not in all_stored(home)
    server.access.clear()
    assert "`web`: connected" in await state(editor)
    with ProtectedServer() as other:
        server.issuer = other.origin
        code, output = await log_in("web")
        assert (code, other.authorizations, "ServerSettings" in output) == (1, [], False)
    await galley("mcp", "logout", "web")
    assert server.refresh == {}


async def test_client_credentials_need_no_login_and_stay_hidden(editor, home, server, use):
    more = f'grant = "client_credentials", issuer = "{server.origin}", scopes = ["read"], client_id'
    server.configure(OWN_CLIENT.replace("client_id", more))
    await use("web__look")
    turn = await use("web__reply", content=[{"type": "text", "text": f"{server.issued[0]} {CLIENT_SECRET}"}])
    assert turn.cards[0].output.count("hidden by Galley") == 2
    assert server.leaks_in(json.dumps(await editor.request("_galley/config/read-all"))) == []
    assert not (home.path / "credentials.json").exists()


async def test_the_older_transport_sends_the_token_too(editor, home, server):
    server.next_token = TOKEN
    with remote("sse") as web:
        await sign_in_here(web["url"], issuer=server.origin)
        home.configure(f'[mcp_servers.web]\nurl = "{web["url"]}"\ntransport = "sse"')
        assert "`web`: connected" in await state(editor)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"authorization_endpoint": "file:///bin/sh"}, "Expected an http or https URL"),
        ({"code_challenge_methods_supported": []}, "does not advertise PKCE with S256.\n"),
        ({"issuer": "https://example.test"}, "has a different issuer"),
        ({"registration_endpoint": None}, "set oauth.client_id"),
        ({}, "Access was denied"),
    ],
)
async def test_a_login_that_cannot_work_says_why(server, browser, change, problem):
    server.metadata |= change
    server.denies = True
    code, output = await log_in("web")
    assert (code, problem in output) == (1, True), output
    assert not (change and browser.is_open)
    assert Keys().stored().mcp_servers == {}


@pytest.mark.parametrize(
    ("oauth", "problem"),
    [
        ({"client_secret": "x"}, "needs a client_id"),
        ({"client_id": "x", "client_secret": "x", "private_key": "x"}, "either a client_secret or a private_key"),
        ({"client_id": "x", "grant": "client_credentials"}, "needs a client_id and an issuer"),
        ({"client_id": "x", "issuer": "ISSUER", "grant": "token_exchange"}, "needs an identity_provider"),
        ({"client_metadata_url": "ISSUER"}, "must be an https address"),
        ({"client_id": "x", "issuer": "ISSUER", "grant": "client_credentials", "private_key": "x"}, "not a private"),
    ],
)
async def test_wrong_settings_are_named(editor, home, server, oauth, problem):
    home.configure()
    oauth = {name: value.replace("ISSUER", server.origin) for name, value in oauth.items()}
    config = {"url": server.url, "oauth": oauth}
    try:
        await editor.new_session()
        await editor.request("_galley/session/extensions/add", sessionId=editor.session, name="web", config=config)
    except Refused as error:
        report = str(error)
    else:
        report = await state(editor)
    assert problem in report
