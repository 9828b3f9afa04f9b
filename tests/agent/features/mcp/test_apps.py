import asyncio
import json
import sys
from base64 import b64decode, b64encode

import pytest

from galley.agent.features.apps import calls, methods
from galley.agent.wiring import FEATURES, load_feature
from support import v2
from support.editor import Refused, selected
from support.galley import in_process
from support.mcp import TOKEN, board, small
from support.mcp_app_server import BOARD, CSP, HTML_TYPE
from support.model import call, text
from support.processes import until

SHOWS_APPS = {"_meta": {"galley": {"apps": True}}}
HIDDEN = "[key hidden by Galley]"
ALLOWED = '[permissions]\nallow = ["mcp(board)"]'
CARD = {"server": "board", "tool": "show", "uri": BOARD}


def whole(name):
    data = {"rows": [1, None], "token": HIDDEN}
    return {"content": [{"type": "text", "text": f"{name} ran"}], "structuredContent": data, "_meta": {"view": "v-17"}}


def ask(editor, method, **params):
    return editor.request(f"_galley/apps/{method}", sessionId=editor.session, **{"server": "board"} | params)


def app_call(editor, name, **arguments):
    return ask(editor, "call", name=name, arguments=arguments)


def app_of(card):
    return card["_meta"]["galley"]["app"]


def ran(project):
    return (project / "calls").read_text().split() if (project / "calls").exists() else []


def names(tools):
    return [tool["name"] for tool in tools]


@pytest.fixture
def start(editor, home):
    async def start(config="", **env):
        home.configure(config)
        await editor.initialize(**SHOWS_APPS)
        await editor.new_session(mcpServers=[board(API_TOKEN=TOKEN, **env)])

    return start


@pytest.mark.parametrize(
    ("declared", "without", "is_told"), [(SHOWS_APPS, None, True), ({}, None, False), (SHOWS_APPS, "apps", False)]
)
async def test_a_server_is_told_of_apps_only_if_they_can_be_shown(home, model, project, declared, without, is_told):
    async with in_process(project, features=[load_feature(it) for it in FEATURES if it != without]) as editor:
        await editor.initialize(**declared)
        await editor.new_session(mcpServers=[board()])
        model.replies(call("board__show"), call("board__poll"), call("board__plain"), text("Done."))
        await editor.prompt()
    told = {"io.modelcontextprotocol/ui": {"mimeTypes": [HTML_TYPE]}}
    assert json.loads((project / "capabilities").read_text()).get("extensions") == (told if is_told else None)
    offered = [name for name in model.requests[0].tool_names if name.startswith("board__")]
    assert offered == ["board__show", "board__summarise", "board__old", "board__plain"]
    assert ran(project) == ["show", "plain"]
    shown, _, plain = model.requests[-1].tool_results
    assert ("rows" in shown, "rows" in plain) == (not is_told, True)
    assert b"v-17" not in model.requests[-1].raw


async def test_apps_are_listed_with_their_tools_even_if_the_server_lists_no_resource(editor):
    await editor.new_session(mcpServers=[small(NOTES="1"), board()])
    listed = await ask(editor, "list", server=None)
    assert [app | {"tools": names(app["tools"])} for app in listed["apps"]] == [
        {"server": "board", "uri": BOARD, "name": "board", "description": "A board."}
        | {"_meta": {"ui": {"csp": CSP}}, "tools": ["show", "save"]},
        {"server": "board", "uri": "ui://board/unlisted", "name": "ui://board/unlisted", "description": ""}
        | {"_meta": {"ui": {}}, "tools": ["old"]},
    ]
    assert names(listed["callableTools"].pop("board")) == ["show", "poll", "save", "sloppy", "old", "plain"]
    assert await ask(editor, "list", server="small") == {"apps": [], "callableTools": listed["callableTools"]}


async def test_an_app_is_read_as_text_with_its_own_policy_or_else_the_listed_one(editor, start, project, monkeypatch):
    await start()
    page = {"uri": BOARD, "mimeType": HTML_TYPE, "text": "<p>Board</p>", "_meta": {"ui": {"csp": CSP}}}
    assert await ask(editor, "read", uri=BOARD) == page
    blob = b64encode(f"\ufeff<p>é {TOKEN}</p>".encode()).decode()
    for ui in ({"permissions": {"camera": {}}}, {}):
        (project / "content.json").write_text(json.dumps({"blob": blob, "_meta": {"ui": ui}}))
        assert await ask(editor, "read", uri=BOARD) == page | {"text": f"<p>é {HIDDEN}</p>", "_meta": {"ui": ui}}

    monkeypatch.setattr(methods, "MAX_BYTES", 1 << 20)
    for content, problem in [
        ({"text": "x" * (1 << 20)}, "over the limit of 1 MiB"),
        ({"text": "{}", "mimeType": "application/json"}, "no HTML"),
        ({"blob": "/w=="}, "not UTF-8"),
    ]:
        (project / "content.json").write_text(json.dumps(content))
        with pytest.raises(Refused, match=problem):
            await ask(editor, "read", uri=BOARD)


async def test_a_card_has_the_app_and_the_whole_result_also_after_a_load(editor, start, use, home, project):
    await start()
    turn = await use("board__show", day="Monday")
    assert app_of(turn.questions[0]["toolCall"]) == CARD
    assert "_meta" not in (await use("board__plain")).cards[0].fields
    await editor.request("session/close", sessionId=editor.session)
    loaded = await editor.load(editor.session)
    await editor.request("session/close", sessionId=editor.session)
    async with v2.connected(project) as other:
        resumed = await v2.resume(other, editor.session, replayFrom={"type": "start"})
    for card in (turn.cards[0], loaded.cards[0], resumed.updates("tool_call_update")[0]):
        assert (card["rawInput"], app_of(card)) == ({"day": "Monday"}, CARD | {"result": whole("show")})
    assert TOKEN not in home.logs[0].read_text()


async def test_version_2_declares_support_and_gets_the_card_and_calls(home, model, project):
    async with v2.connected(project, **SHOWS_APPS) as editor:
        await editor.new_session(mcpServers=[board(API_TOKEN=TOKEN) | {"type": "stdio"}])
        model.replies(call("board__show"), text("Done."))
        assert app_of((await v2.turn(editor)).updates("tool_call_update")[-1]) == CARD | {"result": whole("show")}
        assert await app_call(editor, "poll") == whole("poll") | {"isError": False}
    assert "io.modelcontextprotocol/ui" in (project / "capabilities").read_text()


async def test_a_result_past_a_limit_is_left_off_the_card_and_the_session_still_loads(editor, start, use):
    await start()
    deep = {"content": [], "structuredContent": {"a": json.loads("[" * 101 + "]" * 101)}}
    cards = [(await use("board__show", **arguments)).cards[0] for arguments in ({"padding": 1 << 20}, {"result": deep})]
    await editor.request("session/close", sessionId=editor.session)
    for large, nested in (cards, (await editor.load(editor.session)).cards):
        assert app_of(large) == CARD | {"problem": "The server's answer is over the limit of 1 MiB."}
        assert "nested more than 100" in app_of(nested)["problem"]
        assert (large.status, nested.status) == ("completed", "completed")


async def test_the_model_is_given_structured_content_if_there_is_nothing_else(start, use, model):
    await start()
    await use("board__show", result={"content": [], "structuredContent": {"rows": 3}})
    assert model.requests[-1].tool_results == ['{"rows": 3}']


async def test_no_search_subagent_or_client_reaches_a_tool_that_is_only_for_apps(editor, start, model, project):
    await start(ALLOWED, FILLERS="100")
    attempts = [call("mcp_search", query="board__poll save sloppy"), call("mcp_call", tool="board__poll")]
    attempts += [call("board__save"), call("mcp_call", tool="board__show"), text("Done.")]
    model.replies(call("task", prompt="Try."), *attempts, *attempts)
    turn = await editor.prompt()
    for request in (model.requests[5], model.requests[-1]):
        found, wrapped, direct, _ = request.tool_results[-4:]
        assert "board__filler" in found
        assert not any(f"board__{name}" in found for name in ("poll", "save", "sloppy"))
        assert (wrapped[:11], direct[:11]) == ("There is no", "There is no")
    assert (await editor.request("_galley/tools/call", sessionId=editor.session, name="board__poll"))["isError"]
    assert ran(project) == ["show", "show"]
    await editor.request("session/close", sessionId=editor.session)
    for cards in (turn.cards, (await editor.load(editor.session)).cards):
        assert [app_of(it) for it in cards if "_meta" in it.fields] == [CARD | {"result": whole("show")}] * 2


async def test_an_app_calls_only_what_its_own_server_offers_to_apps(editor, home, project, monkeypatch):
    server = f"command = {json.dumps(sys.executable)}\nargs = {json.dumps(board()['args'])}"
    home.configure(
        f'[mcp_servers.board]\n{server}\ntools = ["poll", "summarise"]\n[mcp_servers.gone]\ncommand = "no-such"'
    )
    await editor.new_session(mcpServers=[small()])
    monkeypatch.setattr(methods, "MAX_BYTES", 1 << 20)
    for method, params, problem in [
        ("call", {"name": "summarise"}, "does not let apps call"),
        ("call", {"name": "save"}, 'no tool "save"'),
        ("call", {"name": "look"}, 'no tool "look"'),
        ("call", {"name": "small__look"}, 'no tool "small__look"'),
        ("call", {"name": "shell"}, 'no tool "shell"'),
        ("call", {"name": "poll", "server": "small"}, 'no tool "poll"'),
        ("call", {"name": "poll", "server": "other"}, 'no MCP server "other"'),
        ("call", {"name": "poll", "arguments": []}, "arguments"),
        ("call", {"name": "poll", "arguments": {"a": "x" * (1 << 20)}}, "over the limit"),
        ("read", {"uri": "note://one"}, "starts with ui://"),
    ]:
        with pytest.raises(Refused, match=problem) as refusal:
            await ask(editor, method, **params)
        assert refusal.value.code == -32602
    with pytest.raises(Refused, match="gone is not connected"):
        await ask(editor, "call", server="gone", name="poll")
    assert (ran(project), editor.seen().questions) == ([], [])
    assert names((await ask(editor, "list"))["callableTools"]["board"]) == ["poll"]


async def test_a_call_is_asked_about_on_a_card_and_returns_the_whole_result(editor, start, project):
    await start()
    for editor.answer, reason in (("reject", "did not allow"), ("cancelled", "cancelled")):
        refused = await app_call(editor, "save")
        assert (refused["isError"], reason in refused["content"][0]["text"], ran(project)) == (True, True, [])
    editor.answer = "allow_always"
    assert await app_call(editor, "save", row=1) == whole("save") | {"isError": False}
    failed = {"content": [{"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}], "isError": True}
    assert await app_call(editor, "save", result=failed) == failed
    odd = {"content": [], "structuredContent": {"mean": float("nan")}}
    assert (await app_call(editor, "save", result=odd))["structuredContent"] == {"mean": None}
    cards = editor.seen().cards
    assert [card.status for card in cards] == ["failed", "failed", "completed"]
    assert (cards[2]["title"], "_meta" in cards[2].fields) == ("[app] board: save (row: 1)", False)


async def test_rules_and_plan_mode_hold_for_an_app(editor, start, project):
    await start(f'{ALLOWED}\ndeny = ["mcp(board__plain)", "mcp(board__resources)"]')
    assert "mcp(board__plain)" in (await app_call(editor, "plain"))["content"][0]["text"]
    with pytest.raises(Refused, match=r"mcp\(board__resources\)"):
        await ask(editor, "resources/read", uri="note://one")
    await editor.set_mode("plan")
    assert [(await app_call(editor, name))["isError"] for name in ("save", "poll")] == [True, False]
    assert (ran(project), editor.seen().cards) == (["poll"], [])


@pytest.mark.skipif(sys.platform == "win32", reason="The hooks are shell scripts.")
async def test_the_users_hooks_see_an_apps_calls(editor, start, project):
    guard = 'event = "before_tool"\nmatch = "mcp(board__save)"\ncommand = "echo Not today >&2; exit 2"'
    await start(f'{ALLOWED}\n[[hooks]]\n{guard}\n[[hooks]]\nevent = "after_tool"\ncommand = "cat >seen"')
    assert "Not today" in (await app_call(editor, "save"))["content"][0]["text"]
    assert await app_call(editor, "poll", since=3) == whole("poll") | {"isError": False}
    seen = json.loads((project / "seen").read_text())
    assert (seen["tool_name"], seen["tool_input"], ran(project)) == ("board__poll", {"since": 3}, ["poll"])


async def test_an_app_reads_a_resource_whole(editor, start, project):
    await start(ALLOWED)
    video = {"uri": "video://one", "mimeType": "video/mp4", "blob": "/wA="}
    assert await ask(editor, "resources/read", uri="video://one") == {"contents": [video]}
    (project / "content.json").write_text(json.dumps({"blob": b64encode(b"\xff" + TOKEN.encode()).decode()}))
    [content] = (await ask(editor, "resources/read", uri="video://one"))["contents"]
    assert b64decode(content["blob"]) == b"\xff" + HIDDEN.encode()


async def test_polling_waits_for_no_turn_stores_nothing_and_leaves_undo_alone(editor, start, model, home, project):
    await start(ALLOWED)
    answer = asyncio.Future()
    editor.answer = lambda question: answer
    model.replies(call("write", path="a.txt", content="a"), text("Done."))
    turn = editor.begin()
    await until(lambda: editor.seen().questions)
    assert not (await app_call(editor, "save", write="saved.txt"))["isError"]
    answer.set_result(selected("allow"))
    assert [card["name"] for card in (await turn).cards] == ["write"]

    def stored():
        return {path: path.stat().st_size for path in home.logs[0].parent.rglob("*")}

    before, start = stored(), len(editor.messages)
    for name in ("poll", "save") * 10:
        assert len((await app_call(editor, name, padding=60_000))["content"][0]["text"]) > 60_000
    assert (stored(), editor.seen(start=start).messages) == (before, [])
    for command, exists in (("/undo", False), ("/redo", True)):
        await editor.prompt(command)
        assert ((project / "a.txt").exists(), (project / "saved.txt").exists()) == (exists, True)
        await app_call(editor, "save")


async def test_open_calls_are_limited_and_end_with_a_cancel_or_the_session(editor, start, project, monkeypatch):
    monkeypatch.setattr(calls, "MAX_OPEN_CALLS", 2)
    await start()
    editor.answer = None
    first = app_call(editor, "poll")
    await until(lambda: editor.seen().questions)
    editor.cancel_last_request()
    with pytest.raises(Refused):
        await first
    await until(lambda: editor.seen().cards[0].status == "failed")

    waiting = [app_call(editor, "poll") for _ in range(2)]
    with pytest.raises(Refused, match="which is the limit"):
        await app_call(editor, "poll")
    await editor.request("session/close", sessionId=editor.session)
    assert [result["isError"] for result in await asyncio.wait_for(asyncio.gather(*waiting), 30)] == [True, True]
    assert ran(project) == []


async def test_a_job_is_not_blamed_for_a_protected_file_that_an_apps_call_makes(
    auto_user, editor, home, project, model
):
    home.configure(ALLOWED)
    await editor.new_session(mcpServers=[board()])
    model.replies(call("shell", command="sleep 25", background=True), text("Started."))
    await editor.prompt()
    await app_call(editor, "plain", write=".mcp.json")
    await editor.request("session/close", sessionId=editor.session)  # The end of the job sets aside what it has made.
    assert (project / ".mcp.json").exists()
