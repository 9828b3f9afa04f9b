import json
import tomllib

import pytest

from galley.tools.secrets import HIDDEN
from support import keyrings
from support.editor import Refused
from support.files import put
from support.galley import KEY, run, spawned
from support.lists import listed, serve_lists
from support.model import call, text

NEW_KEY = "sk-new-9876543210fedcba"


@pytest.fixture
def ask(editor):
    return lambda method, **params: editor.request(f"_galley/providers/{method}", **params)


@pytest.fixture
def work(model):
    return {"api": "openai-chat", "base_url": f"{model.url}/v1"}


async def refusal(request):
    with pytest.raises(Refused) as refused:
        await request
    assert refused.value.code == -32602
    return str(refused.value)


def tables(home):
    return tomllib.loads(home.config.read_text())["providers"]


async def test_the_catalog_has_built_in_and_own_providers_and_no_credentials(ask, home):
    home.configure('[providers.proxy]\napi = "openai-chat"\nbase_url = "http://me:hunter2@127.0.0.1:9/v1?k=hunter2"')
    reply = await ask("catalog/list")
    found = {it["name"]: it for it in reply["providers"]}
    mock, vendor = found["mock"], found["anthropic"]
    assert (mock["builtIn"], mock["configured"], mock["ready"], mock["models"]) == (False, True, True, ["mock/m"])
    assert (vendor["builtIn"], vendor["configured"], vendor["ready"], vendor["needsKey"]) == (True, False, False, True)
    assert vendor["keyVariable"] == "ANTHROPIC_API_KEY"
    assert vendor["defaultModel"] in vendor["models"]
    assert found["chatgpt"]["needsSignIn"]
    assert "hunter2" not in json.dumps(reply)


async def test_a_refresh_brings_new_models_with_their_limits_media_and_prices(ask, model, monkeypatch):
    monkeypatch.setenv("MODELS_DEV_URL", f"{model.url}/api.json")
    entry = listed(inputs=("text", "image"), cost={"input": 1, "output": 4, "cache_read": 0.1})
    serve_lists(
        model, {"/v1/models": {"data": [{"id": "fresh"}]}, "/api.json": {"openai": {"models": {"novel": entry}}}}
    )
    lists = (await ask("inventory/refresh"))["lists"]
    assert [(it["source"], it["succeeded"]) for it in lists] == [("mock", True), ("models.dev", True)]
    found = {it["name"]: it["models"] for it in (await ask("catalog/list"))["providers"]}
    assert found["mock"] == ["mock/m", "mock/fresh"]
    assert await ask("canonical-model-info", model="openai/novel") == {
        "modelId": "openai/novel",
        "contextWindow": 500_000,
        "inputLimit": None,
        "outputLimit": 50_000,
        "reasoning": True,
        "deprecated": False,
        "media": {"images": True, "audio": False, "pdf": False},
        "price": {"input": 1, "output": 4, "cacheRead": 0.1, "cacheWrite": None},
    }


async def test_a_failed_refresh_is_a_result_and_an_unknown_name_an_error(ask, model):
    serve_lists(model, {})
    assert [it["succeeded"] for it in (await ask("inventory/refresh", provider="mock"))["lists"]] == [False]
    assert '"mock"' in await refusal(ask("inventory/refresh", provider="mokc"))
    assert "no known provider" in await refusal(ask("canonical-model-info", model="mokc/m"))
    assert "provider/model" in await refusal(ask("canonical-model-info", model="mock"))
    assert (await ask("canonical-model-info", model="mock/unheard-of"))["contextWindow"] is None


async def test_an_open_session_uses_a_new_key_and_hides_it(ask, editor, model, project, monkeypatch):
    ring = keyrings.install(monkeypatch)
    model.replies(text("One."), call("read", path="notes"), text("Two."))
    await editor.prompt()
    stored = await ask("secrets/set", provider="Mock", key=f" {NEW_KEY}\r\n")
    assert stored == {"provider": "mock", "source": "$MOCK_KEY", "stored": True, "notes": []}
    monkeypatch.delenv("MOCK_KEY")
    put(project / "notes", NEW_KEY)
    await editor.prompt()
    assert [it.headers["Authorization"] for it in model.requests[:2]] == [f"Bearer {KEY}", f"Bearer {NEW_KEY}"]
    assert HIDDEN in model.requests[-1].tool_results[0]
    assert await ask("secrets/list") == {
        "secrets": [{"provider": "mock", "source": "the system keyring", "stored": True}]
    }
    deleted = await ask("secrets/delete", provider="MOCK")
    assert (deleted, ring.passwords) == ({"provider": "mock", "source": None, "stored": False, "deleted": True}, {})
    assert not (await ask("secrets/delete", provider="mock"))["deleted"]


async def test_a_key_in_the_keyring_is_hidden_before_its_first_use(ask, editor, model, project, monkeypatch):
    keyrings.install(monkeypatch)
    await ask("secrets/set", provider="openai", key=NEW_KEY)
    put(project / "notes", NEW_KEY)
    model.replies(call("read", path="notes"), text("Done."))
    await editor.prompt()
    assert HIDDEN in model.requests[-1].tool_results[0]


async def test_storing_a_key_refreshes_the_list_with_it(ask, model, work, monkeypatch):
    monkeypatch.delenv("GALLEY_LOGIN_REFRESH")
    asked = serve_lists(model, {"/v1/models": {"data": [{"id": "a"}]}})
    await ask("custom/save", name="work", config=work)
    assert "1 model" in (await ask("secrets/set", provider="work", key=NEW_KEY))["notes"][0]
    assert asked[0].headers["Authorization"] == f"Bearer {NEW_KEY}"


@pytest.mark.slow
async def test_no_key_reaches_a_result_an_error_or_the_log(home, project):
    async with spawned(project, env={"GALLEY_LOG": "wire"}) as editor:
        await editor.initialize()
        wrong = [
            {"provider": "mock", "key": f"{NEW_KEY} two"},
            {"provider": "mock", "key": NEW_KEY * 1000},
            {"provider": "mock", "key": [NEW_KEY]},
            {"provider": "mock", "key": " "},
            {"provider": "chatgpt", "key": NEW_KEY},
            {"provider": NEW_KEY, "key": "mock"},
        ]
        said = [await refusal(editor.request("_galley/providers/secrets/set", **params)) for params in wrong]
        assert not (home.path / "credentials.json").exists()
        said.append(await editor.request("_galley/providers/secrets/set", provider="openai", key=NEW_KEY))
        said.append(await editor.request("_galley/providers/secrets/list"))
    logged = (home.path / "logs/galley.log").read_text()
    assert "secrets/set" in logged
    assert NEW_KEY not in json.dumps(said) + logged + editor.stderr.read_text()
    assert said[-2]["source"] == str(home.path / "credentials.json")
    assert "Dropped the key for: openai" in run("logout").stdout


@pytest.mark.parametrize("provider", ["", "nobody"])
async def test_deleting_the_key_of_no_provider_deletes_nothing(ask, home, provider):
    await ask("secrets/set", provider="openai", key=NEW_KEY)
    await refusal(ask("secrets/delete", provider=provider))
    assert NEW_KEY in (home.path / "credentials.json").read_text()


async def test_a_saved_provider_serves_a_session_and_is_deleted_with_its_key(ask, editor, home, model, work):
    home.configure("# My own remark.")
    before = home.config.read_text()
    config = work | {"headers": {"X-Team": "tools"}, "models": {"q.1": {"context_window": 50_000}}}
    assert await ask("custom/save", name="work", config=config) == {"provider": "work", "source": None, "stored": False}
    assert tables(home)["work"] == config
    await ask("secrets/set", provider="work", key=NEW_KEY)
    model.replies(text("Hello."))
    await editor.prompt("/model work/q.1")
    await editor.prompt()
    assert (model.requests[0].headers["X-Team"], model.requests[0].path) == ("tools", "/v1/chat/completions")
    assert await ask("custom/delete", name="work") == {"keyDeleted": True}
    assert home.config.read_text().strip() == before.strip()
    assert NEW_KEY not in (home.path / "credentials.json").read_text()


async def test_a_stored_key_follows_to_another_server_only_when_asked(ask, home, work):
    await ask("custom/save", name="work", config=work)
    await ask("secrets/set", provider="work", key=NEW_KEY)
    await ask("custom/save", name="work", config=(moved := work | {"base_url": f"{work['base_url']}/beta"}))
    elsewhere = work | {"base_url": "http://127.0.0.1:9/v1"}
    assert "sent to http://127.0.0.1:9," in await refusal(ask("custom/save", name="work", config=elsewhere))
    assert tables(home)["work"] == moved
    assert (await ask("custom/save", name="work", config=elsewhere, keepKey=True))["stored"]
    assert await ask("custom/delete", name="work", keepKey=True) == {"keyDeleted": False}
    assert "keepKey" in await refusal(ask("custom/save", name="work", config=work))


async def test_a_gateways_key_does_not_fall_back_to_the_vendor(ask, home, work):
    await ask("custom/save", name="openai", config={"base_url": work["base_url"]})
    await ask("secrets/set", provider="openai", key=NEW_KEY)
    assert "https://api.openai.com" in await refusal(ask("custom/delete", name="openai"))
    await ask("custom/save", name="openai", config={"idle_timeout": 5}, keepKey=True)
    assert await ask("custom/delete", name="openai") == {"keyDeleted": False}
    assert "openai" not in tables(home)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("a/b", {}, "name"),
        ("OpenAI", {}, '"openai" already'),
        ("work", {"base_url": None}, "needs base_url"),
        ("work", {"base_url": "nowhere"}, "whole URL"),
        ("work", {"api_key": NEW_KEY}, "api_key_env"),
        ("work", {"api_key_env": NEW_KEY}, "not the key itself"),
        ("work", {"headers": {"X-Key": HIDDEN}}, "would replace a secret"),
        ("work", {"body": {"a": [None]}}, "unchanged"),
    ],
)
async def test_a_wrong_provider_changes_nothing(ask, home, work, name, change, cause):
    before = home.config.read_bytes()
    message = await refusal(ask("custom/save", name=name, config=work | change))
    assert cause in message
    assert NEW_KEY not in message
    assert home.config.read_bytes() == before


async def test_a_provider_in_use_is_not_deleted(ask, home, work):
    home.configure('[dictation]\nmodel = "work/ears"')
    await ask("custom/save", name="work", config=work)
    assert "mock/m is the default model" in await refusal(ask("custom/delete", name="mock"))
    assert "work/ears is the model for dictation" in await refusal(ask("custom/delete", name="work"))
    assert "It has mock, work" in await refusal(ask("custom/delete", name="openai"))
    assert [*tables(home)] == ["mock", "work"]
