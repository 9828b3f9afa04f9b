"""Galley under test: its home folder, and the ways to start it."""

import asyncio
import os
import socket
import subprocess
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from galley.agent.protocol.transports.stdio import serve_stdio
from galley.agent.wiring import Wiring

from .editor import Editor

GALLEY = str(Path(sys.executable).with_name("galley"))
KEY = "sk-test-0123456789abcdef"
DIALECTS = ["openai-chat", "openai-responses", "anthropic"]
LINE_LIMIT = 1 << 28


class Home:
    def __init__(self, path, url):
        self.path, self.url = path, url
        self.config = path / "config.toml"
        path.mkdir()
        self.configure()

    def configure(self, more="", api="openai-chat", facts="context_window = 100000"):
        """`more` comes first in the file, so it may hold top-level keys, and then tables."""
        url = self.url if api == "anthropic" else f"{self.url}/v1"
        self.config.write_text(
            f'model = "mock/m"\n{more}\n[providers.mock]\napi = "{api}"\nbase_url = "{url}"\n'
            f'api_key_env = "MOCK_KEY"\n[providers.mock.models.m]\n{facts}\n'
        )

    @property
    def logs(self):
        return sorted(self.path.glob("sessions/*/log.jsonl"))


@asynccontextmanager
async def in_process(project, **wiring):
    """The same server as `galley acp`, on a socket in this process, which saves a second of imports."""
    ours, theirs = socket.socketpair()

    async def serve():
        with theirs, theirs.makefile("rb") as source:
            try:
                await serve_stdio(Wiring(**wiring), source, theirs.fileno())
            finally:
                theirs.shutdown(socket.SHUT_RDWR)

    serving = asyncio.create_task(serve())
    reader, writer = await asyncio.open_connection(sock=ours, limit=LINE_LIMIT)
    editor = Editor(reader, _HalfClosing(writer), project)
    try:
        yield editor
    finally:
        await editor.end_input()
        await serving
        writer.close()


class _HalfClosing:
    def __init__(self, writer):
        self.write, self.close = writer.write, writer.write_eof


@asynccontextmanager
async def spawned(project, *flags, env=None):
    """The real `galley acp`. Its stderr goes to the file `editor.stderr`."""
    stderr = project.parent / "stderr.txt"
    with stderr.open("ab") as log:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log, "limit": LINE_LIMIT}
        process = await asyncio.create_subprocess_exec(GALLEY, "acp", *flags, env=os.environ | (env or {}), **pipes)
    editor = Editor(process.stdout, process.stdin, project)
    editor.process, editor.stderr = process, stderr
    try:
        yield editor
        await editor.end_input()
        await process.wait()
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()


def run(*arguments, **options):
    """The real command, with no terminal."""
    options = {"input": "", "capture_output": True, "text": True, "start_new_session": True} | options
    done = subprocess.run([GALLEY, *map(str, arguments)], **options)
    assert "Traceback" not in done.stderr
    return done
