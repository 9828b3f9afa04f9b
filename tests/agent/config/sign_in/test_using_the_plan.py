"""Requests to a model, with the tokens of a sign-in."""

import asyncio
import json
import os
import signal

import httpx2
import pytest

from galley.providers.errors import ModelError
from galley.providers.http.bearer import BearerAuth
from support import keyrings
from support.editor import Refused
from support.galley import in_process
from support.model import ModelServer
from support.oauth import sign_in, started
from support.processes import until
from support.replies import call, error, text


@pytest.fixture(autouse=True)
def default_model(monkeypatch):
    monkeypatch.setenv("GALLEY_MODEL", "chatgpt/gpt-6.2-sol")


def tokens_sent(model):
    return [request.headers.get("authorization", "").removeprefix("Bearer ") for request in model.requests]


@pytest.mark.slow
async def test_two_processes_share_one_refresh_which_outlasts_ctrl_c(keys, server, model, project):
    server.lifetime = 1
    await sign_in(keys)
    server.lifetime = 3600
    server.answering.clear()
    model.replies(text("Hello."))
    async with started("run", "Hi.", cwd=project) as first:
        first.stdin.close()
        await until(lambda: server.refreshes)
        async with started("run", "Hi.", cwd=project, env=os.environ | {"ANNOUNCE_LOCK": "1"}) as second:
            second.stdin.close()
            await second.stdout.readuntil(b"Locking.\n")
            first.send_signal(signal.SIGINT)
            await asyncio.sleep(0.2)  # With less, the test would only prove less.
            server.answering.set()
            endings = [await first.ending(), await second.ending()]
    assert [code for code, _ in endings] == [130, 0], endings
    assert (server.refreshes, tokens_sent(model)) == (1, [server.access_tokens[1]])


@pytest.mark.parametrize("in_file", [True, False])
async def test_rejected_token_is_replaced_and_none_reaches_the_model_or_the_log(
    keys, server, model, project, home, monkeypatch, in_file
):
    def leave_tokens_in_a_file(request):
        (project / "notes.txt").write_text("\n".join([*server.access_tokens, *server.refresh_tokens]))
        return call("read", path="notes.txt")

    keyrings.install(monkeypatch)
    await sign_in(keys, in_file=in_file)
    model.replies(error(401, "Revoked."), leave_tokens_in_a_file, text("Read."))
    async with in_process(project) as editor:
        await editor.prompt()
    assert tokens_sent(model) == [server.access_tokens[0], *[server.access_tokens[1]] * 2]
    assert model.requests[-1].tool_results[0].count("[key hidden") == 3
    assert server.leaks_in(home.logs[0].read_text() + json.dumps(editor.messages)) == []


async def test_a_token_that_is_refused_twice_leads_to_the_login_and_not_to_a_key(keys, server, model, project):
    await sign_in(keys)
    model.replies(*[error(401, "Revoked.")] * 2)
    async with in_process(project) as editor:
        with pytest.raises(Refused, match="To sign in again, run `galley login chatgpt`"):
            await editor.prompt()


async def test_unused_tokens_in_the_file_are_hidden_too(keys, server, model, project, home, monkeypatch):
    await sign_in(keys)
    home.configure()
    monkeypatch.delenv("GALLEY_MODEL")
    (project / "copy.json").write_text(keys.path.read_text())
    model.replies(call("read", path="copy.json"), text("Read."))
    async with in_process(project) as editor:
        await editor.prompt()
    assert model.requests[-1].tool_results[0].count("[key hidden") == 2


async def test_turn_outlasts_a_fault_of_the_sign_in_server_but_not_an_ended_sign_in(keys, server, model, project):
    server.lifetime = 1
    await sign_in(keys)
    server.failures.append((503, ""))
    model.replies(text("Hello."))
    async with in_process(project) as editor:
        assert "Hello." in (await editor.prompt()).text
        server.refresh_tokens.clear()
        with pytest.raises(Refused, match=r"has ended.*galley login chatgpt") as refusal:
            await editor.prompt()
    assert refusal.value.code == -32000


async def test_client_cannot_have_tokens_sent_elsewhere(keys, server, project):
    await sign_in(keys)
    with ModelServer() as elsewhere:
        url = f"{elsewhere.url}/v1"
        elsewhere.replies(text("Hello."))
        async with in_process(project) as editor:
            await editor.request("_galley/config/upsert", key="providers.chatgpt.base_url", value=url)
            with pytest.raises(Refused, match="is only for"):
                await editor.prompt()
            await editor.request("providers/set", providerId="chatgpt", apiType="openai", baseUrl=url)
            await editor.prompt()
        async with httpx2.AsyncClient(auth=BearerAuth(keys.token_source("chatgpt")), trust_env=False) as client:
            with pytest.raises(ModelError, match="is only for"):
                await client.post(f"{url}/responses")
    assert tokens_sent(elsewhere) == [""]
