"""The text of an open document, and positions in it. As in LSP, a line ends at LF, CRLF or CR, and at nothing else."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ...base.errors import UsageError
from . import Encoding
from .wire import Change, Position, Range

MAX_BYTES = 1 << 20  # In UTF-8.
MAX_LINES = 50_000
TOO_LARGE = f"The document is over the limit of {MAX_BYTES >> 20} MiB or {MAX_LINES:,} lines."

_CODECS: dict[Encoding, tuple[str, int]] = {  # Each with the bytes of one unit.
    "utf-8": ("utf-8", 1),
    "utf-16": ("utf-16-le", 2),
    "utf-32": ("utf-32-le", 4),
}


@dataclass(frozen=True, eq=False)
class Document:
    """One version of a document."""

    language: str
    version: int
    encoding: Encoding
    lines: Sequence[str] = ()  # Each has its line ending, except the last. There are none while it is out of sync.

    @property
    def text(self) -> str:
        return "".join(self.lines)

    @cached_property
    def size(self) -> int:
        return width(self.text, "utf-8")

    def changed(self, version: int, changes: Sequence[Change]) -> "Document":
        """Raises a UsageError if the changes do not fit. One that has no range brings the document back into sync."""
        last_full = max((at for at, change in enumerate(changes) if not change.range), default=None)
        if last_full is None and not self.lines:
            raise UsageError("The document is out of sync. Send its whole text.")
        if version < self.version or (version == self.version and last_full is None):
            raise UsageError(f"Version {version} cannot follow version {self.version}. Send the whole text.")
        changes = changes[last_full:]
        if sum(len(change.text) for change in changes) > MAX_BYTES:
            raise UsageError(TOO_LARGE)
        lines = list(self.lines)
        for change in changes:
            if change.range:
                _replace(lines, change.range, change.text, self.encoding)
            else:
                lines = split_lines(change.text)
        document = replace(self, version=version, lines=lines)
        if len(lines) > MAX_LINES or document.size > MAX_BYTES:
            raise UsageError(TOO_LARGE)
        return document


def split_lines(text: str) -> list[str]:
    lines = io.StringIO(text, newline="").readlines()
    return lines if text and not text.endswith(("\n", "\r")) else [*lines, ""]


def content(line: str) -> str:
    return line.rstrip("\r\n")


def width(text: str, encoding: Encoding) -> int:
    codec, unit = _CODECS[encoding]
    return len(text.encode(codec, "surrogatepass")) // unit


def locate(lines: Sequence[str], position: Position, encoding: Encoding) -> tuple[int, int]:
    """The line and the index in it. A position past the end of its line, or of the document, means that end."""
    if position.line >= len(lines):
        return len(lines) - 1, len(lines[-1])
    codec, unit = _CODECS[encoding]
    line = content(lines[position.line])
    head = line.encode(codec, "surrogatepass")[: position.character * unit].decode(codec, "replace")
    if not line.startswith(head):
        raise UsageError(f"Position {position.line}:{position.character} is inside a character, in {encoding}.")
    return position.line, len(head)


def common_ends(old: Sequence[str], new: Sequence[str]) -> tuple[int, int]:
    """How many items the two share at their start, and how many of the others at their end."""
    most = min(len(old), len(new))
    head = next((at for at in range(most) if old[at] != new[at]), most)
    return head, next((at for at in range(most - head) if old[-1 - at] != new[-1 - at]), most - head)


def _replace(lines: list[str], span: Range, text: str, encoding: Encoding) -> None:
    (first, start), (last, end) = locate(lines, span.start, encoding), locate(lines, span.end, encoding)
    if span.start.line > len(lines) or (first, start) > (last, end):
        raise UsageError("A range starts after its own end, or after the document's. Send the whole text.")
    above = max(first - 1, 0)  # A CR at the end of that line may now be followed by an LF.
    new = split_lines("".join([*lines[above:first], lines[first][:start], text, lines[last][end:]]))
    lines[above : last + 1] = new if last == len(lines) - 1 else new[:-1]
