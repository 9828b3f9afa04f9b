"""The real `galley login` and `galley logout`."""

import asyncio
import json
import signal

from support.chat import Chat
from support.galley import KEY, run
from support.oauth import ends_on, sign_in, started, visit
from support.terminal import Terminal


async def test_chatgpt_opens_a_browser_that_gets_no_keys(keys, server, browser, home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("GALLEY_LOG", "debug")
    keys.store("mock", "an-earlier-key", in_file=True)
    async with started("login", "ChatGPT") as login:
        url = await browser.opened()
        await visit(await ends_on(url))
        code, output = await login.ending()
    assert (code, keys.signed_in(), keys.get("mock")) == (0, ["chatgpt"], "an-earlier-key"), output
    assert all(words in output for words in (url, "ada@example.test", "chatgpt.com/settings/usage"))
    assert "The default model is still openai/" in output  # So the key would still be billed, and not the plan.
    assert (server.leaks_in(output), "Opening." in output) == ([], False)
    assert KEY not in browser.environment.read_text()
    assert keys.path.stat().st_mode & 0o777 == 0o600

    assert "Signed out of chatgpt" in (await asyncio.to_thread(run, "logout")).stdout
    assert server.refresh_tokens == {}
    assert server.leaks_in("".join(it.read_text() for it in home.path.rglob("*") if it.is_file())) == []


async def test_address_is_pasted_where_no_browser_opens(keys, monkeypatch):
    monkeypatch.setenv("BROWSER", "false")
    with Terminal("login", "chatgpt") as terminal:
        url = next(word for word in terminal.read_until("address here: ").split() if word.startswith("http"))
        terminal.type(f"{url}\n")
        terminal.read_until("Paste all of it: ")
        terminal.type(f"{await ends_on(url)}\n")
        terminal.read_until("signed in as")
        assert terminal.process.wait() == 0
    assert keys.signed_in() == ["chatgpt"]


async def test_openrouter_takes_a_typed_key_or_a_pasted_code(keys, server):
    with Terminal("login", "openrouter") as terminal:
        terminal.read_until("(not shown): ")
        terminal.type(f"{KEY}\n")
        terminal.read_until("credentials.json")
    assert keys.get("openrouter") == KEY
    with Terminal("login", "openrouter") as terminal:
        terminal.read_until("or Enter to sign in with a browser (not shown): ")
        terminal.type("\n")
        urls = [word for word in terminal.read_until("code here: ").split() if word.startswith("http")]
        terminal.type(f"{(await visit(urls[1])).json()['code']}\n")
        terminal.read_until("credentials.json")
        assert terminal.process.wait() == 0
    assert [keys.get("openrouter")] == server.keys


def test_piped_input_opens_no_browser_for_openrouter_and_is_no_key_for_chatgpt(keys, browser):
    assert (run("login", "openrouter", input="\n").returncode, browser.is_open) == (2, False)
    done = run("login", "chatgpt", input=KEY)
    assert (done.returncode, keys.stored().providers, KEY in done.stderr) == (2, [], False)


async def test_ctrl_c_and_a_dead_server_leave_the_earlier_login(keys, server, browser):
    await sign_in(keys)
    before = keys.path.read_text()
    async with started("login", "chatgpt") as login:
        await browser.opened()
        login.send_signal(signal.SIGINT)
        code, output = await login.ending()
    assert (code, "cancelled" in output) == (130, True)
    async with started("login", "chatgpt") as login:
        address = await ends_on(await browser.opened())
        server.__exit__()
        await visit(address)
        code, output = await login.ending()
    assert (code, "Cannot reach the sign-in server" in output) == (1, True)
    assert keys.path.read_text() == before


async def test_logout_says_so_if_the_tokens_could_not_be_revoked(keys, server):
    await sign_in(keys)
    server.failures += [(503, "")] * 3
    done = await asyncio.to_thread(run, "logout", "ChatGPT")
    assert (done.returncode, "did not confirm" in done.stderr, server.failures) == (0, True, [])
    assert json.loads(keys.path.read_text())["sign_ins"]["chatgpt"]["tokens"] is None


def test_users_own_provider_named_chatgpt_still_takes_a_key(keys, home, model):
    home.config.write_text(f'[providers.chatgpt]\napi = "openai-chat"\nbase_url = "{model.url}/v1"')
    assert (run("login", "chatgpt", input=KEY).returncode, keys.get("chatgpt")) == (0, KEY)


def test_login_succeeds_although_the_model_list_cannot_be_fetched(keys, monkeypatch):
    monkeypatch.delenv("GALLEY_LOGIN_REFRESH")
    done = run("login", "openrouter", input=KEY)
    assert (done.returncode, keys.get("openrouter")) == (0, KEY)
    assert "list of openrouter was not refreshed" in done.stderr


def test_login_says_that_a_stored_key_does_not_go_to_the_gateway_in_the_environment(home, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
    assert "not to the address in $ANTHROPIC_BASE_URL" in run("login", "anthropic", input=KEY).stderr
    home.config.write_text(f'[providers.anthropic]\nbase_url = "{model.url}"')
    assert run("login", "anthropic", input=KEY).stderr == ""


async def test_a_newcomer_signs_in_with_the_browser_from_the_conversation(keys, browser, project, tmp_path):
    with Chat(project, env={"HOME": str(tmp_path)}) as chat:
        chat.press("chatgpt\r")
        chat.see("Continue with ChatGPT")
        await visit(await ends_on(await browser.opened()))
        chat.see("You are signed in as")
        chat.see("PROVIDER/MODEL")
        chat.press("chatgpt/m\r")
        assert "chatgpt/m" in chat.ready().status
    assert keys.signed_in() == ["chatgpt"]
