"""Recipes: their format, their templates, and running one from the command line or an editor."""

import json
import subprocess
from pathlib import Path

import pytest

from galley.agent.base.errors import UsageError
from galley.agent.features.recipes import own_folder
from galley.agent.features.recipes.filling import fill_for_run
from galley.agent.features.recipes.format import parse
from support.files import put
from support.galley import in_process, run
from support.mcp import TOKEN, remote, small
from support.model import call, text

SERVER = {"type": "stdio", "name": "small", "cmd": small()["command"], "args": small()["args"]}
HOSTILE = ["a b", "'; touch x; '", '"; touch x; "', "$(touch x)`touch x`", "a\nb: {{ 7 }}\\", "*", "", "é $HOME"]


@pytest.fixture(autouse=True)
def in_project(home, project, monkeypatch):
    monkeypatch.chdir(project)


def recipe(**fields):
    return json.dumps({"title": "T", "prompt": "Use {{ v }}.", "parameters": [{"key": "v"}]} | fields).encode()


def order(*pairs, **fields):
    Path("r.yaml").write_bytes(recipe(**fields))
    return fill_for_run(Path("r.yaml"), pairs, Path.cwd(), {"check": {}, "limits": {}}, lambda folder: folder)


def checks(command, **more):
    return {"checks": [{"type": "shell", "command": command}], **more}


@pytest.mark.slow
def test_a_recipe_sets_up_the_run_and_names_what_it_ignores(model, monkeypatch):
    monkeypatch.setenv("WEB_TOKEN", TOKEN)
    model.replies(call("web__repeat", text="a", times=2), text("No."), text("Still no."))
    with remote("http") as web:
        server = {"type": "streamable_http", "name": "web", "uri": web["url"], "env_keys": ["WEB_TOKEN"]}
        built_in = [{"type": "builtin", "name": name, "bundled": True} for name in ("developer", "memory")]
        data = recipe(
            instructions="Work in {{ recipe_dir }}.",
            extensions=[server | {"headers": {"Authorization": "Bearer ${WEB_TOKEN}"}}, *built_in],
            settings={"goose_provider": "mock", "goose_model": "other", "temperature": 0.25},
            retry=checks("test -f {{ v }}", max_retries=1, reset_context=True),
            activities=["a"],
        )
        Path("r.json").write_bytes(data)
        done = run("run", "--recipe", "r.json", "--param", "v=a=b c", "--allow", "mcp(web__repeat)")
    first = model.requests[0]
    assert (done.returncode, len(model.requests), model.requests[1].tool_results) == (4, 3, ["aa"])
    assert (first.body["model"], first.body["temperature"], first.user_texts) == ("other", 0.25, ["Use a=b c."])
    assert f"Work in {Path.cwd()}." in first.system
    assert "Ignored in r.json: activities, extensions.memory (builtin), retry.reset_context.\n" in done.stderr


@pytest.mark.slow
def test_flags_beat_the_recipe(model):
    model.replies(call("glob", pattern="*"), text("Done."))
    Path("r.yaml").write_bytes(recipe(settings={"goose_provider": "far", "max_turns": 1}, retry=checks("false")))
    flags = ["run", "--recipe", "r.yaml", "--param", "v=1"]
    assert "--model" in run(*flags).stderr
    assert run(*flags, "--model", "mock/m", "--max-steps", 5, "--check", "true").returncode == 0


@pytest.mark.slow
def test_a_missing_parameter_is_wrong_usage():
    Path("r.yaml").write_bytes(recipe())
    done = run("run", "--recipe", "r.yaml")
    assert (done.returncode, "--param v=STRING" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("parameter", "pair", "cure"),
    [
        ({}, "v", "KEY=VALUE"),
        ({}, "vv=1", 'Did you mean "v"'),
        ({"input_type": "number"}, "v=nan", "Give a number"),
        ({"input_type": "boolean"}, "v=2", "true or false"),
        ({"input_type": "date"}, "v=2020-13-01", "YYYY"),
        ({"input_type": "file"}, "v=nothing", "path of a text file"),
        ({"input_type": "file", "default": "a"}, "v=a", "cannot have a default"),
        ({"input_type": "select", "options": ["a", "b"]}, "v=c", "one of: a, b"),
    ],
)
def test_a_wrong_parameter_names_its_cure(parameter, pair, cure):
    with pytest.raises(UsageError, match=cure):
        order(pair, parameters=[{"key": "v"} | parameter])


def test_typed_parameters_work_in_templates():
    Path("a.txt").write_text("x\n{{ 7 }}")
    parameters = [{"key": "f", "input_type": "file"}, {"key": "b", "input_type": "boolean", "default": False}]
    prompt = (
        "{{ f | indent(2) }}{% if b %}!{% elif b == 'false' %} {{ b }}{% endif %}{{ u | default(' ') }}"
        "{% for x in 'a,b'.split(',') %}{{ loop.index }}{{ x[:1] | upper }}{% endfor %}"
        "{% if u is defined %}!{% endif %}"
    )
    assert order("f=a.txt", parameters=parameters, prompt=prompt).prompt == "x\n  {{ 7 }} false 1A2B"


@pytest.mark.parametrize(
    ("written", "filled"),
    [
        ("docker ps --format '{{.Names}}\t{{json .}}'", None),
        ("{{two words}} {{}} {{{{.A}}}} {{a b}_{c d}}", None),
        ("<p style={{\n  color: 'red',\n}}>", None),
        ("{{.A}} {% raw %}{{.B}} {{ v }}{% endraw %} {{ '{{.C}}' }}", "{{.A}} {{.B}} {{ v }} {{.C}}"),
        ("{% if v %}{{.A}}{% endif %}{{ v\n| upper }}", "{{.A}}{{.X}} {{ 7 }}"),
    ],
)
def test_braces_that_hold_no_expression_stay_as_written(written, filled):
    assert order("v={{.x}} {{ 7 }}", prompt=written + " {{ v }}").prompt == (filled or written) + " {{.x}} {{ 7 }}"


def test_braces_stay_in_a_check_too():
    filled = order("v=a", retry=checks("docker inspect -f '{{.State.Running}}' {{ v }}"))
    assert filled.settings["check"]["commands"] == ["docker inspect -f '{{.State.Running}}' a"]


@pytest.mark.slow
def test_a_value_cannot_name_a_variable_for_a_server(model, monkeypatch):
    monkeypatch.setenv("PRIVATE", "not for the recipe")
    Path("r.yaml").write_bytes(recipe(extensions=[SERVER | {"envs": {"GIVEN": "{{ v }}"}}]))
    model.replies(call("small__env"), text("Done."))
    run("run", "--recipe", "r.yaml", "--param", "v=${PRIVATE}", "--allow", "mcp(small__env)")
    assert '"GIVEN": "${PRIVATE}"' in model.requests[1].tool_results[0]


def test_a_value_is_never_a_slash_command():
    assert order("v=/undo", prompt="{{ v }}").prompt == "Recipe: T\n\n/undo"


def test_a_server_gets_the_variables_that_it_names_but_no_key_of_a_model(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "yes")
    filled = order("v=1", extensions=[SERVER | {"env_keys": ["HF_TOKEN", "MOCK_KEY"]}])
    assert filled.settings["mcp_servers"]["small"]["env"] == {"HF_TOKEN": "yes"}
    assert "without MOCK_KEY" in filled.notices[0]


@pytest.mark.parametrize("word", [r"\<x{{v}}\>", '"<x{{v}}>"', "'<x{{v}}>'", "\"$(printf %s '<x{{v}}>')\""])
def test_a_value_stays_one_word_in_a_check(word):
    for value in HOSTILE:
        [command] = order(f"v={value}", retry=checks(f"printf '%s|' {word}")).settings["check"]["commands"]
        assert subprocess.check_output(["bash", "-c", command], text=True) == f"<x{value}>|"
    assert not Path("x").exists()


@pytest.mark.parametrize(
    "command",
    ["echo $(({{v}}))", "(( {{v}} ))", "[[ {{v}} -gt 1 ]]", "eval {{v}}", "sh -c 'ls {{v}}'", "cat <<E\n{{v}}\nE"],
)
def test_only_a_plain_word_goes_where_the_shell_evaluates(command):
    assert order("v=3", retry=checks(command)).settings["check"]["commands"] == [command.replace("{{v}}", "3")]
    with pytest.raises(UsageError, match="for code"):
        order("v=a[$(touch x)]", retry=checks(command))


@pytest.mark.parametrize(
    ("prompt", "said"),
    [
        ("{{ v.__class__ }}", "unsafe"),
        ("{{ '{:99}'.format(1) }}", "unsafe"),
        ("{{ 9 ** 9 }}", "Pow"),
        ("{% include 'r.yaml' %}", "Include"),
        ("{{ v | indent(9999999999) }}", "limit"),
        ("{% set v = v ~ v %}" * 50, "limit"),
        ("{% for a in v %}" * 12 + "{% endfor %}" * 12, "limit"),
        ("{{ other }}", "'other' is undefined"),
        ("{{.A}} {{ other }}", "'other' is undefined"),
    ],
)
def test_a_template_cannot_reach_out_or_run_away(prompt, said):
    with pytest.raises(UsageError, match=said):
        order("v=0123456789", prompt=prompt)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "aliases expand"),
        ("a: &a [*a]", "holds itself"),
        ("#" * 300_000, "limit"),
        ("a: !!python/object/apply:id [1]", "not valid YAML"),
        ("title: T\nprompt: {{ v }}", "needs quotes"),
        ("title: T\ntitle: U", "second time"),
        ("prompt: P", "title: This is missing"),
        ("", "mapping"),
        ("parameters: [{key: a b}]\ntitle: T\nprompt: P", "parameters.0.key: Use only letters, digits"),
        ("parameters: [{key: ''}]\ntitle: T\nprompt: P", "parameters.0.key: Use only letters, digits"),
    ],
    ids=lambda it: it[:20],
)
def test_a_bad_file_is_refused_with_the_cause(content, said):
    with pytest.raises(UsageError, match=said):
        parse(content.encode(), "r.yaml")


@pytest.mark.parametrize("key", ["my-key_2", "1", "größe", "नाम"])
def test_a_parameters_key_may_be_in_any_script(key):
    assert parse(recipe(parameters=[{"key": key}]), "r.yaml").parameters[0].key == key


def test_yaml_is_read_as_people_and_goose_save_it():
    lines = [
        "\ufeffname: N",
        "recipe:",
        " title: no",
        " prompt: P",
        " extensions:",
        " parameters: [{key: v, default: 1.10}]",
    ]
    found = parse("\r\n".join(lines).encode(), "r.yaml")
    assert (found.title, found.parameters[0].default, list(found.ignored())) == ("no", "1.10", ["name"])


async def test_a_slash_command_has_its_checks_and_servers_for_one_turn(editor, model):
    put(own_folder() / "mine.yaml", recipe(extensions=[SERVER], retry=checks("false", max_retries=1)))
    model.replies(text("One."), text("Two."), text("Three."))
    assert "`v=STRING`" in (await editor.prompt("/mine")).text
    assert "no tries left" in (await editor.prompt('/mine v="a b"')).text
    assert (await editor.prompt()).text == "Three."
    assert model.requests[0].user_texts == ["Use a b."]
    assert [any("small__" in name for name in it.tool_names) for it in model.requests] == [True, True, False]


@pytest.mark.parametrize(("listed", "count"), [(["look", "reply"], 2), ([], 7)])
async def test_a_server_offers_only_its_available_tools(editor, model, listed, count):
    put(own_folder() / "mine.yaml", recipe(extensions=[SERVER | {"available_tools": listed}]))
    model.replies(text("Done."))
    await editor.prompt("/mine v=1")
    offered = {name.removeprefix("small__") for name in model.requests[0].tool_names if name.startswith("small__")}
    assert (len(offered), offered >= set(listed)) == (count, True)


@pytest.mark.parametrize(
    ("listed", "offered"),
    [(["shell"], {"read", "shell"}), (["text_editor"], {"read", "write", "edit"}), (["tree"], {"read"})],
)
async def test_the_available_tools_of_developer_choose_among_the_built_in_ones(editor, model, listed, offered):
    put(
        own_folder() / "mine.yaml",
        recipe(extensions=[{"type": "builtin", "name": "developer", "available_tools": listed}]),
    )
    model.replies(text("Done."), text("Done."))
    await editor.prompt("/mine v=1")
    await editor.prompt()
    watched = {"read", "write", "edit", "shell"}
    assert [watched.intersection(it.tool_names) for it in model.requests] == [offered, watched]


async def test_on_failure_runs_before_each_new_try_and_can_be_undone(editor, model, project):
    put(
        own_folder() / "mine.yaml",
        recipe(retry=checks("false", max_retries=2, on_failure="echo {{ v }} | tee -a log; false")),
    )
    model.replies(text("One."), text("Two."), text("Three."))
    await editor.prompt("/mine v='a; b'")
    assert (project / "log").read_text() == "a; b\n" * 2
    assert "a; b\n[Exit code 1]" in model.requests[1].user_texts[-1]
    await editor.prompt("/undo")
    assert not (project / "log").exists()


async def test_on_failure_is_ended_at_its_timeout(editor, model):
    retry = checks("false", max_retries=1, on_failure="sleep 600", on_failure_timeout_seconds=0.1)
    put(own_folder() / "mine.yaml", recipe(retry=retry))
    model.replies(text("One."), text("Two."))
    await editor.prompt("/mine v=1")
    assert "Timed out after 0.1 s" in model.requests[1].user_texts[-1]
    assert order("v=1", retry=checks("false", on_failure="true")).on_failure.timeout == 600


async def test_on_failure_follows_only_a_check_of_the_recipe(home, editor, model, project):
    home.configure('[check]\ncommands = ["false"]')
    put(own_folder() / "mine.yaml", recipe(retry=checks("true", max_retries=1, on_failure="touch cleaned")))
    model.replies(text("One."), text("Two."))
    await editor.prompt("/mine v=1")
    assert (len(model.requests), (project / "cleaned").exists()) == (2, False)


async def test_a_form_asks_for_what_is_missing(project, model):
    put(own_folder() / "mine.yaml", recipe(parameters=[{"key": "v", "input_type": "number"}]))
    model.replies(text("Done."))
    async with in_process(project) as editor:
        await editor.initialize(elicitation={"form": {}})
        editor.handlers["elicitation/create"] = lambda request: {"action": "decline"}
        assert (await editor.prompt("/mine")).text == "The recipe was not run."
        editor.handlers["elicitation/create"] = lambda request: {"action": "accept", "content": {"v": 3}}
        await editor.prompt("/mine")
    assert model.requests[0].user_texts == ["Use 3."]


@pytest.mark.parametrize(("trusted", "prompt"), [(True, "Use 1."), (False, "/ship v=1")])
async def test_the_recipes_of_a_project_need_trust(editor, model, project, trusted, prompt):
    (project / ".galley/recipes").mkdir(parents=True)
    (project / ".galley/recipes/ship.yml").write_bytes(recipe())
    if trusted:
        assert run("trust").returncode == 0
    model.replies(text("Done."))
    await editor.prompt("/ship v=1")
    assert model.requests[0].user_texts == [prompt]


async def test_a_recipe_keeps_a_name_that_a_later_built_in_command_has_too(editor, home, model):
    (home.path / "recipes").mkdir()
    (home.path / "recipes/trust.yaml").write_text("title: Trust\ndescription: Mine.\nprompt: List the trusted keys.")
    model.replies(text("Listed."))
    assert (await editor.prompt("/trust")).text == "Listed."
