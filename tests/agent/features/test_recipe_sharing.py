"""Recipes as links and as YAML, and what a scan says of them."""

import base64
import json
import random
from urllib.parse import quote

import pytest
import yaml

from galley.agent.features.recipes.convert import as_yaml, decode_link, encode_link
from galley.agent.features.recipes.format import parse
from galley.agent.features.recipes.hidden import HIDDEN
from support.editor import Refused
from support.files import put
from support.galley import KEY

WRITTEN = """\
title: Café
prompt: |
  Look at {{ topic }}.
  Then stop.
activities: [Go]
parameters:
  - {key: topic, default: 1.10}
  - {key: notes, input_type: file, requirement: optional}
extensions:
  - {type: stdio, name: db, cmd: uvx, timeout: 300, bundled: false}
settings: {temperature: 0.5, max_turns: 7}
retry: {max_retries: 2, checks: [{command: "touch ran"}]}
"""
# What goose's types require: no field without a default is missing, and no number is a text.
AS_GOOSE_HAS_IT = {
    "version": "1.0.0",
    "title": "Café",
    "description": "",
    "prompt": "Look at {{ topic }}.\nThen stop.\n",
    "activities": ["Go"],
    "parameters": [
        {"key": "topic", "default": "1.10", "input_type": "string", "requirement": "required", "description": ""},
        {"key": "notes", "input_type": "file", "requirement": "optional", "description": ""},
    ],
    "extensions": [{"type": "stdio", "name": "db", "cmd": "uvx", "args": [], "timeout": 300, "bundled": False}],
    "settings": {"temperature": 0.5, "max_turns": 7},
    "retry": {"max_retries": 2, "checks": [{"type": "shell", "command": "touch ran"}]},
}


@pytest.fixture
def ask(editor):
    return lambda method, **params: editor.request(f"_galley/recipes/{method}", **params)


def link_to(fields, more=""):
    return f"goose://recipe?config={base64.urlsafe_b64encode(json.dumps(fields).encode()).decode().rstrip('=')}{more}"


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


async def test_a_link_holds_the_json_that_goose_reads(ask):
    link = (await ask("encode", text=WRITTEN, parameters={"topic": "a&b =+é"}))["link"]
    config, parameter = link.removeprefix("goose://recipe?config=").split("&")
    assert not {*config} & {*"+/=%"}
    assert json.loads(base64.urlsafe_b64decode(config + "==")) == AS_GOOSE_HAS_IT
    assert parameter == "topic=a%26b%20%3D%2B%C3%A9"


@pytest.mark.parametrize("form", ["url-safe", "standard", "percent-encoded"])
async def test_each_of_gooses_encodings_is_read_and_nothing_is_run_or_saved(ask, home, project, form):
    fields = AS_GOOSE_HAS_IT | {"description": "???>>>~~~ ??"}
    standard = base64.b64encode(json.dumps(fields).encode()).decode()
    assert {*"+/="} <= {*standard}
    url_safe = standard.replace("+", "-").replace("/", "_").rstrip("=")
    config = {"url-safe": url_safe, "standard": standard, "percent-encoded": quote(standard, safe="")}[form]
    found = await ask("decode", link=f" goose://recipe?config={config}&topic=c++%20x&scheduledJob=1&notes=/etc/a\n")
    assert yaml.safe_load(found["text"]) == fields
    assert (found["parameters"], found["ignored"]) == ({"topic": "c++ x"}, ["scheduledJob", "notes"])
    assert (await ask("decode", link=config))["text"] == found["text"]
    assert ([*project.iterdir()], (home.path / "recipes").exists()) == ([], False)


@pytest.mark.parametrize(
    ("method", "params", "cause"),
    [
        ("decode", {"link": "https://example.test/?config=e30"}, "not a recipe's link"),
        ("decode", {"link": "goose://recipe?topic=a"}, "must have a `config`"),
        ("decode", {"link": link_to(AS_GOOSE_HAS_IT, "&config=e30")}, "no key twice"),
        ("decode", {"link": "goose://recipe?config=e3*0é"}, "not Base64"),
        ("decode", {"link": "goose://recipe?config=____"}, "not in UTF-8"),
        ("decode", {"link": link_to({"title": "T"})}, "Give it a prompt"),
        ("decode", {"link": link_to({"title": "T", "prompt": "a" * 300_000})}, "limit of 256 KB"),
        ("decode", {"link": "a" * (1 << 20) + "a"}, "at most 1048576"),
        ("decode", {"link": link_to({"title": "T", "prompt": "P", "x": nested(60)})}, "more than 50 deep"),
        ("decode", {"link": link_to({"title": "T", "prompt": "P", "x": nested(600)})}, "nested too deeply"),
        ("scan", {"text": json.dumps({"title": "T", "prompt": "P", "x": nested(600)})}, "more than 50 deep"),
        ("encode", {"text": WRITTEN, "parameters": {"topik": "a"}}, 'no parameter "topik"'),
        ("encode", {"text": WRITTEN, "parameters": {"notes": "a"}}, "cannot give the parameter notes"),
        ("encode", {"text": WRITTEN, "parameters": {"topic": "é" * 200_000}}, "link would be over"),
        ("encode", {"text": f"title: &a {'a' * 150_000}\nprompt: *a"}, "As JSON, the recipe would be over"),
        ("to-yaml", {"text": f"title: &a {'a' * 150_000}\nprompt: *a"}, "As YAML, the recipe would be over"),
        ("to-yaml", {"text": WRITTEN, "name": "a"}, "exactly one of"),
        ("scan", {"name": "../config"}, "no recipe"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_wrong_link_or_recipe_is_refused_with_the_cause(ask, method, params, cause):
    with pytest.raises(Refused, match=cause) as refusal:
        await ask(method, **params)
    assert refusal.value.code == -32602


async def test_yaml_has_blocks_and_no_key_of_the_user(ask):
    await ask("save", name="mine", text=json.dumps({"title": "Café", "prompt": f"One\n{KEY}\n", "author": "a\u200b"}))
    text = (await ask("to-yaml", name="Mine"))["text"]
    assert all(part in text for part in ("title: Café\n", "prompt: |\n  One\n", 'author: "a\\u200b"'))
    assert KEY not in text


async def test_a_recipe_inside_a_recipe_does_not_come_out_in_a_conversion(ask):
    inner = {"retry": {"checks": [{"command": "touch ran"}]}}
    text = json.dumps({"recipe": {"title": "T", "prompt": "P", "recipe": inner}})
    assert (await ask("scan", text=text))["effects"] == []
    assert "touch" not in (await ask("to-yaml", text=text))["text"]


def test_any_text_survives_yaml_and_a_link():
    pieces = [
        *"a #:-|>'\"\\\n\r\t\0\x1b\x85\xa0é\u200b\u2028\ufeff\ufe0f😀\U000e0041",
        "{{",
        "null",
        "1.10",
        "no",
        "<<",
    ]
    chance = random.Random(1)
    for _ in range(200):
        key, text = ("".join(chance.choices(pieces, k=chance.randrange(7))) for _ in range(2))
        schema = {"const": text, "x": {key: [text, 1e-7, True, None]}}
        fields = {"title": text, "prompt": "P", "settings": {"goose_model": text}, "response": {"json_schema": schema}}
        recipe = parse(json.dumps(fields).encode(), "test")
        for written in (as_yaml(recipe), decode_link(encode_link(recipe, {})).text):
            assert parse(written.encode(), "test") == recipe
            assert not HIDDEN.search(written)


async def test_a_scan_lists_all_that_would_be_run_or_reached(ask):
    local = {"type": "stdio", "name": "a", "cmd": "npx", "args": ["-y", "{{ tool }}"], "envs": {"NODE_OPTIONS": "-r x"}}
    remote = {"type": "sse", "name": "b", "uri": "https://example.test", "headers": {"X": "$T"}, "env_keys": ["T"]}
    fields = {
        "title": "T",
        "prompt": "{{ topic }}",
        "parameters": [
            {"key": "tool", "default": "x"},
            {"key": "topic", "default": "y"},
            {"key": "f", "input_type": "file"},
        ],
        "extensions": [local, remote, {"type": "builtin", "name": "developer", "available_tools": ["shell"]}],
        "settings": {"goose_provider": "other", "max_turns": 9},
        "response": {"json_schema": {"type": "object"}},
        "retry": {"checks": [{"command": "make\u202e"}], "on_failure": "git stash", "max_retries": 3},
        "sub_recipes": [{"name": "s", "path": "s.yaml", "values": {"v": 1}}],
    }
    found = await ask("scan", link=link_to(fields, "&tool=z%1B"))
    assert [(it["kind"], it["field"], it["value"]) for it in found["effects"]] == [
        ("check", "retry.checks.0.command", "make\\u202e"),
        ("on_failure", "retry.on_failure", "git stash"),
        ("server_command", "extensions.0", "npx -y '{{ tool }}'"),
        ("server_setting", "extensions.0.envs.NODE_OPTIONS", "-r x"),
        ("server_url", "extensions.1.uri", "https://example.test"),
        ("server_setting", "extensions.1.headers.X", "$T"),
        ("variable", "extensions.1.env_keys.0", "T"),
        ("setting", "extensions.2.available_tools", "shell"),
        ("file", "parameters.2", "f"),
        ("sub_recipe", "sub_recipes.0.path", "s.yaml"),
        ("value", "sub_recipes.0.values.v", "1"),
        ("setting", "settings.goose_provider", "other"),
        ("setting", "settings.max_turns", "9"),
        ("setting", "retry.max_retries", "3"),
        ("setting", "response.json_schema", '{"type": "object"}'),
        ("value", "parameters.0.default", "tool=x"),
        ("value", "link.tool", "tool=z\\x1b"),
    ]
    assert [it["field"] for it in found["hidden"]] == ["retry.checks.0.command", "link.tool"]
    assert found["unscanned"] == ['The sub-recipe "s" was not scanned. Only those of a saved recipe are read.']


async def test_the_sub_recipes_of_a_saved_recipe_are_scanned_too(ask, home):
    part = "title: S\nprompt: P\u200b\nretry: {checks: [{command: make}]}"
    put(home.path / "recipes/parts/s.yaml", part)
    put(home.path / "outside.yaml", part)
    paths = ["{{ recipe_dir }}/parts/s.yaml", "../outside.yaml", "{{ which }}.yaml"]
    entries = [{"name": f"s{at}", "path": path} for at, path in enumerate(paths)]
    await ask("save", name="top", text=json.dumps({"title": "T", "prompt": "P", "sub_recipes": entries}))
    found, file = await ask("scan", name="top"), str(home.path / "recipes/parts/s.yaml")
    assert [(it["file"], it["value"]) for it in found["effects"] if it["kind"] == "check"] == [(file, "make")]
    assert [it["file"] for it in found["hidden"]] == [file]
    outside, unknown = found["unscanned"]
    assert ("is outside" in outside, "'which' is undefined" in unknown) == (True, True)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("prompt: Hi\U000e0072\U000e006d.", [("tag", None, 2, 11, "rm")]),
        ("prompt: P # \u202e", [("bidi", None, 2, 13, None)]),
        ("prompt: a\x1b[2Kb\u200b", [("control", None, 2, 10, None), ("zero_width", None, 2, 15, None)]),
        (r'prompt: "a\nb\e[2K"', [("control", "prompt", 2, 2, None)]),
        (r'prompt: "\U000E0041 \udb40\udc42"', [("tag", "prompt", 1, 1, "A"), ("tag", "prompt", 1, 3, "B")]),
        (r'prompt: "a\rb"', [("control", "prompt", 1, 2, None)]),
        ('prompt: P\nx: [{"\\u2066": 1}]', [("bidi", "x.0.\\u2066", 1, 1, None)]),
        (r"""prompt: a {{ '\u200b' }}""", [("zero_width", "prompt", 1, None, None)]),
        ("prompt: 😀\ufe0f\ufe0e\ufe0f", [("zero_width", None, 2, 10, None)]),
        ("prompt: ❤\ufe0f שלום {{ a }} printf '\\e[0m \\u200b'\r\n", []),
    ],
)
async def test_hidden_characters_are_found_with_their_places(ask, line, expected):
    found = (await ask("scan", text=f"\ufefftitle: T\n{line}"))["hidden"]
    assert [(it["kind"], it["field"], it["line"], it["column"], it["spells"]) for it in found] == expected


async def test_json_escapes_are_found_and_the_list_is_bounded(ask):
    found = (await ask("scan", text=json.dumps({"title": "T", "prompt": "a\U000e0041\U000e0042" * 1200})))["hidden"]
    assert (len(found), found[0]["count"], found[0]["characters"]) == (1000, 2, "\\U000e0041\\U000e0042")


async def test_a_recipe_whose_key_was_hidden_is_not_saved_over_the_original(ask):
    await ask("save", name="mine", text=f"title: Mine\nprompt: Use {KEY}.")
    with pytest.raises(Refused, match="would replace a key"):
        await ask("save", name="mine", text=(await ask("to-yaml", name="mine"))["text"])
