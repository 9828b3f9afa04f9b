"""A change to a file, as Git would print it but with absolute paths."""

import os
import re
from collections.abc import Iterator
from difflib import unified_diff
from io import StringIO
from itertools import islice

from ...base.cards import Diff
from ..lines import Message

_MODES = {"add": "new file mode 100644\n", "delete": "deleted file mode 100644\n", "modify": ""}
_ESCAPES = dict(zip(b'\a\b\t\n\v\f\r"\\', 'abtnvfr"\\', strict=True))


def diff_content(diff: Diff) -> Message:
    operation = "add" if diff.old is None else "delete" if diff.new is None else "modify"
    path = _quoted(diff.path)
    text = f"diff --git {path} {path}\n{_MODES[operation]}"
    if hunks := "".join(_hunks(diff)):
        old, new = ("/dev/null" if side is None else path for side in (diff.old, diff.new))
        text += f"--- {old}\n+++ {new}\n{hunks}"
    changes = [{"operation": operation, "path": diff.path}]
    return {"type": "diff", "changes": changes, "patch": {"format": "git_patch", "text": text}}


def _hunks(diff: Diff) -> Iterator[str]:
    old, new = (StringIO(side or "").readlines() for side in (diff.old, diff.new))
    for line in islice(unified_diff(old, new), 2, None):
        if line.startswith("@@"):
            yield re.sub(r"(?<=[-+])\d+", lambda start: str(int(start[0]) + diff.line - 1), line)
        elif line.endswith("\n"):
            yield line
        elif line.startswith(" "):  # The excerpt of a long file ends here, but the file need not.
            yield f"{line}\n"
        else:
            yield f"{line}\n\\ No newline at end of file\n"


def _quoted(path: str) -> str:
    escaped = "".join(map(_escaped, os.fsencode(path)))
    return path if escaped == path else f'"{escaped}"'


def _escaped(byte: int) -> str:
    if byte in _ESCAPES:
        return f"\\{_ESCAPES[byte]}"
    return chr(byte) if 0x20 <= byte < 0x7F else f"\\{byte:03o}"
