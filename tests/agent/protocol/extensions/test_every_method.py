"""What holds for all of Galley's own methods: on each version and transport, in the schema, and without a feature."""

import re
from contextlib import AsyncExitStack

import pytest
from jsonschema import Draft202012Validator

from galley.agent.wiring import FEATURES, load_feature
from galley.providers.extras import EXTRAS
from galley.tools.secrets import HIDDEN
from support.editor import Refused
from support.files import put
from support.galley import KEY, in_process, spawned
from support.mcp import TOKEN
from support.model import text
from support.schema import EXTENSIONS
from support.transports import connected, served
from support.v2 import INFO

METHODS = EXTENSIONS["methods"]
WITH_METHODS = [name for name in FEATURES if (it := load_feature(name)).methods or it.unprefixed_methods]
NEEDS_LLAMA_SERVER = "_galley/local-inference/chat-templates/builtin/list"


def parameters_of(method):
    return EXTENSIONS["$defs"][METHODS[method]["params"]["$ref"].rpartition("/")[2]]


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.suffix not in (".lock", ".log"))
    return {path: path.read_bytes() for path in paths}


@pytest.mark.slow
@pytest.mark.parametrize("transport", ["stdio", "websocket", "http"])
@pytest.mark.parametrize("version", ["v1", "v2"])
async def test_each_method_answers_or_names_the_wrong_parameter(
    home, project, monkeypatch, tmp_path, transport, version
):
    monkeypatch.setenv("HOME", str(tmp_path))
    async with AsyncExitStack() as stack:
        if transport == "stdio":
            editor = await stack.enter_async_context(spawned(project))
        else:
            editor = await stack.enter_async_context(
                connected(transport, stack.enter_context(served(home.path)), project)
            )
        editor.version = version
        greeting = await (
            editor.initialize() if version == "v1" else editor.request("initialize", protocolVersion=2, info=INFO)
        )
        advertised = greeting["agentCapabilities" if version == "v1" else "capabilities"]["_meta"]["galley"]["methods"]
        assert sorted(advertised) == [name for name in METHODS if name.startswith("_galley/")]

        before = files_in(tmp_path)
        for method in METHODS.keys() - {NEEDS_LLAMA_SERVER}:
            schema = parameters_of(method)
            if names := [name for name in schema["properties"] if name not in ("sessionId", "_meta", "value")]:
                with pytest.raises(Refused, match=f"Wrong parameters for {method}") as refusal:
                    await editor.request(method, **dict.fromkeys(names, ((),)))
                assert refusal.value.code == -32602
            elif schema.get("required"):
                with pytest.raises(Refused, match="sessionId: Field required"):
                    await editor.request(method)
            else:
                assert await editor.request(method)
        assert files_in(tmp_path) == before


def test_the_schema_tells_a_right_call_from_a_wrong_one():
    Draft202012Validator.check_schema(EXTENSIONS)
    is_valid = Draft202012Validator(EXTENSIONS).is_valid
    params = {"name": "tidy", "cron": "@daily", "recipe": "/tidy.yaml"}
    assert is_valid({"method": "_galley/schedules/create", "params": params})
    assert not is_valid({"method": "_galley/schedules/create", "params": params | {"mode": "fast"}})
    assert not is_valid({"method": "_galley/schedules/create", "params": params | {"max_cost": 1}})
    assert not is_valid({"method": "_galley/schedules/make", "params": params})


async def test_capabilities_say_what_works_and_what_the_rest_lacks(editor, home, monkeypatch):
    async def listed():
        found = await editor.request("_galley/capabilities/list")
        return {it["name"] for it in found["features"]}, {it["name"]: it["reason"] for it in found["unavailable"]}

    working, lacking = await listed()
    assert lacking.keys() == {"dictation", "next_edit", "nostr"}
    assert working == {*WITH_METHODS} - lacking.keys()
    home.configure('suggestions.model = "mock/m"\ndictation.model = "mock/m"\nshare.relays = ["ws://127.0.0.1:9"]')
    assert await listed() == ({*WITH_METHODS}, {})
    monkeypatch.setitem(EXTRAS, "nostr", ("a_module_that_is_not_installed",))
    assert re.search(r"needs the extra `nostr`.*uv tool install", (await listed())[1]["nostr"])


@pytest.mark.parametrize("left_out", WITH_METHODS)
async def test_without_a_feature_only_its_methods_are_gone(home, model, project, left_out):
    features = [load_feature(name) for name in FEATURES if name != left_out]
    own = {f"_galley/{name}" for name in load_feature(left_out).methods} - {"_galley/session/import"}
    async with in_process(project, features=features) as editor:
        advertised = (await editor.initialize())["agentCapabilities"]["_meta"]["galley"]["methods"]
        assert {name for name in METHODS if name.startswith("_galley/")} - {*advertised} == own
        model.replies(text("Done."))
        assert (await editor.prompt()).text == "Done."
        exported = await editor.request("_galley/session/export", sessionId=editor.session)
        assert await editor.request("_galley/session/import", **exported)


@pytest.mark.parametrize("key", [KEY, TOKEN])
async def test_no_key_of_a_provider_or_a_server_gets_into_a_result_or_a_link(editor, home, project, key):
    home.configure(f'[mcp_servers.s]\ncommand = "true"\nenv = {{ API_TOKEN = "{TOKEN}" }}')
    recipe = f"title: Job\ndescription: {key}\nprompt: Use {key} {{{{ p }}}}\nparameters: [{{key: p}}]\n"
    for name, content in {"recipes/job.yaml": recipe, "commands/a.md": key, "prompts/system.md": key}.items():
        put(home.path / name, content)
    links = [
        (await editor.request("_galley/recipes/encode", **params))["link"]
        for params in ({"name": "job", "parameters": {"p": key}}, {"text": recipe})
    ]
    results = [
        *[await editor.request("_galley/recipes/decode", link=link) for link in links],
        await editor.request("_galley/recipes/list"),
        await editor.request("_galley/recipes/scan", text=f"{recipe}retry: {{checks: [{{command: {key}}}]}}"),
        await editor.request("_galley/sources/read", kind="command", name="a"),
        await editor.request("_galley/config/prompts/get", name="system"),
    ]
    assert [(HIDDEN in str(it), key in str(it)) for it in results] == [(True, False)] * 6
    with pytest.raises(Refused, match="holds a key"):
        await editor.request("_galley/recipes/schedule", name="job", cron="@daily", parameters={"p": key})


@pytest.mark.parametrize("wrong", ["a\ud800", "a\0", "a\\\0"])
async def test_text_that_no_file_can_hold_is_refused(editor, wrong):
    config = {"api": "openai-chat", "base_url": "http://127.0.0.1:9/v1", "models": {r"a\u0000": {}}}
    await editor.request("_galley/providers/custom/save", name="w", config=config)
    for change in ({"api": wrong}, {"models": {wrong: {}}}):
        with pytest.raises(Refused, match="NUL, or half") as refusal:
            await editor.request("_galley/providers/custom/save", name="w", config=config | change)
        assert refusal.value.code == -32602
