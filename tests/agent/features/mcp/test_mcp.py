import asyncio
import json
import subprocess
import sys
from functools import partial

import pytest

from galley.agent.core.feature import Command, Feature
from galley.agent.features.mcp.servers import McpServers
from galley.agent.wiring import load_feature
from galley.tools.mcp import server as limits
from support.galley import KEY, in_process, spawned
from support.mcp import TOKEN, remote, small
from support.outside import program
from support.processes import children, is_running, pid_in, until
from support.replies import call, text

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


async def test_the_published_git_server_works_from_the_config(editor, home, project, use):
    subprocess.run([program("git"), "init", "-q", project], check=True)
    (project / "new.txt").touch()
    home.configure(f'[mcp_servers.git]\ncommand = {json.dumps(sys.executable)}\nargs = ["-m", "mcp_server_git"]')
    turn = await use("git__git_status", repo_path=str(project))
    assert "new.txt" in turn.cards[0].output, turn.text
    assert (turn.cards[0]["kind"], len(turn.questions)) == ("other", 1)


@pytest.mark.parametrize("transport", ["http", "sse"])
async def test_a_remote_server_gives_large_results_and_is_missed_when_it_goes(editor, use, transport):
    with remote(transport) as web:
        await editor.new_session(mcpServers=[web, web | {"name": "keyless", "headers": []}])
        turn = await use("web__repeat", text="ab", times=1_000_000)
        assert turn.cards[0].status == "completed"
        assert "HTTP 401" in turn.text
    assert "not connected" in (await use("web__repeat", text="a", times=1)).cards[0].output
    assert "`web`: failed" in (await editor.prompt("/mcp")).text


@pytest.mark.parametrize("method", ["load", "resume", "fork"])
async def test_a_reopened_session_gets_its_servers(editor, model, project, method):
    model.replies(text("Hello."))
    await editor.prompt()
    reply = await editor.request(f"session/{method}", sessionId=editor.session, cwd=str(project), mcpServers=[small()])
    editor.session = reply.get("sessionId", editor.session)
    assert "`small`: connected" in (await editor.prompt("/mcp")).text


async def test_unusable_servers_are_named_and_cost_no_other(editor, use):
    faulty = [{"name": "bare"}, {"name": "odd", "type": "pigeon"}, {"name": "gone", "command": "/no/such"}, 7]
    await editor.new_session(mcpServers=[*faulty, small()])
    turn = await use("small__look")
    assert "look ran" in turn.cards[0].output
    assert all(f"`{name}` failed" in turn.text for name in ("bare", "odd", "gone", "server-4"))
    assert "failed" not in (await use("small__look")).text


async def test_results_keep_images_structure_and_errors(editor, home, model, use):
    home.configure(facts="context_window = 100000\nimages = true")
    await editor.new_session(mcpServers=[small()])
    await use("small__reply", content=[{"type": "image", "mimeType": "image/png", "data": PNG}])
    assert f"data:image/png;base64,{PNG}" in json.dumps(model.requests[-1].body)
    card = (await use("small__reply", content=[], structuredContent={"n": 1}, isError=True)).cards[0]
    assert card.status == "failed"
    assert '{"n": 1}' in card.output
    assert "not valid MCP" in (await use("small__reply", content=3)).cards[0].output
    assert "the end" in (await use("small__large")).cards[0].output


async def test_only_the_unusable_tool_is_left_out(editor, model, use):
    schemas = {"a.b": {}, "9" * 80: {"anyOf": [{"type": "object"}]}, "list": {"type": "array"}}
    tools = [{"name": name, "inputSchema": schema} for name, schema in schemas.items()]
    await editor.new_session(mcpServers=[small(MORE_TOOLS=json.dumps(tools))])
    assert "`list` is left out" in (await use("small__look")).text
    dotted, long = model.requests[-1].tool_names[-2:]
    assert "a.b ran" in (await use(dotted)).cards[0].output
    assert f"{'9' * 80} ran" in (await use(long)).cards[0].output


async def test_a_refused_or_writing_tool_does_not_run_in_plan_mode(editor, use):
    await editor.new_session(mcpServers=[small()])
    await editor.set_mode("plan")
    turns = [await use("small__die"), await use("small__look", answer="reject"), await use("small__look")]
    outcomes = [(len(turn.questions), turn.cards[0].status) for turn in turns]
    assert outcomes == [(0, "failed"), (1, "failed"), (1, "completed")]


async def test_keys_reach_neither_a_server_nor_the_log(editor, home, model, use):
    await editor.new_session(mcpServers=[small(SERVICE_TOKEN=TOKEN)])
    await use("small__env")
    seen = json.dumps(model.requests[-1].body) + home.logs[0].read_text()
    assert "SERVICE_TOKEN" in seen
    assert not any(secret in seen for secret in (TOKEN, KEY, "MOCK_KEY"))


async def test_resources_are_offered_only_by_servers_that_have_some(editor, model, use):
    await editor.new_session(mcpServers=[small()])
    await use("small__look")
    assert "mcp_resource" not in model.requests[-1].tool_names
    await editor.new_session(mcpServers=[small(NOTES="1")])
    assert "note://one" in (await use("mcp_resource", server="small")).cards[0].output
    turn = await use("mcp_resource", server="small", uri="note://one")
    assert "Buy milk." in turn.cards[0].output
    assert len(turn.questions) == 1


async def test_a_prompt_is_a_command_with_arguments(editor, model):
    await editor.new_session(mcpServers=[small()])
    await until(lambda: "small:review" in str(editor.seen().updates("available_commands_update")))
    assert "Give file" in (await editor.prompt("/small:review")).text
    model.replies(text("Fine."))
    await editor.prompt('/small:review "my file.py" speed and size')
    assert "Review {'file': 'my file.py', 'focus': 'speed and size'}" in model.requests[-1].user_texts


async def test_a_prompt_that_is_sent_at_once_waits_for_its_server(editor, model):
    await editor.new_session(mcpServers=[small()])
    model.replies(text("Fine."))
    await editor.prompt("/small:review a.py")
    assert "Review {'file': 'a.py'}" in model.requests[0].user_texts


async def test_a_prompt_of_a_server_that_failed_is_not_sent_to_the_model(editor, model):
    await editor.new_session(mcpServers=[{"name": "gone", "command": "/no/such"}])
    assert "`gone`: failed" in (await editor.prompt("/gone:review a.py")).text
    assert model.requests == []


async def test_a_new_tool_joins_at_the_end_by_the_next_step(editor, model, use):
    await editor.new_session(mcpServers=[small()])
    turn = await use("small__grow")
    assert model.requests[1].tool_names == [*model.requests[0].tool_names, "small__grown"]
    assert "small:grown" in str(turn.updates("available_commands_update"))


async def test_a_slow_server_is_named_and_joins_later(editor, model, project, use, monkeypatch):
    monkeypatch.setattr(limits, "READY_TIMEOUT", 0.05)
    (project / "hold").touch()
    await editor.new_session(mcpServers=[small()])
    model.replies(text("Hello."))
    assert "`small` is not ready" in (await editor.prompt()).text
    (project / "hold").unlink()
    await until(lambda: "small:review" in str(editor.seen().updates("available_commands_update")))
    assert (await use("small__look")).cards[0].status == "completed"


async def test_a_silent_server_is_given_up_and_ended(editor, project, monkeypatch):
    monkeypatch.setattr(limits, "LIST_TIMEOUT", 0.5)
    before = children()
    (project / "hold").touch()
    await editor.new_session(mcpServers=[small()])
    assert "no answer in 0.5 s" in (await editor.prompt("/mcp")).text
    assert children() <= before


async def test_a_stuck_call_can_be_cancelled_or_times_out(editor, model, project, use, monkeypatch):
    await editor.new_session(mcpServers=[small()])
    model.replies(call("small__hang"))
    turn = editor.begin()
    await until((project / "hanging").exists)
    editor.cancel()
    assert (await turn).stop_reason == "cancelled"
    monkeypatch.setattr(limits, "CALL_TIMEOUT", 0.05)
    assert "no answer in 0.05 s" in (await use("small__look")).cards[0].output
    await editor.request("session/close", sessionId=editor.session)
    assert not is_running(await pid_in(project / "pid"))


@pytest.mark.parametrize(("chosen", "offered"), [(["look", "env", "lok"], ["small__env", "small__look"]), ([], [])])
async def test_the_setting_tools_leaves_only_those_tools(editor, home, model, use, chosen, offered):
    command = f"command = {json.dumps(sys.executable)}\nargs = {json.dumps(small()['args'])}"
    home.configure(f"[mcp_servers.small]\n{command}\ntools = {json.dumps(chosen)}")
    turn = await use("small__reply", content=[])
    assert [name for name in model.requests[0].tool_names if name.startswith("small__")] == offered
    assert "There is no tool" in turn.cards[0].output
    assert ("names tools that it does not have: lok." in turn.text) == bool(chosen)


async def test_a_server_can_be_added_read_and_removed_in_a_running_session(home, project):
    async def visit(servers, turn, argument):
        servers.add("late", {"command": sys.executable, "args": small()["args"], "env": {"NOTES": "1"}})
        note = await servers.read_resource("late", "note://one")
        await servers.remove("late")
        return f"{note.text} {servers.states()}"

    def setup(context):
        return [Command("visit", "Visit a server", partial(visit, context.parts.find(McpServers)))]

    async with in_process(project, features=[load_feature("mcp"), Feature(setup)]) as editor:
        await editor.initialize()
        assert "Buy milk. []" in (await editor.prompt("/visit")).text
        assert not is_running(await pid_in(project / "pid"))


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["kill", "terminate"])
async def test_a_server_ends_with_galley(home, model, project, ending):
    """The server is stuck in a call, so the end of its input does not end it."""
    async with spawned(project) as editor:
        await editor.initialize()
        await editor.new_session(mcpServers=[small()])
        await until(lambda: "small:review" in str(editor.seen().updates("available_commands_update")))
        pid = await pid_in(project / "pid")
        model.replies(call("small__hang"))
        turn = editor.begin()
        await until((project / "hanging").exists)
        getattr(editor.process, ending)()
        await until(lambda: not is_running(pid))
        await asyncio.gather(turn, return_exceptions=True)


async def test_a_servers_credential_is_hidden_in_its_own_session_and_in_no_other(editor, home, model, project):
    region = "europe-west-north-1"
    (project / "notes.txt").write_text(region)
    model.replies(*[call("read", path="notes.txt"), text(f"It says {region}.")] * 2)
    await editor.new_session(mcpServers=[small(AUTH_REGION=region)])
    await editor.prompt()
    assert region not in model.requests[-1].tool_results[0] + home.logs[0].read_text()
    await editor.new_session()
    await editor.prompt()
    assert region in model.requests[-1].tool_results[0]
