"""Windows refuses to change a file that another program has open. A virus scanner or an indexer soon lets go of it."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4)  # Seconds between tries.
# Windows reports a file that is in use as it does a lack of rights.
IN_USE = "is open in another program, or you lack the right to it"

Result = TypeVar("Result")


def retry_while_in_use(use: Callable[[], Result]) -> Result:
    """Call `use`, which opens, renames or removes a file. On Windows, a refusal is tried again for a second."""
    for pause in PAUSES if sys.platform == "win32" else ():
        with suppress(PermissionError):
            return use()
        time.sleep(pause)
    return use()


def when_free(path: Path, use: Callable[[], Result]) -> Result:
    """As `retry_while_in_use`, but the last refusal becomes an error that names the file and says what to do."""
    try:
        return retry_while_in_use(use)
    except PermissionError:
        if sys.platform != "win32":
            raise
        raise PermissionError(f"{path} {IN_USE}. Close it there, and try again.") from None
