"""MCP servers for tests, as an editor would pass them."""

import socket
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

TOKEN = "mcp-token-0123456789"


def pairs(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def small(name="small", **env):
    script = str(Path(__file__).with_name("mcp_server.py"))
    return {"name": name, "command": sys.executable, "args": ["-I", script], "env": pairs(**env)}


def board(name="board", **env):
    """A server of MCP Apps."""
    return small(name, **env) | {"args": ["-I", str(Path(__file__).with_name("mcp_app_server.py"))]}


@contextmanager
def remote(transport):
    """The SDK's own server on loopback, behind a check of the token."""
    import uvicorn
    from mcp.server.mcpserver import MCPServer
    from starlette.responses import Response

    mcp = MCPServer("remote", log_level="CRITICAL")

    @mcp.tool()
    def repeat(text: str, times: int) -> str:
        return text * times

    app = mcp.sse_app() if transport == "sse" else mcp.streamable_http_app()

    async def guarded(scope, receive, send):
        admitted = scope["type"] != "http" or (b"authorization", f"Bearer {TOKEN}".encode()) in scope["headers"]
        await (app if admitted else Response(status_code=401))(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(guarded, log_config=None, timeout_graceful_shutdown=0))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/{'sse' if transport == 'sse' else 'mcp'}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield {"type": transport, "name": "web", "url": url, "headers": pairs(Authorization=f"Bearer {TOKEN}")}
        finally:
            server.should_exit = True
            thread.join(10)
