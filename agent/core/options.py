"""What a front end says when it opens a session."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...tools.base import JsonObject
from ...tools.spelling import real_path
from ..base.errors import UsageError
from ..log.entries import Choice, Instructions, Memo
from ..log.log import Log
from .unattended import Unattended

MAX_ROOTS = 64
UNATTENDED = "unattended"  # The topic of the memo that marks a session that nobody has started by hand.
# No file name holds these. The surrogates that are missing here stand for bytes that are not UTF-8.
_NOT_IN_PATHS = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")


@dataclass(frozen=True)
class SessionOptions:
    cwd: str | Path
    more_roots: Sequence[str | Path] = ()
    instructions: Instructions | None = None
    mcp_servers: Sequence[JsonObject] = ()  # Each is as in the config file, with its `name` too. None is checked yet.
    shows_apps: bool = False  # Whether the front end shows the user interfaces of MCP Apps.
    can_answer: bool = True  # Whether somebody could answer a question of the model.
    unattended: Unattended | None = None

    def roots(self) -> tuple[Path, ...]:
        """The session's folders, checked and resolved, with the cwd first."""
        if len(self.more_roots) > MAX_ROOTS:
            raise UsageError(f"A session can have {MAX_ROOTS} additional directories at most.")
        more = (existing_folder("Each additional directory", root) for root in self.more_roots)
        return tuple(dict.fromkeys([existing_folder("cwd", self.cwd), *more]))

    def record_in(self, log: Log) -> None:
        if (roots := tuple(map(str, self.roots()))) != log.history.roots:
            log.append(Choice(roots=roots))
        if self.instructions and self.instructions != log.history.instructions:
            log.append(self.instructions)
        if self.unattended:
            log.append(Memo(UNATTENDED, {}))


class AppSupport:
    """What a connection has said of MCP Apps. It is kept with `Host.state`."""

    is_declared = False


def absolute_path(name: str, path: str | Path) -> Path:
    """`name` is what the error calls the path."""
    if not Path(path).is_absolute() or _NOT_IN_PATHS.search(str(path)):
        raise UsageError(f'{name} must be an absolute path, and "{path}" is not. Give the whole path.')
    return Path(path)


def existing_folder(name: str, path: str | Path) -> Path:
    if not os.path.isdir(absolute_path(name, path)):
        raise UsageError(f'{name} must be an existing folder, and "{path}" is not. Create it, or give another.')
    return real_path(path)
