"""Buffers and terminals for the scripted client, which behave as Zed's do."""

import asyncio
import codecs
import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from .editor import Refused


def saved_earlier(path, data):
    path.write_bytes(data)
    os.utime(path, (1, 1))
    return path


class Buffers:
    """Buffers hold LF text with no BOM. `held` has those that differ from the disk, being unsaved or stale."""

    def __init__(self, editor):
        self.held, self.writes = {}, []
        self.format = lambda text: text
        self.keeps_encoding = True
        self.missing = Refused(-32002, "Resource not found")
        self._project = editor.project
        editor.handlers |= {"fs/read_text_file": self._read, "fs/write_text_file": self._write}

    def _read(self, params):
        path = self._inside(params)
        if path in self.held or path.exists():
            return {"content": self.held.get(path) or path.read_text("utf-8-sig")}
        if self.missing:
            raise self.missing
        return {"content": ""}

    def _write(self, params):
        path = self._inside(params)
        old = path.read_bytes() if path.exists() and self.keeps_encoding else b""
        encoding = "utf-8-sig" if old.startswith(codecs.BOM_UTF8) else "utf-8"
        path.write_text(self.format(params["content"]), encoding, newline="\r\n" if b"\r\n" in old else "\n")
        self.held.pop(path, None)
        self.writes.append(params["content"])
        return {}

    def _inside(self, params):
        if not Path(params["path"]).is_relative_to(self._project):
            raise Refused(-32603, "Outside the project")
        return Path(params["path"])


class Terminals:
    """Real processes, started with no shell around them. `asked` lists the methods that were called."""

    def __init__(self, editor):
        self.asked, self.processes = [], []
        self._folder = editor.project.parent
        for name in ("create", "output", "wait_for_exit", "kill", "release"):
            editor.handlers[f"terminal/{name}"] = lambda params, name=name: self._serve(name, params)

    async def _serve(self, name, params):
        self.asked.append(name)
        if name == "create":
            return await self._create(params)
        process = self.processes[int(params["terminalId"])]
        if name == "output":
            return {"output": (self._folder / f"terminal-{params['terminalId']}").read_text(), "truncated": False}
        if name != "wait_for_exit" and process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        code = await process.wait()
        status = {"exitCode": code} if code >= 0 else {"signal": signal.Signals(-code).name}
        return status if name == "wait_for_exit" else {}

    async def _create(self, params):
        number, environment = len(self.processes), os.environ | {it["name"]: it["value"] for it in params["env"]}
        with (self._folder / f"terminal-{number}").open("wb") as screen:
            streams = {"stdin": subprocess.DEVNULL, "stdout": screen, "stderr": screen}
            options = {"cwd": params["cwd"], "env": environment, "start_new_session": True, **streams}
            self.processes.append(await asyncio.create_subprocess_exec(params["command"], *params["args"], **options))
        return {"terminalId": str(number)}


def screen(transcript):
    """The text and the exit code of the one terminal that the client only displays."""
    first, *updates = transcript.updates("tool_call", "tool_call_update")
    terminal = first["_meta"]["terminal_info"]["terminal_id"]
    assert first["content"] == updates[-1]["content"] == [{"type": "terminal", "terminalId": terminal}]
    outputs = filter(None, (update.get("_meta", {}).get("terminal_output") for update in updates))
    text = "".join(output["data"] for output in outputs if output["terminal_id"] == terminal)
    return text, updates[-1]["_meta"]["terminal_exit"]["exit_code"]
