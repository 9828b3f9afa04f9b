"""Sub-recipes: each is a tool that runs a subagent, and can do no more than its parent could."""

import json
import threading

import pytest

from galley.agent.wiring import FEATURES, load_feature
from support.files import put
from support.galley import in_process, run
from support.mcp import small
from support.model import call, stall, text
from support.processes import until

SERVER = {"type": "stdio", "name": "small", "cmd": small()["command"], "args": small()["args"]}


def write(folder, entry=(), parent=(), **child):
    """The recipe `main`, with the sub-recipe `part`. That has the parameter `v`, unless it is given others."""
    entries = [{"name": "part", "path": "parts/part.yaml", **dict(entry)}]
    put(folder / "main.yaml", json.dumps({"title": "Main", "prompt": "Lead.", "sub_recipes": entries, **dict(parent)}))
    fields = {"title": "Part", "prompt": "Do {{ v }}.", "parameters": [{"key": "v"}]} | child
    return put(folder / "parts/part.yaml", json.dumps(fields))


def part(**arguments):
    return call("subrecipe__part", **arguments)


def checks(command, **more):
    return {"checks": [{"type": "shell", "command": command}], **more}


def result_of(model):
    return model.requests[-1].tool_results[-1]


@pytest.fixture
def own(home):
    return home.path / "recipes"


async def test_a_sub_recipe_runs_in_a_conversation_of_its_own_with_its_preset_values(editor, model, own):
    parameters = [{"key": "v", "description": "The job."}, {"key": "depth"}, {"key": "n", "input_type": "number"}]
    write(
        own,
        {"path": "{{ recipe_dir }}/parts/part.yaml", "description": "For {{ d }}.", "values": {"depth": "{{ d }}"}},
        {"parameters": [{"key": "d"}]},
        parameters=parameters,
        instructions="Go {{ depth }} deep.",
        prompt="Do {{ v }} {{ n }}.",
    )
    model.replies(part(v="{{ 7 * 7 }}", n=2, depth="other"), text("The report."), text("Done."), text("Later."))
    turn = await editor.prompt("/main d={{d}}")
    parent, child, _ = model.requests
    [tool] = [it["function"] for it in parent.body["tools"] if it["function"]["name"] == "subrecipe__part"]
    assert (list(tool["parameters"]["properties"]), tool["parameters"]["required"]) == (["v", "n"], ["v", "n"])
    assert tool["description"].endswith("For {{d}}.")
    assert (child.user_texts, "Go {{d}} deep." in child.system) == (["Do {{ 7 * 7 }} 2."], True)
    assert (result_of(model), turn.cards[0]["title"]) == ("The report.", "Sub-recipe part: {{ 7 * 7 }}, 2")
    await editor.prompt()
    assert ["subrecipe__part" in it.tool_names for it in model.requests] == [True, False, True, False]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [({}, "Give v too"), ({"v": "a", "vv": "a"}, 'no parameter "vv"'), ({"v": "c"}, "one of: a, b")],
)
async def test_wrong_arguments_start_no_subagent(editor, model, own, arguments, said):
    write(own, parameters=[{"key": "v", "input_type": "select", "options": ["a", "b"]}])
    model.replies(part(**arguments), text("Done."))
    await editor.prompt("/main")
    assert (len(model.requests), said in result_of(model)) == (2, True)


async def test_its_calls_are_shown_again_when_the_session_is_loaded(editor, model, own):
    write(own)
    model.replies(part(v="a"), call("write", path="a.txt", content="a"), text("The report."), text("Done."))
    await editor.prompt("/main")
    await editor.request("session/close", sessionId=editor.session)
    replayed = await editor.load(editor.session)
    assert [card["title"] for card in replayed.cards] == ["Sub-recipe part: a", "[part] Write a.txt"]


async def test_its_calls_pass_the_gate_of_the_session(editor, model, own, project):
    write(own, prompt="", instructions="Write.", parameters=[])
    model.replies(part(), call("write", path="a.txt", content="a"), text("Refused."), text("Done."))
    turn = await editor.prompt("/main", answer="reject")
    assert (len(turn.questions), (project / "a.txt").exists()) == (1, False)
    assert model.requests[1].user_texts == ["Carry out your instructions."]


@pytest.mark.parametrize(("session", "recipe"), [(2, 50), (50, 2)])
async def test_the_lower_limit_of_steps_holds(home, editor, model, own, session, recipe):
    home.configure(f"[limits]\nmax_steps = {session}")
    write(own, settings={"max_turns": recipe})
    model.replies(part(v="a"), call("glob", pattern="a"), call("glob", pattern="b"), text("Done."))
    await editor.prompt("/main")
    assert "did not finish (limit)" in result_of(model)


async def test_it_lacks_the_tools_that_it_or_its_parent_does_not_make_available(editor, model, own):
    def developer(*tools):
        return {"type": "builtin", "name": "developer", "available_tools": tools}

    write(own, parent={"extensions": [developer("write")]}, extensions=[developer("shell"), SERVER])
    model.replies(part(v="a"), text("The report."), text("Done."))
    await editor.prompt("/main")
    assert {"read", "write", "shell", "task"}.intersection(model.requests[1].tool_names) == {"read"}


@pytest.mark.parametrize("is_sequential", [False, True])
async def test_repeated_calls_run_together_unless_they_are_sequential(editor, model, own, is_sequential):
    write(own, {"sequential_when_repeated": is_sequential})
    both = threading.Barrier(2, timeout=1 if is_sequential else 30)

    def meet(request):
        try:
            both.wait()
        except threading.BrokenBarrierError:
            return text("Alone.")
        return text("Together.")

    model.replies(part(v="a") + part(v="b"), meet, meet, text("Done."))
    await editor.prompt("/main")
    assert model.requests[-1].tool_results == ["Alone." if is_sequential else "Together."] * 2


async def test_it_has_its_own_checks_and_clean_up_which_undo_covers(home, editor, model, own, project):
    home.configure('[check]\ncommands = ["echo >> ../checked"]')
    write(own, {"values": {"v": "a b"}}, retry=checks("test -f {{ v }}", on_failure="touch {{ v }}"))
    model.replies(part(), text("Early."), text("The report."), text("Done."))
    turn = await editor.prompt("/main")
    assert (result_of(model), turn.questions, (project / "a b").exists()) == ("The report.", [], True)
    assert (project / "../checked").read_text() == "\n"
    await editor.prompt("/undo")
    assert not (project / "a b").exists()


async def test_the_parent_is_told_when_the_answer_never_fits_the_schema(editor, model, own):
    write(own, response={"json_schema": {"type": "array"}}, retry={"max_retries": 1})
    model.replies(part(v="a"), text("1"), text("2"), text("Done."))
    turn = await editor.prompt("/main")
    assert (turn.cards[0].status, "does not fit the schema" in result_of(model)) == ("failed", True)


@pytest.mark.parametrize("arguments", [{"v": "./tool"}, {"v=./tool #": ""}])
async def test_a_check_with_a_value_of_the_model_is_not_run_without_permission(editor, model, own, project, arguments):
    put(project / "tool", "#!/bin/sh\ntouch ran").chmod(0o755)
    write(own, retry=checks("{{ v }}", on_failure="touch cleaned"))
    model.replies(part(**arguments), text("The report."), text("Done."))
    turn = await editor.prompt("/main", answer="reject")
    assert (len(turn.questions), [it.name for it in project.iterdir()]) == (1, ["tool"])
    assert "The check was refused" in result_of(model)


async def test_a_clean_up_with_a_value_of_the_model_asks_and_keeps_it_one_word(editor, model, own, project):
    write(own, retry=checks("false", max_retries=1, on_failure="touch {{ v }}"))
    model.replies(part(v="$(touch x); y"), text("One."), text("Two."), text("Done."))
    turn = await editor.prompt("/main")
    assert (len(turn.questions), [it.name for it in project.iterdir()]) == (1, ["$(touch x); y"])


@pytest.mark.parametrize("is_preset", [False, True])
async def test_a_file_parameter_is_read_under_the_rules(home, editor, model, own, project, is_preset):
    home.configure('[permissions]\ndeny = ["read(secret.txt)"]')
    put(project / "secret.txt", "Private.")
    put(project / "open.txt", "this")
    parameters = [{"key": "v", "input_type": "file"}]
    for name, replies in [("secret.txt", []), ("open.txt", [text("The report.")])]:
        write(own, {"values": {"v": name} if is_preset else {}}, parameters=parameters)
        model.replies(part(v=name), *replies, text("Done."))
        await editor.new_session()
        await editor.prompt("/main")
    assert model.requests[1].tool_results[0].startswith("Not run")
    assert model.requests[3].user_texts == ["Do this."]


async def test_its_server_runs_only_for_it(editor, model, own, project):
    write(own, extensions=[SERVER | {"available_tools": ["look"]}])
    model.replies(part(v="a"), call("small__look"), text("The report."), text("Done."))
    turn = await editor.prompt("/main")
    offered = [[name for name in it.tool_names if name.startswith("small__")] for it in model.requests]
    assert offered == [[], ["small__look"], ["small__look"], []]
    assert (model.requests[2].tool_results, len(turn.questions)) == (["look ran"], 1)


async def test_two_that_give_one_server_other_settings_each_get_their_own(editor, model, own):
    entries = [{"name": name, "path": "parts/part.yaml", "values": {"v": name}} for name in ("one", "two")]
    write(own, parent={"sub_recipes": entries}, extensions=[SERVER | {"envs": {"WHOSE": "{{ v }}"}}])

    def report(request):
        return text(json.loads(request.tool_results[0])["WHOSE"]) if request.tool_results else call("small__env")

    model.replies(call("subrecipe__one") + call("subrecipe__two"), *[report] * 4, text("Done."))
    await editor.prompt("/main")
    assert model.requests[-1].tool_results == ["one", "two"]


async def test_a_cancel_stops_the_subagent_and_its_server(editor, model, own):
    write(own, extensions=[SERVER])
    model.replies(part(v="a"), text("So far") + stall())
    await editor.new_session()
    running = editor.begin("/main")
    await until(lambda: len(model.requests) == 2)
    editor.cancel()
    assert (await running).stop_reason == "cancelled"
    assert "no MCP servers" in (await editor.prompt("/mcp")).text


@pytest.mark.parametrize(("value", "starts"), [("chosen", False), ("usual", True)])
async def test_a_value_of_the_model_sets_up_no_server(editor, model, own, project, value, starts):
    write(own, parameters=[{"key": "v", "default": "usual"}], extensions=[SERVER | {"envs": {"A": "{{ v }}"}}])
    model.replies(part(v=value), text("The report."), text("Done."))
    turn = await editor.prompt("/main")
    assert ((project / "pid").exists(), "is not started" in turn.text) == (starts, not starts)


async def test_a_recipe_that_names_itself_runs_one_level_deep(editor, model, own):
    write(own, {"path": "main.yaml"})
    model.replies(part(), part(), text("The report."), text("Done."))
    turn = await editor.prompt("/main")
    assert "There is no tool" in model.requests[2].tool_results[0]
    assert turn.text.count("cannot have its own") == 1


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"path": "missing.yaml"}, "No such file"),
        ({"path": "parts"}, "Cannot read"),
        ({"path": "a\0b"}, "Cannot read"),
        ({"path": None}, "Give it a path"),
        ({"values": {"v": "{{ other }}"}}, "'other' is undefined"),
    ],
)
async def test_a_sub_recipe_that_cannot_be_used_is_left_out(editor, model, own, entry, said):
    write(own, entry)
    model.replies(text("Done."))
    turn = await editor.prompt("/main")
    assert ('"part" is left out' in turn.text, said in turn.text) == (True, True)
    assert "subrecipe__part" not in model.requests[0].tool_names


async def test_there_is_a_limit_to_their_number(editor, model, own):
    write(own, parent={"sub_recipes": [{"name": f"p{n}", "path": "parts/part.yaml"} for n in range(60)]})
    model.replies(text("Done."))
    assert "only the first 50" in (await editor.prompt("/main")).text
    assert sum(name.startswith("subrecipe__") for name in model.requests[0].tool_names) == 50


@pytest.mark.parametrize("form", [str, lambda path: f"parts/../../../project/{path.name}"])
async def test_a_recipe_from_a_client_reads_nothing_outside_its_folder(editor, model, project, form):
    outside = put(project / "other.yaml", "{title: Private, prompt: Private.}")
    recipe = {"title": "T", "prompt": "Lead.", "sub_recipes": [{"name": "part", "path": form(outside)}]}
    assert "Private" not in str(await editor.request("_galley/recipes/parse", text=json.dumps(recipe)))
    await editor.request("_galley/recipes/save", name="main", text=json.dumps(recipe))
    model.replies(text("Done."))
    assert "is outside" in (await editor.prompt("/main")).text
    assert b"Private" not in model.requests[0].raw


@pytest.mark.slow
async def test_a_project_recipe_uses_only_the_content_that_was_trusted(editor, model, project):
    entries = [{"name": "part", "path": "parts/part.yaml"}, {"name": "other", "path": "../../other.yaml"}]
    file = write(project / ".galley/recipes", parent={"sub_recipes": entries})
    put(project / "other.yaml", "{title: Other, prompt: Untrusted.}")
    assert run("trust", cwd=project).returncode == 0
    await editor.new_session()
    file.write_text("{title: Changed, prompt: Untrusted.}")
    model.replies(part(v="a"), text("The report."), text("Done."))
    assert "not one of the trusted files" in (await editor.prompt("/main")).text
    assert (model.requests[1].user_texts, "subrecipe__other" in model.requests[0].tool_names) == (["Do a."], False)


async def test_under_a_slash_command_it_keeps_the_model_of_the_session(editor, model, own):
    write(own, settings={"goose_model": "other"})
    model.replies(part(v="a"), text("The report."), text("Done."))
    assert "runs on the session's model" in (await editor.prompt("/main")).text
    assert model.requests[1].body["model"] == "m"


@pytest.mark.parametrize("absent", ["subagents", "checks"])
async def test_a_recipe_says_which_feature_it_lacks(model, own, project, absent):
    write(own, parent={"retry": checks("true")})
    async with in_process(project, features=[load_feature(name) for name in FEATURES if name != absent]) as editor:
        assert f"has no {absent} feature" in (await editor.prompt("/main")).text
    assert not model.requests


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "flags", "used"),
    [
        ({"goose_model": "other"}, [], "other"),
        ({"goose_model": "other"}, ["--model", "mock/m"], "m"),
        ({"goose_provider": "far", "goose_model": "other"}, [], "m"),
        ({"goose_provider": "keyless", "goose_model": "other"}, [], "m"),
        ({"goose_model": "{{ v }}"}, [], "m"),
    ],
)
def test_from_the_command_line_it_may_have_a_model_of_its_own(home, model, project, settings, flags, used):
    home.configure(f'[providers.keyless]\napi = "openai-chat"\nbase_url = "{model.url}/v1"\napi_key_env = "UNSET_KEY"')
    retry = checks("test -f cleaned", on_failure="touch cleaned")
    write(project, parent={"instructions": "Only delegate.", "retry": retry}, settings=settings)
    model.replies(part(v="a"), text("The report."), text("Early."), text("Done."))
    done = run("run", "--recipe", "main.yaml", *flags, cwd=project)
    assert (done.returncode, done.stdout) == (0, "Done.\n")
    assert [it.body["model"] for it in model.requests] == ["m", used, "m", "m"]
    assert ["Only delegate." in it.system for it in model.requests] == [True, False, True, True]
