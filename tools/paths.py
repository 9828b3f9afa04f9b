"""Resolves the paths that a model writes, and formats paths for display."""

import errno
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from .base import ToolError
from .spelling import join, real_path, spell

MAX_PATH_CHARACTERS = 4096

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def resolve(cwd: Path, text: str, roots: Iterable[Path] = ()) -> Path:
    """Return the absolute path in its one spelling, with every symbolic link followed. The file need not exist.

    On Windows, a path may name only the network shares that `cwd` and the `roots` are on.
    """
    if len(text) > MAX_PATH_CHARACTERS:
        raise ToolError(f"The path is longer than {MAX_PATH_CHARACTERS} characters. Give only the path.")
    try:
        # Path.expanduser would raise on a file name such as `~$report.txt`, taking it for a user's home folder.
        path = join(cwd, os.path.expanduser(text), roots)
        real = Path(spell(str(cwd), str(real_path(path)), sys.platform))  # A link may lead to a name that is refused.
        # At a loop, realpath stops following links and takes the rest of the path as it is written.
        if _has_link_loop(path) or (real != path and (_has_link_loop(real) or real_path(real) != real)):
            raise ToolError(f"{text!r} leads into a loop of symbolic links. Use another path.")
    except (ValueError, RecursionError) as error:
        raise ToolError(f"{text!r} is not a valid path ({error}). Use another path.") from None
    return real


def name_as_written(cwd: Path, text: str, roots: Iterable[Path] = ()) -> Path:
    """For a path that `resolve` has accepted: its absolute form with no link followed, which rules cover too."""
    return Path(os.path.normpath(join(cwd, os.path.expanduser(text), roots)))


def display_path(cwd: Path, path: Path) -> str:
    """Format a resolved path: relative to `cwd` if it is inside it, and with control characters escaped."""
    if not is_within(path, cwd):
        cwd = real_path(cwd)
    shown = path.relative_to(cwd) if is_within(path, cwd) else path
    text = f"./{shown.as_posix()}" if str(shown).startswith("~") else shown.as_posix()
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def is_within(path: Path, folder: Path) -> bool:
    """A much faster `Path.is_relative_to`, for absolute paths only."""
    return os.path.normcase(f"{path}{os.sep}").startswith(os.path.normcase(str(folder).rstrip(os.sep) + os.sep))


def overlap(one: Path, other: Path) -> bool:
    """Whether one of two folders is the other, or contains it."""
    return is_within(one, other) or is_within(other, one)


def _has_link_loop(path: Path) -> bool:
    try:
        path.stat()
    except OSError as error:
        return error.errno == errno.ELOOP
    return False
