"""The example server of the MCP Apps project, on stdio, through the real `galley acp`."""

from datetime import datetime
from pathlib import Path

from support.galley import spawned
from support.model import call, text
from support.outside import missing, program

SERVER = Path(__file__).parent / "node_modules/@modelcontextprotocol/server-basic-vanillajs/dist"
URI = "ui://get-time/mcp-app.html"


async def test_a_client_can_host_the_example_app(home, model, project):
    if not SERVER.exists():
        missing("needs `npm ci --prefix tests/real`")
    server = {"name": "clock", "command": program("node"), "args": [str(SERVER / "index.js"), "--stdio"], "env": []}
    async with spawned(project) as editor:

        def ask(method, **params):
            return editor.request(f"_galley/apps/{method}", sessionId=editor.session, server="clock", **params)

        await editor.initialize(_meta={"galley": {"apps": True}})
        await editor.new_session(mcpServers=[server])
        for _ in range(6):  # Each waits for the server for 10 seconds, which a busy machine may need more than once.
            if apps := (await ask("list"))["apps"]:
                break
        assert [(app["uri"], [tool["name"] for tool in app["tools"]]) for app in apps] == [(URI, ["get-time"])]

        model.replies(call("clock__get-time"), text("Done."))
        [card] = (await editor.prompt()).cards
        shown = card["_meta"]["galley"]["app"]
        [time] = model.requests[-1].tool_results
        result = {"content": [{"type": "text", "text": time}], "structuredContent": {"time": time}}
        assert shown == {"server": "clock", "tool": "get-time", "uri": URI, "result": result}

        page = await ask("read", uri=shown["uri"])
        assert page["mimeType"] == "text/html;profile=mcp-app"
        assert page["text"] == (SERVER / "mcp-app.html").read_bytes().decode()
        again = await ask("call", name="get-time")
        assert datetime.fromisoformat(again["structuredContent"]["time"]) > datetime.fromisoformat(time)
