"""The arguments and variables with which a script or a server is started, so that its text arrives as it is."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...system.search_path import BATCH_SUFFIXES
from .process import TOO_LONG
from .shells import cmd_exe, kind_of

SCRIPT_VARIABLE = "GALLEY_COMMAND"
# Git Bash reads its command line by rules of its own: it halves backslashes, and cuts an argument off at 8 KB.
RUN_VARIABLE = f'export -n {SCRIPT_VARIABLE}; exec "$BASH" -c -- "${SCRIPT_VARIABLE}"'
# Without this, cmd.exe and Windows take a program from the current folder before one on PATH.
PATH_ONLY = {"NoDefaultCurrentDirectoryInExePath": "1"}
MAX_WINDOWS_SCRIPT = 30_000  # Characters. A command line and a variable each hold 32,767.
MAX_CMD_SCRIPT = 8_000  # A line of cmd.exe holds 8,191.


@dataclass(frozen=True)
class Invocation:
    arguments: list[str]  # The first is the program.
    variables: dict[str, str] = field(default_factory=dict[str, str])  # to add to the environment


def of_script(shell: str, script: str) -> Invocation:
    """Raises an OSError for a script that the shell would not get whole."""
    kind = kind_of(shell)
    if sys.platform == "win32" and len(script) > MAX_WINDOWS_SCRIPT:
        raise OSError(TOO_LONG)
    if kind == "powershell":
        return Invocation([shell, "-NoProfile", "-NonInteractive", "-Command", script])
    if kind == "cmd":
        return Invocation([shell, "/d", "/s", "/c", _one_line(script.strip())], PATH_ONLY)
    if kind == "other":  # fish would take `--` for the script, so a space keeps the script from being an option.
        return Invocation([shell, "-c", re.sub(r"^(?=[-+])", " ", script)])
    if sys.platform == "win32":
        return Invocation([shell, "-c", RUN_VARIABLE], {SCRIPT_VARIABLE: script})
    return Invocation([shell, "-c", "--", script])


def of_script_in_own_console(shell: str, script: str) -> Invocation:
    """For a script whose output Galley reads from a pipe. That output is in UTF-8 on Windows too."""
    plain = of_script(shell, script)
    if sys.platform != "win32":
        return plain
    *start, last = plain.arguments
    # cmd.exe takes off the outer quotes, and knows no escape for those between them.
    line = f'{subprocess.list2cmdline(start)} "{last}"' if kind_of(shell) == "cmd" else None
    launcher = [sys.executable, "-I", "-S", str(Path(__file__).with_name("utf8_console.py"))]
    python_output = {"PYTHONIOENCODING": "utf-8"}  # Python ignores the console's code page when it writes to a pipe.
    return Invocation([*launcher, line or subprocess.list2cmdline(plain.arguments)], plain.variables | python_output)


def of_program(command: Sequence[str]) -> Invocation:
    """For a program that the user has set up, given by its full path. On Windows it may be a batch file, as npx is."""
    if sys.platform != "win32":
        return Invocation([*command])
    if not command[0].lower().endswith(BATCH_SUFFIXES):
        return Invocation([*command], PATH_ONLY)
    # cmd.exe expands no `%` in what a variable has given, and takes no `&` or `|` in quotes for an operator.
    line = _one_line(" ".join(map(_quoted_for_batch_file, [os.path.normpath(command[0]), *command[1:]])))
    return Invocation([cmd_exe(), "/d", "/v:off", "/c", f"%{SCRIPT_VARIABLE}%"], PATH_ONLY | {SCRIPT_VARIABLE: line})


def _quoted_for_batch_file(word: str) -> str:
    """The program that the batch file starts reads `""` as a quote, and halves the backslashes before a quote."""
    return '"' + re.sub(r'(?<!\\)(\\++)(?="|\Z)', r"\1\1", word).replace('"', '""') + '"'


def _one_line(line: str) -> str:
    if "\n" in line or "\r" in line:
        raise OSError("cmd.exe would stop at the first line break. Give one line, or write a .cmd file and run that.")
    if len(line) > MAX_CMD_SCRIPT:
        raise OSError(TOO_LONG)
    return line
