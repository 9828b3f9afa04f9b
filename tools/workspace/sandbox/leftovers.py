"""Notices the processes that a command leaves running in the sandbox on Linux.

They die with the sandbox, before Galley could look. So a shell stays in the sandbox, and looks once the command exits.
"""

import uuid
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ..process_group import LEFTOVER_GRACE

# `kill -0 -1` succeeds if the sandbox has a process besides this shell and its init. The trap keeps the shell alive
# while the command handles a SIGTERM. The shell's own messages, such as "Killed", are not the command's output.
WATCH = f"""
marker=$1; shift; trap 'marker=' TERM; exec 2>/dev/null
(exec "$@" 2>&1); code=$?
if [ "$marker" ] && kill -s 0 -- -1; then sleep {LEFTOVER_GRACE}; kill -s 0 -- -1 && true > "$marker"; fi
exit $code
"""


@contextmanager
def watching(program: Sequence[str], temp: Path, on_leftovers: Callable[[], None]) -> Generator[Sequence[str]]:
    """Yield the command line to run in place of `program`. Leave the context once that has ended."""
    marker = temp / f"leftovers-{uuid.uuid4().hex}"
    try:
        yield ["/bin/sh", "-c", WATCH, "sh", str(marker), *program]
    finally:
        with suppress(OSError):
            marker.unlink()
            on_leftovers()
