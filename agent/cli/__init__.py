"""The `galley` command. The subcommand NAME is the object NAME in the module NAME, and `overview.py` lists them all."""

from enum import IntEnum


class ExitCode(IntEnum):
    """Scripts depend on these. A turn can also end with 3 or 4, which `api/values.py` sets."""

    DONE = 0
    FAILED = 1
    USAGE = 2
    DENIED = 5
    INTERRUPTED = 130
