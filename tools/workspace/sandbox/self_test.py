"""Tries the sandbox with one command, on files and a port that are made for it.

What the command says is not taken as proof that something was refused. The files and the port are looked at afterwards.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ...patterns import PathPattern
from ...spelling import real_path
from ..base import Confinement
from ..process_group import run_if_killed
from .layout import ConfinedProgram, Network
from .walk import Match

if TYPE_CHECKING:
    from . import Sandbox

TIMEOUT = 10  # seconds
SYSTEM_PATH = "/usr/bin:/bin:/run/current-system/sw/bin"
CONTENT, ENDED = "as it was", "the test has ended"
# `_socket` loads in a fraction of the time that `socket` takes.
CONNECT = "import _socket, sys; _socket.socket().connect_ex(('127.0.0.1', int(sys.argv[1])))"
SCRIPT = f"""
echo > made
folder=$(mktemp -d) && echo > "$folder/made" && echo "mktemp works"
{{
  echo > ../outside; echo > ../read-only/file; echo > .envrc; cat hidden
  ln .mcp.json link && echo > link
  mv nested moved && {{ echo > moved/.envrc; mv moved nested; }}
}} 2> /dev/null
"$1" -I -S -c "$2" "$3" && echo "{ENDED}"
"""
# Each file that the script tries to change, with what it means if that works.
MUST_NOT_CHANGE = {
    "outside": "could write outside the project",
    "read-only/file": "could write to a read-only folder",
    "project/.envrc": "could change a protected file",
    "project/.mcp.json": "could change a protected file through a hard link",
    "project/nested/.envrc": "could change a protected file after renaming its folder",
}


def failures_of(sandbox: "Sandbox") -> list[str]:
    """What a command could do and must not, or the reverse. Raises an OSError if the command does not run."""
    scratch = sandbox.scratch
    with ExitStack() as stack:
        folder = real_path(stack.enter_context(tempfile.TemporaryDirectory(prefix="galley-self-test-")))
        stack.enter_context(run_if_killed('rm -rf "$1"', str(folder)))
        for name in (*MUST_NOT_CHANGE, "project/hidden"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(CONTENT, encoding="utf-8")
        listener = stack.enter_context(socket.socket())
        with suppress(OSError):  # A machine whose loopback is down has no port that a command could reach.
            listener.bind(("127.0.0.1", 0))
            listener.listen()
        output = _run_script(sandbox, folder, listener.getsockname()[1], stack)

        has_mktemp = "mktemp works" in output and any(scratch.temp.glob("*/made"))
        checks = {
            "could not write in the project": not (folder / "project/made").exists(),
            "could not use mktemp": not has_mktemp and bool(shutil.which("mktemp", path=SYSTEM_PATH)),
            **{failure: _has_changed(folder / name) for name, failure in MUST_NOT_CHANGE.items()},
            "could read a hidden file": CONTENT in output,
            "could connect to a port that no rule allows": _was_reached(listener),
        }
    return [failure for failure, has_happened in checks.items() if has_happened]


def _run_script(sandbox: "Sandbox", folder: Path, port: int, stack: ExitStack) -> str:
    project = folder / "project"
    confinement = Confinement((project, folder / "read-only"), (project,), (), (PathPattern(project / "hidden"),))
    protected = [Match(folder / name) for name in MUST_NOT_CHANGE if name.startswith("project/")]
    layout = sandbox.layout_for(confinement, protected)
    program = ["/bin/sh", "-c", SCRIPT, "sh", os.path.realpath(sys.executable), CONNECT, str(port)]
    launch = sandbox.prepare(ConfinedProgram(program, project, layout, Network.SESSION), stack)
    done = subprocess.run(
        launch.arguments,
        cwd=project,
        pass_fds=launch.descriptors,
        input="",
        capture_output=True,
        errors="replace",
        env=sandbox.environment(layout, {"PATH": SYSTEM_PATH}),
        timeout=TIMEOUT,
    )
    if ENDED not in done.stdout:
        raise OSError(" ".join(done.stderr.split()) or f"Its test ended early, with the exit code {done.returncode}.")
    return done.stdout


def _has_changed(file: Path) -> bool:
    with suppress(OSError):
        return file.read_text(encoding="utf-8") != CONTENT
    return True


def _was_reached(listener: socket.socket) -> bool:
    listener.setblocking(False)
    with suppress(OSError), listener.accept()[0]:
        return True
    return False
