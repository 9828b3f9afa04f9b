"""Finds the programs that Galley runs for itself, outside the sandbox and without asking."""

import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from ..system.search_path import programs_named
from .spelling import real_path

QUERY_TIMEOUT = 10  # seconds
# Windows would open a console window for each program, if the editor has started Galley without one.
NO_WINDOW = subprocess.CREATE_NO_WINDOW if sys.platform == "win32" else 0


def plain_environment() -> dict[str, str]:
    """Enough to start a program, and no API keys."""
    return _inherited("PATH", "HOME", "LD_LIBRARY_PATH", "SYSTEMROOT", "USERPROFILE")


def python_script(path: Path) -> tuple[str, ...]:
    """The command that runs one of Galley's own scripts."""
    # -E and -P keep the project's own modules, and those beside the script, from shadowing the script's imports.
    return sys.executable, "-E", "-P", "-X", "utf8", str(path)


def find_program(name: str, project: Path, folders: Iterable[Path] | None = None) -> str | None:
    """Search PATH or `folders`, except for those in which a sandboxed command may have put a program of that name.

    Those are the project's own, and those of any virtual environment or `node_modules`, which another root may hold.
    """
    for program in programs_named(name, folders):
        folder = Path(program).parent
        if not any(_commands_can_write(it, project) for it in (folder, real_path(folder), real_path(program).parent)):
            return program
    return None


def query_git(git_dir: Path, project: Path, *arguments: str) -> bytes:
    """What git prints, which is nothing if it is missing or fails. It blocks.

    A command may have written the repository's configuration, so pass only a subcommand that opens no file of the work
    tree: that would start a filter.
    """
    if not (git := find_program("git", project)):
        return b""
    command = [git, f"--git-dir={git_dir}", "-c", "core.fsmonitor=", *arguments]
    try:
        variables = _inherited("SYSTEMROOT") | {"GIT_ALLOW_PROTOCOL": "none"}
        done = subprocess.run(
            command,
            cwd="/",
            env=variables,
            input=b"",
            capture_output=True,
            timeout=QUERY_TIMEOUT,
            creationflags=NO_WINDOW,
        )
    except subprocess.TimeoutExpired:
        raise OSError(f"Git took over {QUERY_TIMEOUT} seconds to read {git_dir}.") from None
    return done.stdout


def _inherited(*names: str) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


def _commands_can_write(folder: Path, project: Path) -> bool:
    is_in_project = folder.is_relative_to(project) and os.access(folder, os.W_OK) and project != Path(project.anchor)
    return is_in_project or folder.parts[-2:] == ("node_modules", ".bin") or (folder.parent / "pyvenv.cfg").exists()
