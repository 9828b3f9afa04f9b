"""Windows refuses to change a file that another program has open. A virus scanner or an indexer soon lets go of it."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4)  # Seconds between tries.

Result = TypeVar("Result")


def when_free(path: Path, use: Callable[[], Result]) -> Result:
    """Call `use`, which opens, renames or removes the file. On Windows, a refusal is tried again for a second."""
    if sys.platform != "win32":
        return use()
    for pause in PAUSES:
        try:
            return use()
        except PermissionError:
            time.sleep(pause)
    try:
        return use()
    except PermissionError:  # Python's `open` does not say which of the two it is.
        raise PermissionError(
            f"{path} is open in another program, or you lack the right to it. Close it there, and try again."
        ) from None
