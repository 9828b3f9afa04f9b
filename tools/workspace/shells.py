"""Chooses the shell that runs commands, and says what the model needs to know of it."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Literal

from ...system.search_path import programs_named
from ..programs import find_program

ShellKind = Literal["bash", "powershell", "cmd", "other"]

_KINDS: dict[str, ShellKind] = {"bash": "bash", "pwsh": "powershell", "powershell": "powershell", "cmd": "cmd"}
# Where Git for Windows is installed for all users, for one user, and by Scoop.
_GIT_FOLDERS = (("PROGRAMFILES", "Git"), ("LOCALAPPDATA", "Programs/Git"), ("USERPROFILE", "scoop/apps/git/current"))
_FOLDERS_OF_WSL = ("system32", "sysnative", "windowsapps")


def kind_of(shell: str) -> ShellKind:
    return _KINDS.get(PureWindowsPath(shell).stem.lower(), "other")


def default_shell(project: Path) -> str:
    return _find_bash(project) or (cmd_exe() if sys.platform == "win32" else "/bin/sh")


def bash_or_default(shell: str, project: Path) -> str:
    """For scripts that were not written with the user's choice of shell in mind, such as hooks."""
    return shell if kind_of(shell) == "bash" else default_shell(project)


def find_shell(setting: str | None, project: Path) -> str:
    """The full path of the shell that the setting names. Raises a ValueError that says why there is none."""
    if setting is None:
        return default_shell(project)
    path = Path(os.path.expanduser(setting))
    if path.is_absolute():
        found = next(programs_named(path.name, [path.parent]), None)
    elif path.name != setting:
        raise ValueError("Give its name alone, or its full path.")
    else:
        found = _find_bash(project) if kind_of(setting) == "bash" else find_program(setting, project)
    if not found:
        raise ValueError(
            "There is no such program." if path.is_absolute() else "It is not on PATH. Give its full path."
        )
    if sys.platform == "win32" and kind_of(found) == "bash" and Path(found).parent.name.lower() in _FOLDERS_OF_WSL:
        raise ValueError("That bash is WSL's, which sees other paths. Choose Git Bash, or run Galley inside WSL.")
    return found


def cmd_exe() -> str:
    return str(Path(os.environ.get("SYSTEMROOT", "C:/Windows"), "System32", "cmd.exe"))


def describe_for_model(shell: str) -> str:
    match kind_of(shell):
        case "bash" if sys.platform == "win32":
            return f"{shell} (Git Bash. Write paths as C:/dir/file, and /dev/null for nul.)"
        case "cmd":
            return rf"{shell} (cmd.exe, not bash. A command is one line. Start a program in the folder as .\name.)"
        case "powershell":
            return f"{shell} (PowerShell, not bash.)"
        case _:
            return shell


def _find_bash(project: Path) -> str | None:
    if sys.platform != "win32":
        return find_program("bash", project)
    return find_program("bash", project, (folder / "bin" for folder in _git_folders(project)))


def _git_folders(project: Path) -> Iterator[Path]:
    """The installer puts only the folder with git.exe on PATH. A bash.exe on PATH is usually WSL's."""
    if git := find_program("git", project):
        folder = Path(git).parent
        if folder.name.lower() in ("cmd", "bin"):
            yield folder.parents[1] if folder.parent.name.lower() in ("mingw64", "clangarm64") else folder.parent
    yield from (Path(os.environ[variable], name) for variable, name in _GIT_FOLDERS if variable in os.environ)
