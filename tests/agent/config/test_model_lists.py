import json

import pytest

from galley.agent.config.credentials import Keys
from galley.agent.config.load import load_settings
from galley.agent.config.model_lists import refresh_catalog
from galley.agent.config.models import Models
from galley.providers import catalog
from galley.providers.catalog import fetch
from galley.providers.facts import RequestLimits
from galley.providers.messages import Usage
from galley.tools.secrets import Secrets
from support.galley import KEY, run
from support.lists import listed, serve_lists
from support.model import ModelServer, text

GPT = ["gpt-6.2-sol", "gpt-6.2-astra", "gpt-6.1-terra", "gpt-6-luna"]


@pytest.fixture
def pages(home, model, monkeypatch):
    """What the scripted server lists, both as the provider and as a mirror of models.dev."""
    monkeypatch.delenv("GALLEY_LOGIN_REFRESH")
    monkeypatch.setenv("MODELS_DEV_URL", f"{model.url}/api.json")
    pages = {"/v1/models": {"data": [{"id": "m"}]}, "/api.json": {"openai": {"models": {GPT[0]: listed()}}}}
    model.asked = serve_lists(model, pages)
    return pages


def known():
    return Models(load_settings({}), Secrets(), Keys())


def names_of(provider):
    return [model.partition("/")[2] for model in known().usable() if model.startswith(f"{provider}/")]


async def test_a_model_released_tomorrow_gets_its_limits_media_prices_and_edit_tool(pages):
    cost = {"input": 1, "output": 4, "tiers": [{"tier": {"size": 300_000}, "input": 3}]}
    limit = {"context": 500_000, "input": 450_000, "output": 50_000}
    pages["/api.json"]["openai"]["models"]["nova"] = listed("2027-01-01", ["text", "image"], cost=cost, limit=limit)
    before = known().describe("openai/nova")
    assert (catalog.accepts_images(before), catalog.prefers_patches(before)) == (False, False)
    assert "models.dev is refreshed: 2 models" in await refresh_catalog(known(), "mock")
    nova = known().describe("openai/nova")
    assert (catalog.accepts_images(nova), catalog.prefers_patches(nova)) == (True, True)
    assert (catalog.context_window(nova), nova.facts.output_limit, nova.facts.reasoning) == (500_000, 50_000, True)
    assert catalog.request_limits(nova) == RequestLimits(450_000, 300_000)
    costs = [catalog.estimate_cost(nova, Usage(tokens, 1000)) for tokens in (300_000, 400_000)]
    assert costs == pytest.approx([0.304, 1.204])


async def test_the_settings_come_first_and_then_the_providers_list_and_then_models_dev(pages, home):
    home.config.write_text(home.config.read_text().replace("api =", 'like = "openai"\napi ='))
    pages["/v1/models"] = {"data": [{"id": name, "context_length": 9000} for name in "mn"]}
    pages["/api.json"]["openai"]["models"] = dict.fromkeys("mno", listed())
    await refresh_catalog(known(), "mock")
    models = [known().describe(f"mock/{name}") for name in "mno"]
    assert [*map(catalog.context_window, models)] == [100_000, 9000, 500_000]
    assert [(it.facts.output_limit, catalog.price_of(it)) for it in models] == [(50_000, None)] * 3


async def test_the_short_list_loses_deprecated_models_and_gains_only_a_few_new_ones(pages, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    pages["/api.json"]["openai"]["models"] |= {
        GPT[1]: listed(status="deprecated"),
        "old": listed("2025-01-01"),
        "no-tools": listed("2027-09-01", tool_call=False),
        "new-4-2027-04-01": listed("2027-04-01"),
        **{f"new-{month}": listed(f"2027-0{month}-01") for month in range(1, 5)},
    }
    assert names_of("openai") == GPT
    await refresh_catalog(known(), "mock")
    assert names_of("openai") == [GPT[0], *GPT[2:], "new-4", "new-3", "new-2"]


async def test_a_default_that_the_provider_no_longer_lists_gives_way(pages, home, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    home.config.write_text(f'[providers.openai]\nbase_url = "{model.url}/v1"')
    pages["/v1/models"] = {"data": [{"id": name} for name in ("whisper", GPT[3], GPT[2])]}
    await refresh_catalog(known(), "openai")
    assert (known().default(), names_of("openai")) == (f"openai/{GPT[2]}", GPT[2:])
    home.config.write_text("")
    assert names_of("openai") == GPT  # That list was the gateway's, not the vendor's.


@pytest.mark.parametrize(
    ("api", "header", "lists"),
    [
        (
            "anthropic",
            "x-api-key",
            {
                "/v1/models?limit=1000": {"data": [{"id": "a"}], "has_more": True, "last_id": "a"},
                "/v1/models?limit=1000&after_id=a": {"data": [{"id": "b", "max_tokens": 7}], "last_id": "b"},
            },
        ),
        (
            "gemini",
            "x-goog-api-key",
            {
                "/v1/models?pageSize=1000": {"models": [{"name": "models/a"}], "nextPageToken": "2"},
                "/v1/models?pageSize=1000&pageToken=2": {"models": [{"name": "models/b", "outputTokenLimit": 7}]},
            },
        ),
    ],
)
async def test_every_page_is_read_and_only_the_provider_gets_the_key(pages, home, model, api, header, lists):
    home.configure(api=api)
    pages |= lists
    assert "mock is refreshed: 2 models" in await refresh_catalog(known(), "mock")
    assert known().describe("mock/b").facts.output_limit == 7
    assert [it.path for it in model.asked if it.headers[header] == KEY] == [*lists]
    assert [it.path for it in model.asked if KEY not in str(it.headers)] == ["/api.json"]


async def test_the_key_does_not_follow_a_redirect(pages):
    with ModelServer() as other:
        asked = serve_lists(other, {"/v1/models": pages["/v1/models"]})
        pages["/v1/models"] = 307, {"Location": f"{other.url}/v1/models"}
        assert "status 307" in await refresh_catalog(known(), "mock")
    assert asked == []


@pytest.mark.parametrize(
    ("page", "reason"),
    [
        ((401, {}), "Check the key"),
        (None, "did not finish"),
        (b"<html>", "not a list"),
        (b"[" * 5000, "not a list"),
        ({"data": []}, "no models"),
        (b" " * 20_000, "larger than"),
        ({"data": [{"id": "a"}], "nextPageToken": "1"}, "more than 20 pages"),
    ],
    ids=range(7),
)
async def test_a_failed_refresh_is_only_reported_and_keeps_the_saved_list(pages, monkeypatch, page, reason):
    pages["/v1/models"] = {"data": [{"id": "n", "context_length": 9000}]}
    await refresh_catalog(known(), "mock")
    monkeypatch.setattr(fetch, "TIMEOUT_SECONDS", 0.2 if page is None else 60)
    monkeypatch.setattr(fetch, "MAX_ANSWER_BYTES", 10_000)
    pages["/v1/models"] = pages["/v1/models?pageToken=1"] = page
    assert reason in await refresh_catalog(known(), "mock")
    assert known().describe("mock/n").facts.context_window == 9000


async def test_a_report_hides_a_key_that_the_server_repeats(pages):
    pages["/v1/models"] = 200, {f"Bad header with {KEY}": ""}
    assert "Bad header with [key]" in await refresh_catalog(known(), "mock")


async def test_a_folder_that_cannot_be_written_is_only_reported(pages, home):
    (home.path / "catalog").write_text("")
    assert "Cannot save" in await refresh_catalog(known(), "mock")
    assert known().usable() == ["mock/m"]


async def test_each_variable_turns_its_fetch_off(pages, model, monkeypatch):
    monkeypatch.setenv("MODELS_DEV_URL", "Off")
    await refresh_catalog(known(), "mock")
    monkeypatch.setenv("GALLEY_LOGIN_REFRESH", "off")
    assert (await refresh_catalog(known(), "mock"), [it.path for it in model.asked]) == ("", ["/v1/models"])


async def test_a_self_hosted_servers_window_is_not_saved(pages, home, model):
    home.configure(f'[providers.vllm]\nbase_url = "{model.url}/v1"')
    pages["/v1/models"] = {"data": [{"id": "n", "max_model_len": 9000}]}
    assert "vllm is refreshed" in await refresh_catalog(known(), "vllm")
    assert catalog.context_window(known().describe("vllm/n")) is None


@pytest.mark.parametrize(
    "content",
    [
        "",
        '{"version": 1, "models": {"n": {"facts": {"context_wi',
        '{"version": 2, "models": {"n": {"facts": {"context_window": 9000}}}}',
        '{"version": 1, "models": {"n": {"facts": {"context_window": -1}}}}',
    ],
)
async def test_a_damaged_list_counts_as_none_until_the_next_refresh(pages, content):
    await refresh_catalog(known(), "mock")
    (path := known().lists.own_file(known().endpoints["mock"])).write_text(content)
    assert known().resolve("mock/n").facts.context_window is None
    assert [str(path) in warning for warning in known().lists.warnings()] == [True]
    await refresh_catalog(known(), "mock")
    assert (json.loads(path.read_text())["version"], known().lists.warnings()) == (1, [])


async def test_an_open_editor_sees_a_refresh_and_fetches_nothing_itself(pages, editor, model):
    pages["/v1/models"] = {"data": [{"id": "n", "context_length": 90_000, "supported_parameters": ["tools"]}]}
    model.replies(text("Hello."))
    await editor.prompt()
    assert model.asked == []
    await refresh_catalog(known(), "mock")
    offered = (await editor.request("_galley/providers/supported-models/list"))["models"]
    assert [(it["modelId"], it["contextWindow"]) for it in offered] == [("mock/m", 100_000), ("mock/n", 90_000)]


def test_the_command_refreshes_and_then_searches_without_a_server(pages, home, model, project):
    pages["/v1/models"] = {"data": [{"id": "Nova-mini", "context_length": 9000}]}
    pages["/api.json"]["openai"]["models"] |= {"nova-mini": listed(status="deprecated"), "nova": listed()}
    home.configure('[providers.down]\napi = "openai-chat"\nbase_url = "' + f'{model.url}/gone"')
    refreshed = run("models", "--refresh", cwd=project)
    assert (refreshed.returncode, refreshed.stdout.splitlines()[1].split()[0]) == (1, "mock/m")
    assert "down was not refreshed. 127.0.0.1 answered with status 404." in refreshed.stderr
    (home.path / "catalog/models.dev-xai.json").write_text("{")
    model.asked.clear()
    found = run("models", "search", "--offline", "MINI", "nova", cwd=project)
    assert [" ".join(line.split()) for line in found.stdout.splitlines()[1:]] == [
        "mock/Nova-mini 9,000 ? ?",
        "openai/nova-mini 500,000 1 4 needs a login, deprecated",
    ]
    assert ("models.dev-xai.json is ignored" in found.stderr, model.asked) == (True, [])
