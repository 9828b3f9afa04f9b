import json
import tomllib

import pytest

from support.editor import Refused
from support.galley import KEY
from support.mcp import small
from support.processes import until
from support.replies import call, stall, text


@pytest.fixture
async def ask(editor):
    """Call one of Galley's own methods, in the editor's session."""
    await editor.new_session()
    return lambda method, **params: editor.request(f"_galley/{method}", **{"sessionId": editor.session} | params)


async def reopen(editor, **params):
    await editor.request("session/close", sessionId=editor.session)
    return await editor.load(editor.session, **params)


async def test_a_call_asks_shows_a_card_and_is_undone_alone_behind_the_models_back(editor, model, project, ask):
    model.replies(call("write", path="first.txt", content="1"), text("Done."), text("Hello."))
    await editor.prompt("Write.")
    result = await ask("tools/call", name="write", arguments={"path": "a.txt", "content": "hi"})
    assert (result["isError"], (project / "a.txt").read_text()) == (False, "hi")
    assert editor.seen().questions[-1]["toolCall"]["toolCallId"] == result["toolCallId"]
    assert [card.status for card in (await reopen(editor)).cards] == ["completed", "completed"]

    await editor.prompt("Hi.")
    assert "a.txt" not in json.dumps(model.requests[-1].body)
    assert len(model.requests[-1].tool_results) == 1
    await editor.prompt("/undo")
    await editor.prompt("/undo")
    assert [path.name for path in project.iterdir()] == ["first.txt"]


async def test_a_refused_or_cancelled_call_changes_nothing(editor, project, ask):
    write = {"name": "write", "arguments": {"path": "a.txt", "content": "hi"}}
    editor.answer = "reject"
    assert (await ask("tools/call", **write))["isError"]
    editor.answer = None
    waiting = ask("tools/call", **write)
    await until(lambda: len(editor.seen().questions) == 2)
    editor.cancel()
    with pytest.raises(Refused) as refused:
        await waiting
    assert refused.value.code == -32800
    assert [card.status for card in editor.seen().cards] == ["failed", "failed"]
    assert not (project / "a.txt").exists()


async def test_a_permission_lasts_and_never_lifts_a_configured_rule(editor, home, ask):
    home.configure('[permissions]\ndeny = ["edit(b.txt)"]')
    await editor.new_session()
    editor.answer = "reject"

    async def may_write(path):
        return not (await ask("tools/call", name="write", arguments={"path": path, "content": ""}))["isError"]

    assert await ask("tools/permissions/set", rule="Edit(*.txt)", effect="allow") == {
        "allow": ["edit(*.txt)"],
        "deny": [],
    }
    await ask("tools/permissions/set", rule="edit(b.txt)", effect="deny")
    await ask("tools/permissions/set", rule="edit(b.txt)", effect="none")
    assert [await may_write("a.txt"), await may_write("b.txt")] == [True, False]
    await editor.new_session()
    assert await may_write("c.txt")
    with pytest.raises(Refused, match="not a kind of rule"):
        await ask("tools/permissions/set", rule="write(a)", effect="deny")


async def test_truncating_goes_back_to_before_a_message(editor, model, ask):
    model.replies(text("A"), text("B"), text("C"))
    await editor.prompt("One.")
    await editor.prompt("Two.")
    _, second = (await ask("session/info"))["userMessages"]
    await ask("session/conversation/truncate", messageId=second["messageId"])
    assert (await reopen(editor)).user_text == "One."
    await editor.prompt("Three.")
    assert "Two." not in json.dumps(model.requests[-1].body)


async def test_during_a_turn_a_side_chat_works_and_a_truncation_does_not(editor, model, ask):
    model.replies(text("Hm") + stall(), text("An aside."), stall(), text("Fine."))
    turn = editor.begin("Work.")
    await until(lambda: "Hm" in editor.seen().text)
    with pytest.raises(Refused, match="A turn is running"):
        await ask("session/conversation/truncate", messageId="any")
    assert await ask("side-chat/start", text="Wherefore?") == {"stopReason": "end_turn", "text": "An aside."}
    slow = ask("side-chat/start", text="Wherefore?")
    await until(lambda: len(model.requests) == 3)
    await ask("side-chat/cancel")
    assert ((await slow)["stopReason"], turn.done()) == ("cancelled", False)
    editor.cancel()
    await turn
    await editor.prompt()
    assert "Wherefore" not in json.dumps(model.requests[-1].body)


async def test_a_new_prompt_and_folder_survive_a_load_and_old_rules_stay_behind(editor, model, tmp_path, ask):
    (other := tmp_path.resolve() / "other").mkdir()
    (other / "AGENTS.md").write_text("Use tabs.")
    model.replies(text("A"), call("write", path="a.txt", content=""), text("B"))
    await ask("session/system-prompt/set", text="Speak French.")
    await ask("tools/permissions/set", rule="edit", effect="allow")
    await editor.prompt()
    await ask("session/working-dir/update", cwd=str(other))
    assert (await ask("session/info"))["cwd"] == str(other)
    await reopen(editor, cwd=str(other))
    assert len((await editor.prompt()).questions) == 1
    assert (other / "a.txt").exists()
    assert "Use tabs." in model.requests[-1].system
    assert "Speak French." in model.requests[-1].system


async def test_a_move_that_fails_leaves_the_session_where_it_was(home, project, tmp_path, ask):
    home.configure("mode = 7")
    with pytest.raises(Refused, match="mode"):
        await ask("session/working-dir/update", cwd=str(tmp_path))
    home.configure()
    assert (await ask("session/info"))["cwd"] == str(project)


async def test_an_import_has_the_conversation_and_none_of_the_permissions(editor, model, ask):
    model.replies(text("A"))
    await editor.set_mode("unrestricted")
    await editor.prompt("One.")
    copy = await ask("session/import", **await ask("session/export"))
    assert (await editor.load(copy["sessionId"])).user_text == "One."
    assert (await ask("session/info"))["mode"] == "ask"


async def test_a_server_can_be_added_used_and_removed(ask):
    config = {"command": small()["command"], "args": small()["args"], "env": {"NOTES": "1"}}
    await ask("session/extensions/add", name="small", config=config)
    assert (await ask("resources/read", server="small", uri="note://one"))["content"][0]["text"]
    assert "small__look" in [tool["name"] for tool in (await ask("tools/list"))["tools"]]
    assert not (await ask("tools/call", name="small__env"))["isError"]
    assert [server["status"] for server in (await ask("session/extensions/list"))["extensions"]] == ["connected"]
    await ask("session/extensions/remove", name="small")
    assert "small__look" not in [tool["name"] for tool in (await ask("tools/list"))["tools"]]


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
async def test_editing_the_config_keeps_its_comments(home, ask, start, newline):
    before = '# mine\nmode = "ask" # why\n[mcp_servers.a]\ncommand = "a"\n\n# about limits\n[limits]\nmax_steps = 5\n'
    home.config.write_text(start + before, encoding="utf-8", newline=newline)
    await ask("config/upsert", key="mode", value="edit")
    await ask("config/remove", key="mcp_servers.a")
    after = '# mine\nmode = "edit" # why\n\n# about limits\n[limits]\nmax_steps = 5\n'
    assert home.config.read_bytes().decode() == start + after.replace("\n", newline)
    await ask("config/upsert", key="model", value="demo/echo")
    await ask("config/upsert", key='providers.openai.models."a.1".temperature', value=0.5)
    await ask("config/upsert", key="limits", value={"max_cost": 2.5})
    saved = tomllib.loads(home.config.read_text("utf-8-sig"))
    assert (saved["model"], saved["limits"]) == ("demo/echo", {"max_cost": 2.5})
    assert await ask("config/read", key='providers.openai.models."a.1".temperature') == {"value": 0.5}


@pytest.mark.parametrize(
    ("key", "value"),
    [("mode", "wild"), ("model", "nobody/m"), ("model.x", 1), ("a b", 1), ("fallback", [None]), ("mode", None)],
)
async def test_a_wrong_setting_is_never_written(home, ask, key, value):
    before = home.config.read_bytes()
    with pytest.raises(Refused) as refused:
        await ask("config/upsert", key=key, value=value)
    assert (refused.value.code, home.config.read_bytes()) == (-32602, before)


async def test_no_secret_is_returned(editor, home, model, project, ask):
    url = model.url.replace("://", "://me:hush1@")
    home.configure(
        f'[mcp_servers.web]\nurl = "{url}/mcp?k=hush2"\nheaders = {{ X = "hush3" }}\n'
        f'[mcp_servers.own]\ncommand = "absent-{KEY}"\nargs = ["hush4"]\nenv = {{ A = "hush5" }}'
    )
    await editor.new_session()
    await ask("tools/list")
    replies = [await ask(method, cwd=str(project)) for method in ("session/extensions/list", "diagnostics/get")]
    config = (await ask("config/read-all"))["config"]
    shown = json.dumps([replies, config, await ask("config/read", key="mcp_servers.own.env.A")])
    assert [server["status"] for server in replies[0]["extensions"]] == ["failed", "failed"]
    assert replies[1]["ok"]
    assert "hush" not in shown
    assert KEY not in shown
    with pytest.raises(Refused, match="would replace a secret"):
        await ask("config/upsert", key="mcp_servers.web.headers", value=config["mcp_servers"]["web"]["headers"])


async def test_a_saved_recipe_becomes_a_command_and_its_name_is_no_path(editor, home, ask):
    recipe = "title: Tidy\nprompt: Tidy up.\n"
    assert (await ask("recipes/parse", text=recipe))["recipe"]["title"] == "Tidy"
    await ask("recipes/save", name="tidy", text=recipe)
    for method in ("recipes/save", "recipes/delete"):
        with pytest.raises(Refused, match="recipe"):
            await ask(method, name="../config", text=recipe)
    with pytest.raises(Refused, match="Windows has a device"):
        await ask("recipes/save", name="NUL", text=recipe)
    assert [it["title"] for it in (await ask("recipes/list"))["recipes"]] == ["Tidy"]
    await editor.new_session()
    assert "tidy" in [command["name"] for command in (await ask("slash-commands/list"))["commands"]]
    await ask("recipes/delete", name="tidy")
    assert await ask("recipes/list") == {"recipes": []}


async def test_the_usable_models_are_listed(ask):
    listed = await ask("providers/supported-models/list")
    assert listed == {"default": "mock/m", "models": [{"modelId": "mock/m", "contextWindow": 100000, "price": None}]}
