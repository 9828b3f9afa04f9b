"""Paths as a model writes them, and as people read them."""

import errno
import os
import re
from pathlib import Path

from .base import ToolError

MAX_PATH_CHARACTERS = 4096

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def resolve(cwd: Path, text: str) -> Path:
    """Where a path really leads, through every symlink. It need not exist."""
    if len(text) > MAX_PATH_CHARACTERS:
        raise ToolError(f"The path is longer than {MAX_PATH_CHARACTERS} characters. Give only the path.")
    try:
        # Path.expanduser raises on a name such as `~$report.txt`, which is no home folder.
        path = cwd / os.path.expanduser(text)
        real = Path(os.path.realpath(path))
        # At a loop, realpath stops following links and takes the rest of the path as it is written.
        if _loops(path) or (real != path and (_loops(real) or Path(os.path.realpath(real)) != real)):
            raise ToolError(f"{text!r} leads into a loop of symbolic links. Use another path.")
    except (ValueError, RecursionError) as error:
        raise ToolError(f"{text!r} is not a valid path ({error}). Use another path.") from None
    return real


def display_path(cwd: Path, path: Path) -> str:
    """A resolved path on one line, relative to `cwd` if it is inside it."""
    if not is_within(path, cwd):
        cwd = Path(os.path.realpath(cwd))
    shown = path.relative_to(cwd) if is_within(path, cwd) else path
    text = f"./{shown.as_posix()}" if str(shown).startswith("~") else shown.as_posix()
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def is_within(path: Path, folder: Path) -> bool:
    """For absolute paths. `Path.is_relative_to` says the same at many times the cost."""
    return os.path.normcase(f"{path}{os.sep}").startswith(os.path.normcase(str(folder).rstrip(os.sep) + os.sep))


def _loops(path: Path) -> bool:
    try:
        path.stat()
    except OSError as error:
        return error.errno == errno.ELOOP
    return False
