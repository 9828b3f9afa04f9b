import os

import pytest

from galley.agent.base.errors import UsageError
from galley.agent.config.credentials import Keys
from galley.agent.config.model_lists import refresh_lists
from galley.agent.config.models import Models
from galley.agent.config.settings import Settings
from galley.agent.config.sign_in import addresses
from galley.agent.config.sign_in.records import Tokens
from galley.providers.catalog import context_window, price_of
from galley.providers.errors import AuthError
from galley.providers.model import Endpoint
from galley.tools.secrets import Secrets
from support.galley import KEY, run
from support.lists import serve_lists
from support.model import text

OWN = {"api": "openai-chat", "base_url": "http://127.0.0.1:9/v1"}
GOOGLE = "https://generativelanguage.googleapis.com/v1beta"
ACCESS = "access-0123456789abcdef"


def configured(secrets=None, keys=None, **settings):
    return Models(Settings.model_validate(settings), secrets or Secrets(), keys or Keys())


def route(models, provider):
    endpoint = models.with_credentials(provider)
    return endpoint.api, endpoint.base_url, endpoint.key


# Presets


@pytest.mark.parametrize("name", ["together", "huggingface", "chatgpt"])
def test_a_users_own_provider_takes_nothing_from_a_later_preset_of_its_name(name, monkeypatch):
    monkeypatch.setenv("TOGETHER_API_KEY" if name == "together" else "HF_TOKEN", KEY)
    models = configured(secrets := Secrets(), providers={name: OWN})
    model = models.resolve(f"{name}/moonshotai/Kimi-K3")
    assert (model.endpoint, context_window(model)) == (Endpoint(name, **OWN), None)
    assert (models.default(), models.usable(), KEY in secrets.environment().values()) == (None, [], True)


def test_a_partial_table_changes_a_preset(monkeypatch):
    monkeypatch.setenv("DASHSCOPE_API_KEY", KEY)
    models = configured(secrets := Secrets(), providers={"alibaba": {"base_url": OWN["base_url"]}})
    assert (models.default(), route(models, "alibaba")) == ("alibaba/qwen3.8-max", (*OWN.values(), KEY))
    assert KEY not in secrets.environment().values()


def test_a_later_preset_does_not_take_the_default_from_an_earlier_one(monkeypatch):
    monkeypatch.setenv("TOGETHER_API_KEY", KEY)
    monkeypatch.setenv("XAI_API_KEY", KEY)
    assert configured().default() == "xai/grok-4.7"


@pytest.mark.parametrize(
    ("settings", "withheld"),
    [
        ({"model": "ollama/m"}, []),
        ({}, ["TOGETHER_API_KEY"]),
        ({"model": "ollama/m", "fallback": ["nvidia/m"]}, ["NVIDIA_API_KEY"]),
    ],
)
def test_commands_keep_a_later_presets_variable_until_its_provider_is_used(monkeypatch, settings, withheld):
    names = ["TOGETHER_API_KEY", "NVIDIA_API_KEY"]
    for name in names:
        monkeypatch.setenv(name, f"{KEY}-{name}")
    models = configured(secrets := Secrets(), **settings)
    assert [name for name in names if name not in secrets.environment()] == withheld
    assert [*models.key_sources()] == ["together", "nvidia"]
    models.resolve("nvidia/m")
    assert "NVIDIA_API_KEY" not in secrets.environment()


def test_a_variable_with_other_uses_is_left_alone_until_its_provider_is_chosen(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", KEY)
    models = configured(secrets := Secrets())
    assert (models.default(), models.usable(), secrets.environment()["HF_TOKEN"]) == (None, [], KEY)
    assert models.resolve("huggingface/m").endpoint.key == KEY
    assert "HF_TOKEN" not in secrets.environment()
    assert configured(secrets := Secrets(), fallback=["huggingface/m"]).key_sources() == {"huggingface": "$HF_TOKEN"}
    assert "HF_TOKEN" not in secrets.environment()


@pytest.mark.parametrize(
    ("name", "given", "api", "url"),
    [
        ("gemini", {"idle_timeout": 9.0}, "gemini", GOOGLE),
        ("gemini", {"api": "gemini", "base_url": OWN["base_url"]}, "gemini", OWN["base_url"]),
        ("gemini", {"api": "gemini", "body": {"a": 1}}, "gemini", GOOGLE),
        ("gemini", {"api": "openai-chat"}, "openai-chat", f"{GOOGLE}/openai"),
        ("gemini", {"body": {"top_p": 1}}, "openai-chat", f"{GOOGLE}/openai"),
        ("gemini", {"like": "gemini"}, "openai-chat", f"{GOOGLE}/openai"),
        ("gemini", {"base_url": OWN["base_url"]}, *OWN.values()),
        ("work", OWN | {"like": "gemini"}, *OWN.values()),
        ("xai", {}, "openai-responses", "https://api.x.ai/v1"),
        ("xai", {"body": {"top_p": 1}}, "openai-chat", "https://api.x.ai/v1"),
        ("xai", {"base_url": OWN["base_url"]}, *OWN.values()),
        ("openai", {"base_url": OWN["base_url"]}, "openai-responses", OWN["base_url"]),
    ],
)
def test_settings_that_were_written_for_chat_completions_keep_that_dialect(name, given, api, url):
    assert route(configured(providers={name: given}), name) == (api, url, "")


# A gateway in the environment


@pytest.mark.slow
@pytest.mark.parametrize(("name", "path"), [("anthropic", ""), ("anthropic", "/v1/"), ("openai", "/v1")])
def test_the_key_beside_a_gateways_address_goes_to_that_gateway(model, project, name, path):
    model.replies(text("Hello."))
    variables = {f"{name.upper()}_API_KEY": KEY, f"{name.upper()}_BASE_URL": f" {model.url}{path}\n"}
    assert run("run", "Hi.", cwd=project, env=os.environ | variables).stdout == "Hello.\n"
    assert model.requests[0].headers["authorization"] == f"Bearer {KEY}"


def test_no_other_key_goes_to_that_gateway(monkeypatch):
    vendor = ("anthropic", "https://api.anthropic.com")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", OWN["base_url"])
    Keys().store("anthropic", "sk-stored")
    assert route(configured(), "anthropic") == (*vendor, "sk-stored")
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("MY_KEY", "sk-mine")
    assert route(configured(providers={"anthropic": {"api_key_env": "MY_KEY"}}), "anthropic") == (*vendor, "sk-mine")
    assert route(configured(providers={"anthropic": {"base_url": vendor[1]}}), "anthropic") == (*vendor, KEY)


@pytest.mark.parametrize("url", ["gateway.example.test", "http://[oops"])
def test_a_gateways_address_that_is_no_url_is_named(monkeypatch, url):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    with pytest.raises(UsageError, match="OPENAI_BASE_URL"):
        configured().resolve(None)


def test_a_stored_key_does_not_go_to_an_address_that_a_client_chose():
    (keys := Keys()).store("anthropic", KEY)
    keys.client_endpoints["anthropic"] = Endpoint("anthropic", **OWN)
    assert route(configured(keys=keys), "anthropic") == (*OWN.values(), "")


# A sign-in


@pytest.fixture
def signed_in():
    tokens = Tokens(client_id="galley", access=ACCESS, refresh="refresh-0123456789", expires_at=2**40)
    Keys().write_tokens("chatgpt", tokens, "default", in_file=True)


def test_chatgpt_is_not_usable_before_a_sign_in():
    Keys().store("chatgpt", KEY)
    models = configured(model="chatgpt/gpt-6.2-sol")
    assert models.usable() == []
    with pytest.raises(AuthError, match="galley login chatgpt"):
        models.resolve(None)


async def test_a_sign_in_supplies_the_default_model_and_hides_its_tokens(signed_in, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", OWN["base_url"])
    models = configured(secrets := Secrets())
    model = models.resolve(None)
    assert (model.id, model.endpoint.base_url, price_of(model)) == ("chatgpt/gpt-6.2-sol", addresses.OPENAI_API, None)
    assert await model.endpoint.tokens.token() == ACCESS
    assert (models.resolve(None), ACCESS in secrets.hide(ACCESS)) == (model, False)


def test_the_tokens_go_to_no_address_that_settings_or_a_client_chose(signed_in):
    for given in ({"base_url": OWN["base_url"]}, {"api": "openai-chat"}):
        with pytest.raises(UsageError, match="sends it nowhere else"):
            configured(providers={"chatgpt": given}).resolve("chatgpt/m")
    assert configured(providers={"chatgpt": OWN}).resolve("chatgpt/m").endpoint.tokens is None
    assert configured(providers={"work": OWN | {"like": "chatgpt"}}).resolve("work/m").endpoint.tokens is None
    (keys := Keys()).client_endpoints["chatgpt"] = Endpoint("chatgpt", **OWN, default_model="m")
    assert configured(keys=keys).resolve("chatgpt/m").endpoint.tokens is None


async def test_a_plans_models_are_fetched_with_its_token(signed_in, model, monkeypatch):
    monkeypatch.setattr(addresses, "OPENAI_API", f"{model.url}/v1")
    rows = [{"slug": name, "visibility": "list"} for name in ("nova", "gpt-6-luna")]
    asked = serve_lists(model, {"/v1/models": {"models": rows}})
    models = configured(providers={"chatgpt": {"base_url": addresses.OPENAI_API}})
    await refresh_lists(models, models.in_use())
    assert [request.headers["authorization"] for request in asked] == [f"Bearer {ACCESS}"]
    assert models.usable() == ["chatgpt/gpt-6-luna", "chatgpt/nova"]
    assert models.describe("chatgpt/nova").facts.apply_patch
