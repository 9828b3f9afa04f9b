import asyncio
import json
import subprocess
from base64 import b64decode

import pytest
from acp.experimental import v2

from support.editor import Refused, selected
from support.galley import GALLEY, in_process, spawned
from support.mcp import small
from support.model import call, error, stall, text, thought, usage
from support.processes import until
from support.v2 import INFO, connected, reaches, resume, send, states, turn

WRITE = call("write", path="a.txt", content="hi")
START = {"type": "start"}


@pytest.fixture
async def client(home, project):
    async with connected(project, elicitation={"form": {}}, auth={"terminal": {}}) as client:
        client.opened = await client.new_session()
        yield client


async def code_of(request):
    with pytest.raises(Refused) as refusal:
        await request
    return refusal.value.code


def statuses(seen):
    return [update["status"] for update in seen.updates("tool_call_update")]


@pytest.mark.parametrize(
    ("hello", "version"),
    [
        ({"protocolVersion": 2, "info": INFO}, 2),
        ({"protocolVersion": 9, "info": INFO}, 2),
        ({"protocolVersion": 2, "clientInfo": INFO, "clientCapabilities": {}}, 1),
        ({"protocolVersion": 1, "info": INFO}, 1),
    ],
)
async def test_the_number_and_the_shape_choose_the_version(home, project, hello, version):
    async with in_process(project) as editor:
        editor.version = f"v{version}"
        assert (await editor.request("initialize", **hello))["protocolVersion"] == version


@pytest.mark.slow
async def test_a_client_of_version_1_has_nothing_of_version_2_the_server_or_the_terminal_imported(home, model, project):
    model.replies(text("Hi."))
    async with spawned(project, env={"PYTHONPROFILEIMPORTTIME": "1"}) as editor:
        await editor.initialize()
        await editor.prompt()
    imports = editor.stderr.read_text()
    assert "protocol.v1.cards" in imports
    assert "protocol.v2" not in imports
    assert "acp.experimental" not in imports
    assert "transports.server" not in imports
    assert not {line.split("|")[-1].strip() for line in imports.splitlines()} & {"prompt_toolkit", "rich"}


async def test_a_prompt_is_answered_at_once_and_its_end_is_a_state(client, model):
    model.replies(text("Working") + stall(), thought("Hm.") + text("Done.") + usage(100, 10))
    reply = await send(client)
    await until(lambda: client.seen().text == "Working")
    assert states(client.seen()) == ["running"]
    assert [echo["messageId"] for echo in client.seen().updates("user_message")] == [reply["messageId"]]
    client.cancel()
    await reaches(client, "idle")
    assert client.seen().updates("state_update")[-1]["stopReason"] == "cancelled"

    seen = await turn(client)
    assert (seen.thoughts, seen.text, seen.ending["stopReason"]) == ("Hm.", "Done.", "end_turn")
    assert seen.ending["usage"]["totalTokens"] == 110
    assert seen.updates("usage_update")[-1]["size"] == 100000


async def test_an_extension_method_is_advertised_and_answered(client, project):
    assert any(name.endswith("session/info") for name in client.greeting["capabilities"]["_meta"]["galley"]["methods"])
    info = await client.request("_galley/session/info", sessionId=client.session)
    assert (info["sessionId"], info["cwd"]) == (client.session, str(project))


async def test_the_reply_to_a_resume_tells_whether_a_turn_is_running(client, model, project):
    model.replies(text("Working") + stall())
    await send(client)
    reply = await client.request("session/resume", sessionId=client.session, cwd=str(project))
    assert reply["_meta"]["galley"]["busy"] is True


async def test_a_failed_turn_ends_idle_with_its_error(client, model):
    model.replies(error(401), text("Back."))
    ending = (await turn(client)).ending
    assert (ending["stopReason"], ending["error"]["code"]) == ("error", -32000)
    assert (await turn(client)).text == "Back."


@pytest.mark.parametrize(
    ("answer", "runs"),
    [
        (selected("allow"), True),
        (selected("reject"), False),
        (selected("allow_once"), False),
        ({"outcome": {"outcome": "cancelled"}}, False),
        ({"outcome": {"outcome": "_later", "optionId": "allow"}}, False),
    ],
)
async def test_only_an_offered_allow_runs_the_tool(client, model, project, answer, runs):
    model.replies(WRITE, text("Done."))
    client.answer = lambda request: answer
    seen = await turn(client)
    assert (project / "a.txt").exists() == runs
    assert states(seen) == ["running", "requires_action", "running", "idle"]
    [diff] = seen.questions[0]["subject"]["toolCall"]["content"]
    assert diff["changes"] == [{"operation": "add", "path": str(project / "a.txt")}]


@pytest.mark.parametrize(
    ("name", "before"),
    [
        ("a.txt", "one\nold\n"),
        ("a b.txt", "one\nold"),
        ('é"\t.txt', "one\r\nold\r\n"),
        ("long.txt", "".join(f"{number}\n" for number in range(400)).replace("\n200\n", "\nold\n")),
    ],
    ids=["plain", "unended", "quoted", "long"],
)
async def test_git_can_undo_an_edit_from_its_patch(client, model, project, name, before):
    (project / name).write_bytes(before.encode())
    model.replies(call("edit", path=name, old_string="old", new_string="new"), text("Done."))
    patch = (await turn(client)).updates("tool_call_update")[-1]["content"][0]["patch"]["text"]
    assert b"new" in (project / name).read_bytes()
    undo = ["git", "apply", "--reverse", "--verbose", f"-p{len(project.parts)}"]
    done = subprocess.run(undo, input=patch.encode(), cwd=project, capture_output=True)
    assert (project / name).read_bytes() == before.encode(), done.stderr
    assert b"offset" not in done.stderr


async def test_a_command_runs_in_a_terminal_that_is_replayed(client, model):
    model.replies(call("shell", command="echo é; sleep 0.3; exit 3"), text("Done."))
    live = await turn(client)
    assert b"".join(b64decode(it["data"]) for it in live.updates("terminal_output_chunk")).decode() == "é\n"
    for seen in (live, await resume(client, client.session, replayFrom=START)):
        terminal = seen.updates("terminal_update")[-1]
        assert terminal["exitStatus"] == {"exitCode": 3}
        assert "é" in b64decode(terminal["output"]["data"]).decode()
        assert seen.updates("tool_call_update")[-1]["content"][0]["terminalId"] == terminal["terminalId"]


async def test_closing_reports_the_cancelled_turn_before_it_answers(client, model, project):
    model.replies(WRITE)
    client.answer = None
    await send(client)
    await until(lambda: client.seen().questions)
    assert states(await resume(client, client.session)) == ["requires_action"]
    await client.request("session/close", sessionId=client.session)
    assert "result" in client.messages[-1]
    assert client.seen().updates()[-1]["stopReason"] == "cancelled"
    assert statuses(client.seen())[-1] == "cancelled"
    assert not (project / "a.txt").exists()
    assert await client.request("session/close", sessionId="unknown") == {}


async def test_the_end_of_input_reports_the_running_turn_as_cancelled(client, model):
    model.replies(sum([WRITE] * 30, text("Working")))
    client.answer = None
    await send(client)
    await until(lambda: client.seen().questions)
    await client.end_input()
    assert client.seen().updates("state_update")[-1].get("stopReason") == "cancelled"


async def test_a_prompt_that_is_sent_again_is_inserted_once(home, model, project):
    model.replies(WRITE, text("First."), text("Second."))
    async with connected(project) as client:
        await client.new_session()
        allowed = asyncio.Future()
        client.answer = lambda request: allowed
        await send(client, "One.")
        attempts = [send(client, "Two.", idempotencyKey="k") for _ in range(2)]
        await reaches(client, "requires_action")
        assert not any(attempt.done() for attempt in attempts)
        allowed.set_result(selected("allow"))
        first, second = await asyncio.gather(*attempts)
        await until(lambda: states(client.seen()).count("idle") == 2)
        assert await code_of(send(client, idempotencyKey="")) == -32602
    async with connected(project) as later:
        await resume(later, client.session)
        assert await send(later, "Two.", idempotencyKey="k") == first == second
        assert len((await resume(later, client.session, replayFrom=START)).updates("user_message")) == 2


async def test_a_session_goes_on_in_the_other_version_and_back(home, model, project):
    model.replies(WRITE, text("A."), text("B."), text("C."))
    async with in_process(project) as old:
        await old.initialize()
        await old.prompt("One.")
    async with connected(project) as new:
        assert [it["sessionId"] for it in (await new.request("session/list"))["sessions"]] == [old.session]
        seen = await resume(new, old.session, replayFrom=START)
        assert (seen.text, statuses(seen), states(seen)) == ("A.", ["completed"], ["idle"])
        order = seen.updates("user_message", "agent_message", "agent_message_chunk", "replay_complete", "state_update")
        assert [update["sessionUpdate"] for update in order] == [
            "user_message",
            "agent_message",
            "agent_message_chunk",
            "replay_complete",
            "state_update",
        ]
        await turn(new, "Two.", idempotencyKey="k")
    async with in_process(project) as again:
        await again.initialize()
        loaded = await again.load(old.session)
        assert (loaded.user_text, loaded.text) == ("One.Two.", "A.B.")
        await again.prompt("Three.")
    assert model.requests[-1].user_texts == ["One.", "Two.", "Three."]


async def test_a_resume_replays_only_from_a_known_cursor(client, model):
    await turn(client, "/help")
    assert not (await resume(client, client.session)).updates("user_message", "replay_complete")
    assert await code_of(resume(client, client.session, replayFrom={"type": "_middle"})) == -32602


async def test_forms_plans_and_subagents_reach_the_client(client, model):
    client.handlers["elicitation/create"] = lambda form: {"action": "accept", "content": {"answer": "red"}}
    plan, task = call("plan", steps=[{"text": "Look"}]), call("task", title="Look", prompt="Look")
    model.replies(call("ask_user", question="Colour?"), plan, task, text("Found."), text("Done."))
    seen = await turn(client)
    assert "red" in model.requests[1].tool_results[0]
    assert states(seen) == ["running", "requires_action", "running", "idle"]
    assert seen.updates("plan_update")[0]["plan"]["entries"][0]["content"] == "Look"
    assert [update["state"]["state"] for update in seen.updates("subagent_update")] == ["running", "idle"]


async def test_options_and_commands_come_with_the_session(client):
    assert [option["configId"] for option in client.opened["configOptions"]] == ["mode", "model", "thought_level"]
    assert "help" in [command["name"] for command in client.opened["availableCommands"]]
    choice = {"sessionId": client.session, "configId": "mode", "type": "id", "value": "plan"}
    assert (await client.request("session/set_config_option", **choice))["configOptions"][0]["currentValue"] == "plan"
    seen = await turn(client, "/mode edit")
    assert seen.updates("config_option_update")[-1]["configOptions"][0]["currentValue"] == "edit"


async def test_a_session_is_forked_renamed_and_deleted(client, project):
    await turn(client, "/help")
    fork = (await client.request("session/fork", sessionId=client.session, cwd=str(project)))["sessionId"]
    await client.request("session/set_title", sessionId=fork, title="Fork")
    assert (await client.request("session/status", sessionId=fork))["status"] == "open"
    await client.request("session/delete", sessionId=fork)
    assert await code_of(resume(client, fork)) == -32002


async def test_mcp_servers_are_used_and_checked(client, model):
    server = small() | {"type": "stdio"}
    assert await code_of(client.new_session(mcpServers=[server, server])) == -32602
    assert await code_of(client.new_session(mcpServers=[server | {"command": "python"}])) == -32602
    model.replies(text("Hi."))
    await client.new_session(mcpServers=[server])
    await turn(client)
    assert any(name.startswith("small__") for name in model.requests[0].tool_names)


async def test_logging_in_has_its_new_names(client):
    methods = [(method["methodId"], method["type"]) for method in client.greeting["authMethods"]]
    assert methods == [("login", "terminal"), ("stored-key", "agent")]
    assert await client.request("auth/login", methodId="stored-key") == {}
    assert (await client.request("auth/status"))["state"] == "authenticated"
    assert await client.request("auth/logout") == {}
    assert (await client.request("providers/list"))["providers"]
    for method in ("authenticate", "logout", "session/load", "session/set_mode"):
        assert await code_of(client.request(method)) == -32601


async def test_steering_is_echoed_within_the_turn(client, model):
    async def steer_then_allow(request):
        await send(client, "Use tabs.", "_session/steering")
        return selected("allow")

    model.replies(WRITE, text("Done."))
    client.answer = steer_then_allow
    seen = await turn(client)
    assert [echo["content"][0]["text"] for echo in seen.updates("user_message")] == ["Go.", "Use tabs."]
    assert model.requests[1].user_texts[-1] == "Use tabs."


@pytest.mark.slow
async def test_the_sdks_client_completes_a_gated_turn_with_the_real_process(home, model, project):
    updates = []

    class Client:
        async def session_update(self, session_id, update, **more):
            updates.append(update.model_dump(by_alias=True))

        async def request_permission(self, **request):
            return v2.schema.RequestPermissionResponse.model_validate(selected("allow"))

    model.replies(WRITE, text("Done."))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(GALLEY, "acp", **pipes)
    try:
        async with v2.connect_to_agent(Client(), process.stdin, process.stdout) as agent:
            await agent.initialize(protocol_version=2, info=v2.schema.Implementation(**INFO))
            session = (await agent.new_session(cwd=str(project))).session_id
            await agent.prompt(session_id=session, prompt=[v2.schema.TextContentBlock(text="Go.")])
            await until(lambda: any(update.get("stopReason") == "end_turn" for update in updates))
            updates.clear()
            cursor = v2.schema.ReplayFromStartVariant()
            await agent.resume_session(session_id=session, cwd=str(project), replay_from=cursor)
            await until(lambda: any(update.get("state") == "idle" for update in updates))
    finally:
        process.stdin.close()
        await process.wait()
    assert (project / "a.txt").read_text() == "hi"
    assert [it["content"]["text"] for it in updates if it["sessionUpdate"] == "agent_message_chunk"] == ["Done."]


@pytest.mark.parametrize("entries", [[], [{"id": 98, "method": "session/list"}, 7], [{"method": "session/cancel"}]])
async def test_an_array_gets_one_error_and_nothing_in_it_is_run(project, entries):
    async with connected(project) as editor:
        editor.write(json.dumps(entries))
        await editor.request("session/list")
    assert [(it["id"], it["error"]["code"]) for it in editor.messages[1:-1]] == [(None, -32600)]
