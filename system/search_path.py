"""Looks for a program by its name. Windows, and `shutil.which` on it, would look in the current folder first."""

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

PROGRAM_SUFFIXES = (".exe", ".com")
BATCH_SUFFIXES = (".cmd", ".bat")


def programs_named(name: str, folders: Iterable[str | Path] | None = None, batch_files: bool = False) -> Iterator[str]:
    """Yields the full path of each such program in the folders, which default to those of PATH.

    A relative folder is skipped, since it lies in the current one. Set `batch_files` only if the program will be
    started in a way that keeps cmd.exe from reading its arguments as commands.
    """
    files = [name]
    if sys.platform == "win32":
        suffixes = PROGRAM_SUFFIXES + BATCH_SUFFIXES * batch_files
        files = [name] if name.lower().endswith(suffixes) else [name + suffix for suffix in suffixes]
    for folder in absolute_folders(os.get_exec_path() if folders is None else folders):
        for path in (os.path.join(folder, file) for file in files):  # noqa: PTH118
            if os.path.isfile(path) and os.access(path, os.X_OK):  # noqa: PTH113
                yield path


def programs_for(command: str, cwd: Path, folders: Iterable[str | Path] | None = None) -> Iterator[str]:
    """As `programs_named`, for a command that the user has set up. It may be a path from `cwd`, or a batch file."""
    is_path = os.path.dirname(command)  # noqa: PTH120 (Path drops a leading ./)
    return programs_named(Path(command).name, [(cwd / command).parent] if is_path else folders, batch_files=True)


def absolute_folders(folders: Iterable[str | Path]) -> list[str]:
    """On Windows, a folder of PATH may be in quotes."""
    paths = (Path(str(folder).strip('"')) for folder in folders)
    return [str(path) for path in paths if path.is_absolute()]
