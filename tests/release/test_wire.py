"""A client or script written for the release can send what it sent, and finds every field that it found."""

import asyncio
import json
import re
import shutil
import threading
from unittest import mock

import pytest

from support.mcp import small
from support.model import call, stall, text, thought
from support.release import differences, shape
from support.schema import EXTENSIONS

pytestmark = pytest.mark.timeout(300)  # The first test to run installs the release.

RECIPE = "title: Greet\ndescription: Says hello\nprompt: Hello.\n"
SCRIPT = """
import asyncio, json
from galley.agent.api import ScriptedProvider, UsageError, call, open_session

async def main():
    events, asked = {}, []
    def approve(request):
        asked.append([request.call, request.reason, request.rules, request.mode])
        return True
    plan, echo = call("plan", steps=[{"text": "Echo"}]), call("shell", command="echo a | tee a.txt")
    provider = ScriptedProvider([plan, echo], '{"said": "a"}')
    async with open_session(".", approve=approve, instructions="Be brief.", provider=provider) as session:
        result = await session.run("Go.", schema={}, on_event=lambda it: events.setdefault(it["type"], []).append(it))
        assert (result.session_id, result.output, result.changed_files) == (session.id, {"said": "a"}, ["a.txt"])
        try:
            await session.run("")
        except UsageError:
            print(json.dumps({"events": events, "asked": asked, "result": result.to_json()}))

asyncio.run(main())
"""


def grouped(items, key):
    return {kind: [item for item in items if item[key] == kind] for kind in {item[key] for item in items}}


def clear(home, project):
    """Remove what the release made, so that the current code starts from the same state."""
    for folder in (home.path, project):
        shutil.rmtree(folder)
        folder.mkdir()
    home.configure()


async def cancelled_prompt(editor, model, notification, **params):
    """The reply to a prompt that the notification ends while the model is answering."""
    asked = threading.Event()
    model.replies(lambda request: asked.set() or stall())
    stalled = editor.begin()
    assert await asyncio.to_thread(asked.wait, 60)
    editor.notify(notification, **params)
    turn = await asyncio.wait_for(stalled, 60)
    assert turn.stop_reason == "cancelled"
    return turn.reply


async def call_every_method(editor, model):
    """The reply to each method, when it is called with valid parameters."""
    replies, cwd = {"initialize": editor.greeting}, str(editor.project)

    async def ask(method, **params):
        replies[method] = await editor.request(method, **params)
        return replies[method]

    async def in_session(method, **params):
        return await ask(method, sessionId=editor.session, **params)

    await ask("auth/status")
    await ask("authenticate", methodId="stored-key")
    await ask("providers/list")
    await ask("_galley/providers/supported-models/list")
    await ask("_galley/diagnostics/get", cwd=cwd)
    await ask("_galley/config/upsert", key="limits.max_steps", value=50)
    await ask("_galley/config/read", key="limits.max_steps")
    await ask("_galley/config/remove", key="limits.max_steps")
    await ask("_galley/config/read-all")
    await ask("_galley/recipes/parse", text=RECIPE)
    await ask("_galley/recipes/save", name="greet", text=RECIPE)
    await ask("_galley/recipes/list")
    await ask("_galley/recipes/delete", name="greet")

    editor.session = (await ask("session/new", cwd=cwd, mcpServers=[]))["sessionId"]
    await in_session("session/set_config_option", configId="thought_level", value="low")
    await in_session("session/set_mode", modeId="ask")
    await in_session("session/set_model", modelId="mock/m")
    await in_session("_galley/session/system-prompt/set", text="Be brief.", mode="append")
    prompt = [{"type": "text", "text": "Go."}]
    model.replies(thought("Plan first.") + call("plan", steps=[{"text": "Write"}]))
    model.replies(call("write", path="a.txt", content="a"), text("Done."), text("An aside."))
    await in_session("session/prompt", prompt=prompt)
    await in_session("_galley/side-chat/start", text="Why?")
    await in_session("_galley/side-chat/cancel")
    await in_session("_session/steering", prompt=prompt, _meta={"steering": {"idleBehavior": "promptRequired"}})
    await in_session("_galley/slash-commands/list")
    await in_session("_galley/tools/permissions/set", rule="shell(echo *)", effect="allow")
    await in_session("_galley/tools/call", name="shell", arguments={"command": "echo a"})

    server = {"command": small()["command"], "args": small()["args"], "env": {"NOTES": "1"}}
    await in_session("_galley/session/extensions/add", name="small", config=server)
    await in_session("_galley/resources/read", server="small", uri="note://one")
    await in_session("_galley/tools/list")
    await in_session("_galley/session/extensions/list")
    await in_session("_galley/session/extensions/remove", name="small")

    replies["session/cancel"] = await cancelled_prompt(editor, model, "session/cancel", sessionId=editor.session)
    next_id = max(message["id"] for message in editor.messages if "method" not in message) + 1
    replies["$/cancel_request"] = await cancelled_prompt(editor, model, "$/cancel_request", requestId=next_id)

    await in_session("session/set_title", title="A tour")
    last = (await in_session("_galley/session/info"))["userMessages"][-1]
    await in_session("_galley/session/conversation/truncate", messageId=last["messageId"])
    await in_session("_galley/session/working-dir/update", cwd=cwd)
    await ask("_galley/session/import", **await in_session("_galley/session/export"), cwd=cwd)
    await ask("session/list", cwd=cwd)
    for method in ("session/status", "session/archive", "session/unarchive"):
        await in_session(method)
    for method in ("session/load", "session/resume", "session/fork"):
        await in_session(method, cwd=cwd, mcpServers=[])
    await in_session("session/close")
    await in_session("session/delete")
    await ask("providers/set", providerId="mock", apiType="openai", baseUrl=f"{model.url}/v1", headers={"X-A": "b"})
    await ask("providers/disable", providerId="mock")
    await ask("logout")
    return replies


async def protocol_of(galley, model, project):
    async with galley.editor(project, auth={"terminal": True}, _meta={"terminal-auth": True}) as editor:
        replies = await call_every_method(editor, model)
    updates = [it["params"]["update"] for it in editor.messages if it.get("method") == "session/update"]
    questions = editor.seen().questions
    tools = replies["_galley/tools/list"]["tools"]
    names = {
        "extension methods": replies["initialize"]["agentCapabilities"]["_meta"]["galley"]["methods"],
        "slash commands": [command["name"] for command in replies["_galley/slash-commands/list"]["commands"]],
        "tool parameters": [f"{it['name']}({key})" for it in tools for key in it["inputSchema"].get("properties", ())],
        "modes": [mode["id"] for mode in replies["session/new"]["modes"]["availableModes"]],
        "permission options": [option["optionId"] for option in questions[0]["options"]],
    }
    return {
        "replies": {method: shape(reply) for method, reply in replies.items()},
        "updates": {kind: shape(found) for kind, found in grouped(updates, "sessionUpdate").items()},
        "questions": shape(questions),
        "names": {kind: dict.fromkeys(found, True) for kind, found in names.items()},
    }


async def test_every_method_takes_its_parameters_and_answers_with_its_fields(release, current, model, home, project):
    with mock.patch.dict(EXTENSIONS, methods={}):  # Today's schema requires fields that the release did not have.
        released = await protocol_of(release, model, project)
    code = "".join(path.read_text(encoding="utf-8") for path in (release.source / "agent/protocol/v1").glob("*.py"))
    served = {*re.findall(r'route\("(.+?)"', code), *released["names"]["extension methods"], "$/cancel_request"}
    assert released["replies"].keys() == served
    clear(home, project)
    assert differences(released, await protocol_of(current, model, project), "acp") == []


def test_the_json_lines_of_a_run_keep_their_types_and_fields(release, current, model, home, project):
    def events(galley):
        model.replies(thought("Plan first.") + call("plan", steps=[{"text": "Write"}]))
        model.replies(call("write", path="a.txt", content="a") + call("shell", command="echo a"), text("Done."))
        printed = galley.galley("run", "--output", "jsonl", "--mode", "edit", "--allow", "shell", "Go.", cwd=project)
        return grouped([json.loads(line) for line in printed.splitlines()], "type")

    released = events(release)
    assert released.keys() >= {"session", "thought", "text", "plan", "tool_call", "usage", "result"}
    clear(home, project)
    assert differences(shape(released), shape(events(current)), "jsonl") == []


def test_the_python_api_gives_the_same_events_requests_and_result(release, current, home, project):
    released = json.loads(release.python("-c", SCRIPT, cwd=project))
    assert len(released["asked"]) == 1
    clear(home, project)
    assert differences(shape(released), shape(json.loads(current.python("-c", SCRIPT, cwd=project))), "api") == []
