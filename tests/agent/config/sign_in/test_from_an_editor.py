"""The login methods of ACP that open a browser."""

from contextlib import AsyncExitStack, nullcontext

import httpx
import pytest

from support.editor import Refused
from support.galley import KEY, in_process, spawned
from support.oauth import ends_on, sign_in, visit
from support.replies import text
from support.server import Server
from support.v2 import INFO


@pytest.mark.slow
async def test_editor_signs_in_while_its_other_requests_are_answered(project, server, browser, model, home):
    # Without a model, the key would start the slow import of Anthropic's SDK, and the exit would wait for that.
    env = {"GALLEY_LOG": "wire", "GALLEY_MODEL": "chatgpt/m", "ANTHROPIC_API_KEY": KEY, "TERM": "xterm"}
    async with spawned(project, env=env) as editor:
        methods = {it["id"]: it["name"] for it in (await editor.initialize())["authMethods"]}
        assert ([*methods], methods["chatgpt"]) == (["stored-key", "chatgpt", "openrouter"], "Continue with ChatGPT")
        for method in ("chatgpt", "openrouter"):
            logging_in = editor.request("authenticate", methodId=method)
            url = await browser.opened()
            assert await editor.request("session/list") == {"sessions": []}
            await visit(await ends_on(url))
            assert await logging_in == {}
        assert KEY not in browser.environment.read_text()
        assert "TERM=xterm" not in browser.environment.read_text().splitlines()  # It would allow a text browser.

        await editor.new_session()
        await editor.request("session/set_model", sessionId=editor.session, modelId="openrouter/m")
        model.replies(text("Hello."))
        assert (await editor.prompt()).text.startswith("Hello.")
        assert model.requests[-1].headers["authorization"] == f"Bearer {server.keys[0]}"
        await editor.request("logout")
    assert server.refresh_tokens == {}
    written = "".join(it.read_text() for it in home.path.rglob("*") if it.is_file())
    assert server.leaks_in(written + editor.stderr.read_text() + str(editor.messages)) == []


async def test_sign_in_on_version_2_can_be_cancelled_and_started_again(project, browser, keys):
    async with in_process(project, may_open_browser=True) as editor:
        editor.version = "v2"
        greeting = await editor.request("initialize", protocolVersion=2, info=INFO)
        assert [it["methodId"] for it in greeting["authMethods"]] == ["stored-key", "chatgpt", "openrouter"]
        logging_in = editor.request("auth/login", methodId="chatgpt")
        address = await ends_on(await browser.opened())
        editor.cancel_last_request()
        with pytest.raises(Refused) as refusal:
            await logging_in
        assert refusal.value.code == -32800
        with pytest.raises(httpx.ConnectError):
            await visit(address)

        logging_in = editor.request("auth/login", methodId="chatgpt")
        await browser.sign_in()
        assert (await logging_in, keys.signed_in()) == ({}, ["chatgpt"])


async def test_sign_in_ends_when_the_editor_quits(project, browser):
    async with in_process(project, may_open_browser=True) as editor:
        logging_in = editor.request("authenticate", methodId="chatgpt")
        await browser.opened()
    with pytest.raises(Refused) as refusal:
        await logging_in
    assert refusal.value.code == -32800


async def test_without_a_browser_the_editor_is_sent_to_a_terminal(project, monkeypatch):
    monkeypatch.setenv("BROWSER", "false")
    async with in_process(project, may_open_browser=True) as editor:
        with pytest.raises(Refused, match=r"No browser opens.*galley login openrouter"):
            await editor.request("authenticate", methodId="openrouter")


async def test_status_and_jetbrains_follow_the_sign_in(project, home, keys, monkeypatch):
    monkeypatch.setenv("GALLEY_MODEL", "chatgpt/m")
    hello = {"protocolVersion": 1, "clientInfo": {"name": "JetBrains.PyCharm", "version": "2026.1"}}
    async with in_process(project, may_open_browser=True) as editor:
        assert await editor.request("auth/status") == {"state": "unauthenticated", "accounts": []}
        assert len((await editor.request("initialize", **hello))["authMethods"]) == 3
        await sign_in(keys)
        account = {"label": "ChatGPT plan of ada@example.test", "description": "From your sign-in", "active": True}
        assert await editor.request("auth/status") == {"state": "authenticated", "accounts": [account]}
        assert (await editor.request("initialize", **hello))["authMethods"] == []


async def test_sign_in_refreshes_the_model_lists_and_survives_their_failure(project, browser, monkeypatch, caplog):
    async def broken(models, provider):
        raise RuntimeError(f"No list of {provider}")

    monkeypatch.setattr("galley.agent.config.model_lists.refresh_catalog", broken)
    async with in_process(project, may_open_browser=True) as editor:
        logging_in = editor.request("authenticate", methodId="openrouter")
        await browser.sign_in()
        assert await logging_in == {}
    assert "No list of openrouter" in caplog.text


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--chatgpt-plan"]])
async def test_server_opens_no_browser_and_uses_the_plan_only_if_told_to(project, browser, keys, model, flags):
    await sign_in(keys)
    model.replies(text("Hello."))
    async with AsyncExitStack() as stack:
        await (served := Server(project, stack)).start("--model", "chatgpt/m", *flags)
        editor = await served.editor()
        assert [it["id"] for it in (await editor.initialize())["authMethods"]] == ["stored-key"]
        with pytest.raises(Refused, match="opens no browser"):
            await editor.request("authenticate", methodId="chatgpt")
        listed = await editor.request("_galley/providers/supported-models/list")
        assert any(it["modelId"].startswith("chatgpt/") for it in listed["models"]) == bool(flags)
        with nullcontext() if flags else pytest.raises(Refused, match="galley serve --chatgpt-plan"):
            await editor.prompt()
    assert (browser.is_open, bool(model.requests)) == (False, bool(flags))
