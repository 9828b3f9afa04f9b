"""Features are independent: any one can be left out, and their order decides no behaviour."""

import gc
import pkgutil
import weakref

import pytest

from galley.agent import features
from galley.agent.core.feature import Feature
from galley.agent.wiring import FEATURES, Wiring, load_feature
from support.editor import Refused
from support.files import put
from support.galley import in_process
from support.mcp import small
from support.model import call, error, text
from support.processes import until


def without(name):
    return [load_feature(other) for other in FEATURES if other != name]


async def commands_of(editor):
    listed = await editor.request("_galley/slash-commands/list", sessionId=editor.session)
    return {command["name"] for command in listed["commands"]}


def test_every_module_of_the_features_folder_is_listed_once():
    assert sorted(FEATURES) == sorted(module.name for module in pkgutil.iter_modules(features.__path__))


@pytest.mark.parametrize("name", FEATURES)
async def test_the_other_features_work_without(home, model, project, name):
    put(project / "AGENTS.md", "Use tabs.")
    model.replies(call("write", path="a.txt", content="a"), text("Done."), text("Because."))
    async with in_process(project, features=without(name)) as editor:
        await editor.initialize()
        assert (await editor.prompt("Write a file.")).stop_reason == "end_turn"
        assert (project / "a.txt").exists() == (name != "toolset")
        assert ("Use tabs." in model.requests[0].system) == (name != "instructions")
        commands = await commands_of(editor)
        assert ("btw" in commands, "undo" in commands) == (name != "side_chat", name != "undo")
        if "btw" in commands:
            assert (await editor.prompt("/btw why?")).text == "Because."
        if "undo" in commands:
            assert "Took back the last turn" in (await editor.prompt("/undo")).text
            assert not (project / "a.txt").exists()


async def test_a_feature_takes_its_methods_with_it(home, project):
    async with in_process(project, features=without("side_chat")) as editor:
        methods = (await editor.initialize())["agentCapabilities"]["_meta"]["galley"]["methods"]
        assert ("_galley/recipes/list" in methods, "_galley/side-chat/start" in methods) == (True, False)
        with pytest.raises(Refused, match="no method"):
            await editor.request("_galley/side-chat/start")


async def test_a_recipe_that_needs_a_server_says_so_without_the_mcp_feature(home, model, project):
    put(home.path / "recipes/a.yaml", "{title: A, prompt: Go., extensions: [{type: stdio, name: db, cmd: db}]}")
    async with in_process(project, features=without("mcp")) as editor:
        assert 'needs the MCP server "db"' in (await editor.prompt("/a")).text
    assert not model.requests


async def busy_turn(home, model, project, order):
    """A turn that uses most features. Returns what came of it, less the order of what is only shown in order."""
    start, link = len(model.requests), {"type": "resource_link", "name": "b", "uri": (project / "sub/b.txt").as_uri()}
    plan = call("plan", steps=[{"text": "Write it"}])
    model.replies(error(400, "no such model"), plan, text("My plan."))
    model.replies(call("task", title="Write", prompt="Write a.txt."), call("write", path="a.txt", content="a"))
    model.replies(text("Written."), call("small__look") + call("skill", name="forms"), text("Done."))
    model.replies(call("write", path="ok", content=""), text("Now done."))
    async with in_process(project, features=[*map(load_feature, order)]) as editor:
        await editor.new_session(mcpServers=[small()])
        await editor.set_mode("plan")
        turn = await editor.prompt([{"type": "text", "text": "Go."}, link])
        undone = await editor.prompt("/undo")
    requests = [
        (it.body["model"], sorted(it.tool_names), sorted(it.system.split("\n")), sorted(it.user_texts), it.tool_results)
        for it in model.requests[start:]
    ]
    files_undone = undone.text.split("```")[1]
    return turn.stop_reason, turn.text, [(it["title"], it.status) for it in turn.cards], files_undone, requests


async def test_the_order_of_hooks_within_a_phase_changes_nothing(home, model, project):
    home.configure('fallback = ["mock/other"]\n[check]\ncommands = ["test -e ok"]')
    put(project / "AGENTS.md", "Use tabs.")
    put(project / "sub/AGENTS.md", "Use spaces here.")
    put(project / "sub/b.txt", "b")
    put(project / ".agents/skills/forms/SKILL.md", "---\ndescription: Forms\n---\nFill them in.")
    forwards = await busy_turn(home, model, project, FEATURES)
    assert await busy_turn(home, model, project, FEATURES[::-1]) == forwards
    _, _, cards, undone, requests = forwards
    assert [status for title, status in cards if title == "test -e ok"] == ["failed", "completed"]
    assert ("removed a.txt" in undone, len(requests)) == (True, 10)
    assert "Use spaces here." in "".join(requests[0][3])


async def test_the_keys_of_a_closed_session_are_not_kept(home, project):
    kept = []
    async with in_process(project, features=[Feature(lambda it: kept.append(weakref.ref(it.secrets)) or [])]) as editor:
        await editor.new_session()
        assert kept[0]()
        await editor.request("session/close", sessionId=editor.session)
        await until(lambda: kept[0]() is None)


def test_the_keys_of_a_wiring_go_with_it():
    kept = weakref.ref(Wiring().secrets)
    gc.collect()
    assert kept() is None
