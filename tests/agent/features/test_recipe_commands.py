"""The slash command that a recipe is given, and the form that asks for its parameters."""

import json

import pytest

from galley.agent.core.parts import RESERVED_COMMANDS
from galley.agent.features.recipes import own_folder
from support.editor import Refused
from support.files import put
from support.galley import KEY, in_process
from support.model import text
from support.processes import until

PARAMETERS = [
    {"key": "name", "description": f"Who, with {KEY}"},
    {"key": "day", "input_type": "date"},
    {"key": "size", "input_type": "number", "default": "1.10"},
    {"key": "loud", "input_type": "boolean", "default": False},
    {"key": "tone", "input_type": "select", "options": ["dry", "warm"], "default": "dry"},
    {"key": "notes", "input_type": "file", "requirement": "optional"},
]
GIVEN = {"name": "Al", "day": "2030-01-02"}


def recipe(prompt="Go on.", **fields):
    return json.dumps({"title": "T", "description": "Mine", "prompt": prompt} | fields)


@pytest.fixture
def ask(editor):
    return lambda method, **params: editor.request(f"_galley/recipes/{method}", **params)


async def commands(editor, description="Mine"):
    found = (await editor.request("_galley/slash-commands/list", sessionId=editor.session))["commands"]
    return [it["name"] for it in found if description in (None, it["description"])]


async def test_a_command_is_renamed_removed_and_restored_in_an_open_session(editor, ask, model):
    await editor.new_session()
    await ask("save", name="long-name", text=recipe())
    assert await commands(editor) == ["long-name"]
    assert await ask("slash-command", name="Long-Name", command="/Ship") == {"command": "ship"}
    assert await commands(editor) == ["ship"]
    await until(lambda: '"ship"' in json.dumps(editor.seen().updates("available_commands_update")))
    model.replies(text("Done."))
    await editor.prompt("/ship")
    assert model.requests[0].user_texts == ["Go on."]
    await editor.new_session()
    assert (await commands(editor), (await ask("list"))["recipes"][0]["command"]) == (["ship"], "ship")

    await ask("slash-command", name="long-name", command=None)
    assert (await commands(editor), (await ask("list"))["recipes"][0]["command"]) == ([], None)
    await ask("slash-command", name="long-name")
    assert await commands(editor) == ["long-name"]


async def test_no_built_in_name_can_be_taken(editor, ask):
    await editor.new_session()
    built_in = await commands(editor, None)
    await ask("save", name="mine", text=recipe())
    assert {*built_in} > {*RESERVED_COMMANDS}
    for name in built_in:  # If this fails for a new command, add its name to LATER_COMMANDS.
        with pytest.raises(Refused, match="is built in"):
            await ask("slash-command", name="mine", command=name.upper())
    assert await commands(editor) == ["mine"]


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"name": "a", "command": "b"}, 'runs the recipe "b"'),
        ({"name": "a", "command": "two words"}, "cannot name a command"),
        ({"name": "a", "comand": "c"}, "comand"),
        ({"name": "../a", "command": "c"}, "no recipe"),
    ],
)
async def test_a_wrong_choice_changes_nothing(ask, home, params, cause):
    for name in "ab":
        await ask("save", name=name, text=recipe())
    with pytest.raises(Refused, match=cause) as refusal:
        await ask("slash-command", **params)
    assert (refusal.value.code, (home.path / "recipes/.commands.json").exists()) == (-32602, False)


async def test_a_chosen_command_stays_until_its_recipe_is_deleted(editor, ask, model):
    await ask("save", name="a", text=recipe("From a."))
    await ask("slash-command", name="a", command="b")
    await ask("save", name="b", text=recipe("From b."))
    model.replies(text("Done."))
    assert "`/b` runs another recipe" in (await editor.prompt("/b")).text
    assert model.requests[0].user_texts == ["From a."]
    await ask("delete", name="a")
    assert await commands(editor) == ["b"]
    await ask("save", name="a", text=recipe())
    assert await commands(editor) == ["a", "b"]


async def test_a_built_in_command_comes_back_when_a_recipe_gives_up_its_name(editor, ask):
    await ask("save", name="jobs", text=recipe())
    await editor.new_session()
    await ask("slash-command", name="jobs", command="work")
    assert (await commands(editor), "jobs" in await commands(editor, None)) == (["work"], True)


@pytest.mark.parametrize(("stored", "cause"), [('{"version": 2}', "newer Galley"), ('{"version": 1, "c', "damaged")])
async def test_a_newer_or_damaged_file_of_commands_is_left_alone(editor, ask, home, model, stored, cause):
    put(file := home.path / "recipes/.commands.json", stored)
    await ask("save", name="a", text=recipe())
    with pytest.raises(Refused, match=cause):
        await ask("slash-command", name="a", command="b")
    model.replies(text("Done."))
    assert cause in (await editor.prompt("/a")).text
    assert (await ask("list"))["recipes"][0]["command"] == "a"
    await ask("delete", name="a")
    assert file.read_text() == stored


@pytest.fixture
async def fill_in(home, project):
    """Runs a recipe in an editor that gives this answer to its form."""
    checks = {"checks": [{"command": "printf %s {{ name }} > checked"}]}
    prompt = "{{ name }}|{{ day }}|{{ size }}|{{ loud }}|{{ tone }}|{{ notes }}"
    put(own_folder() / "mine.yaml", recipe(prompt, parameters=PARAMETERS, retry=checks).encode())
    async with in_process(project) as editor:
        await editor.initialize(elicitation={"form": {}})

        async def run(content=None, action="accept", typed=""):
            editor.handlers["elicitation/create"] = lambda request: {"action": action, "content": content}
            return await editor.prompt(f"/mine {typed}")

        yield run


async def test_the_form_has_types_choices_defaults_and_descriptions(fill_in, model):
    model.replies(text("Done."))
    turn = await fill_in({"name": "Al", "size": 1.1, "loud": True, "day": "1999-01-01"}, typed="day=2030-01-02")
    [form] = (params["requestedSchema"] for params in turn.params("elicitation/create"))
    about = form["properties"]["name"]["description"]
    assert (form["required"], about.startswith("Who, with "), KEY in about) == (["name"], True, False)
    assert {key: (it["type"], it.get("default"), it.get("enum")) for key, it in form["properties"].items()} == {
        "name": ("string", None, None),
        "size": ("number", 1.1, None),
        "loud": ("boolean", False, None),
        "tone": ("string", "dry", ["dry", "warm"]),
        "notes": ("string", None, None),
    }
    assert model.requests[0].user_texts == ["Al|2030-01-02|1.10|true|dry|"]


async def test_no_form_is_shown_if_nothing_is_missing(fill_in, model):
    model.replies(text("Done."))
    assert (await fill_in(typed="name=Al day=2030-01-02")).params("elicitation/create") == []


async def test_an_answer_stays_text(fill_in, model, project):
    answer = "{{ 7 * 7 }} '; touch x; ' $(touch x) a=b"
    model.replies(text("Done."))
    await fill_in(GIVEN | {"name": answer})
    assert model.requests[0].user_texts[0].startswith(f"{answer}|")
    assert {path.name: path.read_text() for path in project.iterdir()} == {"checked": answer}


@pytest.mark.parametrize(
    ("action", "content", "told"),
    [
        ("decline", None, "The recipe was not run."),
        ("cancel", None, "The recipe was not run."),
        ("accept", {"name": "Al"}, "`day=DATE`"),
        ("accept", GIVEN | {"day": "soon"}, "Give a date"),
        ("accept", GIVEN | {"size": "big"}, "Give a number"),
        ("accept", GIVEN | {"loud": 0}, "Give true or false"),
        ("accept", GIVEN | {"tone": "loud"}, 'tone cannot be "loud"'),
        ("accept", GIVEN | {"notes": "gone.txt"}, "Give the path of a text file"),
        ("accept", GIVEN | {"name": ["a", "b"]}, "not a single value"),
    ],
)
async def test_a_closed_form_or_a_wrong_answer_runs_nothing(fill_in, model, project, action, content, told):
    assert told in (await fill_in(content, action)).text
    assert (model.requests, [*project.iterdir()]) == ([], [])


async def test_a_client_without_forms_is_told_what_to_type(editor, model):
    put(own_folder() / "mine.yaml", recipe(parameters=PARAMETERS[1:]).encode())
    assert (await editor.prompt("/mine")).text == "The recipe needs more. Run it again with:\n\n- `day=DATE`"
    assert model.requests == []
