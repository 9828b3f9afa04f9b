"""Cards as the tool calls of version 2. A command's output goes to a terminal, and a diff is a Git patch."""

import os
import re
from base64 import b64encode
from collections.abc import Iterator
from difflib import unified_diff
from io import StringIO
from itertools import islice

from ...base.cards import INTERRUPTED, NEVER_MADE, NOT_STARTED, Card, Diff
from .. import Message
from ..content import call_fields, output_content, terminal_content

_MODE_LINES = {"add": "new file mode 100644\n", "delete": "deleted file mode 100644\n", "modify": ""}
_ESCAPES = dict(zip(b'\a\b\t\n\v\f\r"\\', 'abtnvfr"\\', strict=True))


def tool_call(card: Card) -> Message:
    fields = call_fields(card, _diff_content)
    if card.status == "failed" and card.output.endswith((INTERRUPTED, NEVER_MADE, NOT_STARTED)):
        fields["status"] = "cancelled"
    return fields


class OpenCards:
    def __init__(self) -> None:
        self._terminals: set[str] = set()  # The ids of running commands. A call and its terminal have the same id.

    def show(self, card: Card) -> Iterator[Message]:
        fields = tool_call(card)
        has_run = card.status == "in_progress" or card.exit_code is not None or card.id in self._terminals
        if card.face.kind == "execute" and has_run:
            yield {"sessionUpdate": "terminal_update", "terminalId": card.id, **self._terminal_state(card)}
            fields["content"] = [terminal_content(card.id)]
        yield {"sessionUpdate": "tool_call_update", **fields}

    def add_output(self, call_id: str, text: str) -> Iterator[Message]:
        if call_id in self._terminals:
            yield {"sessionUpdate": "terminal_output_chunk", "terminalId": call_id, "data": _base64(text)}
        else:
            for content in output_content(text):
                yield {"sessionUpdate": "tool_call_content_chunk", "toolCallId": call_id, "content": content}

    def _terminal_state(self, card: Card) -> Message:
        match card.raw_input:
            case {"command": str(command)}:
                state: Message = {"command": command}
            case _:
                state = {}
        if not card.finished:
            self._terminals.add(card.id)
            return state
        self._terminals.discard(card.id)
        return state | {"output": {"data": _base64(card.output)}, "exitStatus": {"exitCode": card.exit_code}}


def _base64(text: str) -> str:
    return b64encode(text.encode(errors="replace")).decode()


def _diff_content(diff: Diff) -> Message:
    """The patch is as Git would print it, but with absolute paths."""
    operation = "add" if diff.old is None else "delete" if diff.new is None else "modify"
    path = _quoted(diff.path)
    text = f"diff --git {path} {path}\n{_MODE_LINES[operation]}"
    if hunks := "".join(_hunks(diff)):
        old, new = ("/dev/null" if side is None else path for side in (diff.old, diff.new))
        text += f"--- {old}\n+++ {new}\n{hunks}"
    changes = [{"operation": operation, "path": diff.path}]
    return {"type": "diff", "changes": changes, "patch": {"format": "git_patch", "text": text}}


def _hunks(diff: Diff) -> Iterator[str]:
    old, new = (StringIO(side or "").readlines() for side in (diff.old, diff.new))
    for line in islice(unified_diff(old, new), 2, None):
        if line.startswith("@@"):  # The diff may be an excerpt, whose lines must be numbered as in the whole file.
            yield re.sub(r"(?<=[-+])\d+", lambda start: str(int(start[0]) + diff.line - 1), line)
        elif line.endswith("\n"):
            yield line
        elif line.startswith(" "):  # An excerpt ends without a newline, although its file may go on.
            yield f"{line}\n"
        else:
            yield f"{line}\n\\ No newline at end of file\n"


def _quoted(path: str) -> str:
    """Quotes a path that has unusual characters, as Git does."""
    escaped = "".join(map(_escaped, os.fsencode(path)))
    return path if escaped == path else f'"{escaped}"'


def _escaped(byte: int) -> str:
    if byte in _ESCAPES:
        return f"\\{_ESCAPES[byte]}"
    return chr(byte) if 0x20 <= byte < 0x7F else f"\\{byte:03o}"
