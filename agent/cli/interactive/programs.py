"""Lends the terminal to another program: the user's editor, or one of Galley's own commands."""

import asyncio
import errno
import os
import shlex
import signal
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from prompt_toolkit.application import in_terminal

from ....system.search_path import programs_for
from ....tools.workspace import invocation

DEFAULT_EDITOR = "notepad" if sys.platform == "win32" else "vi"


async def edit_in_editor(text: str, environment: Mapping[str, str]) -> str:
    """Raises an OSError that says why the text is to stay as it was."""
    editor = environment.get("VISUAL", "").strip() or environment.get("EDITOR", "").strip() or DEFAULT_EDITOR
    with tempfile.TemporaryDirectory(prefix="galley-") as folder:
        (file := Path(folder, "prompt.md")).write_text(text, encoding="utf-8", errors="replace")
        try:
            start = invocation.of_program([*_editor_command(editor), str(file)])
            status = await _run(start.arguments, {**environment, **start.variables})
        except (OSError, ValueError) as error:
            raise OSError(
                f"Cannot start {editor}: {getattr(error, 'strerror', error)}. Set EDITOR to your editor."
            ) from None
        if status:
            raise OSError(f"{editor} ended with status {status}, so the prompt stays as it was.")
        return file.read_text(encoding="utf-8-sig", errors="replace").rstrip("\n")


def _editor_command(editor: str) -> list[str]:
    is_windows = sys.platform == "win32"
    name, *arguments = (it.strip('"') if is_windows else it for it in shlex.split(editor, posix=not is_windows))
    if program := next(programs_for(name, Path.cwd()), None):
        return [program, *arguments]
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))


async def run_galley(*arguments: str) -> bool:
    """Returns whether the command succeeded. -P keeps the project's modules off the path."""
    return await _run([sys.executable, "-P", "-m", "galley.agent.cli.main", *arguments], os.environ) == 0


async def _run(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Meanwhile Ctrl-C is for that program, and does not end the conversation."""
    async with in_terminal():
        old_handler = signal.signal(signal.SIGINT, lambda number, frame: None)
        try:
            process = await asyncio.create_subprocess_exec(*command, env=environment)
            try:
                return await process.wait()
            finally:
                with suppress(ProcessLookupError):
                    process.terminate()
        finally:
            signal.signal(signal.SIGINT, old_handler)
