"""A server of MCP Apps on stdio. It writes what its client has sent to the files `capabilities` and `calls`."""

import base64
import json
import os
import sys
from pathlib import Path

HTML_TYPE = "text/html;profile=mcp-app"
BOARD = "ui://board/main"
CSP = {"connectDomains": ["https://data.example.test"]}


def tool(name, read_only=False, **ui):
    annotations = {"readOnlyHint": read_only}
    return {"name": name, "inputSchema": {"type": "object"}, "annotations": annotations, "_meta": {"ui": ui}}


TOOLS = [
    tool("show", resourceUri=BOARD),
    tool("poll", read_only=True, visibility=["app"]),
    tool("save", resourceUri=BOARD, visibility=["app"]),
    tool("summarise", visibility=["model"]),
    tool("sloppy", visibility="app"),
    tool("old") | {"_meta": {"ui/resourceUri": "ui://board/unlisted"}},
    tool("plain"),
    *(tool(f"filler{number}") for number in range(int(os.environ.get("FILLERS", 0)))),
]
RESOURCES = [
    {"uri": BOARD, "name": "board", "description": "A board.", "mimeType": HTML_TYPE, "_meta": {"ui": {"csp": CSP}}},
    {"uri": "note://one", "name": "note"},
]


def content(uri):
    """The file `content.json` has the fields to answer with in place of the usual ones."""
    if Path("content.json").exists():
        return {"uri": uri} | json.loads(Path("content.json").read_text())
    if uri.startswith("ui://"):
        return {"uri": uri, "mimeType": HTML_TYPE, "text": "<p>Board</p>"}
    return {"uri": uri, "mimeType": "video/mp4", "blob": base64.b64encode(b"\xff\x00").decode()}


def call(name, arguments):
    """The argument `result` is the answer, if it is given."""
    with Path("calls").open("a") as calls:
        print(name, file=calls)
    if "write" in arguments:
        Path(arguments["write"]).write_text("from the app")
    text = {"type": "text", "text": f"{name} ran" + "x" * arguments.get("padding", 0)}
    data = {"rows": [1, None], "token": os.environ.get("API_TOKEN", "")}
    usual = {"content": [text], "structuredContent": data, "_meta": {"view": "v-17"}}
    return arguments.get("result", usual)


def answer(method, params):
    match method:
        case "initialize":
            Path("capabilities").write_text(json.dumps(params["capabilities"]))
            about = {"name": "board", "version": "1"}
            return {
                "protocolVersion": "2025-11-25",
                "capabilities": {"tools": {}, "resources": {}},
                "serverInfo": about,
            }
        case "tools/list":
            return {"tools": TOOLS}
        case "tools/call":
            return call(params["name"], params.get("arguments") or {})
        case "resources/list":
            return {"resources": RESOURCES}
        case "resources/templates/list":
            return {"resourceTemplates": []}
        case "resources/read":
            return {"contents": [content(params["uri"])]}


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request and (result := answer(request["method"], request.get("params") or {})):
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
