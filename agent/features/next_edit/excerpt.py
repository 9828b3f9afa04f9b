"""The text around the cursor as the model sees it, and the edits that the model's rewrite of it amounts to."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import takewhile

from ....tools.secrets import HIDDEN, Secrets
from .document import Document, common_ends, content, locate, split_lines, width
from .wire import EditPosition, EditRange, Position, TextEdit

EDITABLE_ABOVE, EDITABLE_BELOW = 4, 6  # Lines, beside that of the cursor.
MAX_EDITABLE_LINE = 400  # Characters.
CONTEXT_LINES = 40  # On each side of the editable ones.
MAX_CONTEXT = 4000  # Characters, on each side.

OPEN, CLOSE, CURSOR = "<|editable|>", "<|/editable|>", "<|cursor|>"
BOM = "\ufeff"
# The model's copy of a line with one of these would not be what the document holds.
_NOT_EDITABLE = re.compile("|".join([*map(re.escape, (OPEN, CLOSE, CURSOR, HIDDEN)), "[\ud800-\udfff]"]))


@dataclass(frozen=True)
class Hunk:
    """Whole lines, and what they are to become."""

    line: int
    old: str
    new: str


@dataclass(frozen=True)
class Excerpt:
    """All of its lines end in LF, whatever those of the document end in."""

    document: Document
    first_line: int  # Of the editable text.
    editable: str
    shown: str  # With the lines around it, the markers, and keys hidden.

    @classmethod
    def around(cls, document: Document, cursor: Position, secrets: Secrets) -> "Excerpt | None":
        """None if the cursor's own line is not editable."""
        line, column = locate(document.lines, cursor, document.encoding)
        text, offset = document.text, sum(map(len, document.lines[:line])) + column
        before, after = secrets.hide(text[:offset]), secrets.hide(text[offset:])
        (*above, head), (tail, *below) = map(content, split_lines(before)), map(content, split_lines(after))
        if before + after != secrets.hide(text) or not _is_editable(head + tail):
            return None
        above.reverse()
        up, down = _editable(above[:EDITABLE_ABOVE]), _editable(below[:EDITABLE_BELOW])
        top = "\n".join(above[len(up) :][:CONTEXT_LINES][::-1])[-MAX_CONTEXT:]
        bottom = "\n".join(below[len(down) :][:CONTEXT_LINES])[:MAX_CONTEXT]
        up.reverse()
        shown = "\n".join([top, OPEN, *up, head + CURSOR + tail, *down, CLOSE, bottom]).strip("\n")
        return cls(document, line - len(up), "\n".join([*up, head + tail, *down]), shown)

    def hunks(self, reply: str) -> list[Hunk]:
        """What the model's reply changes. There is nothing if the reply is malformed."""
        rewrite, closed, _ = reply.partition(OPEN)[2].rpartition(CLOSE)
        rewrite = "\n".join(map(content, split_lines(rewrite.replace(CURSOR, "")))).removeprefix("\n")
        if not (closed and rewrite.strip()) or _NOT_EDITABLE.search(rewrite):
            return []
        # Models drop or add a byte order mark, and blank lines at the edges, without meaning to.
        old, new = self.editable.removeprefix(BOM), rewrite.removeprefix(BOM)
        if old.strip("\n") == new.strip("\n"):
            return []
        rewrite = self.editable.removesuffix(old) + new.rstrip("\n") + old.removeprefix(old.rstrip("\n"))
        return list(_hunks(self.first_line, split_lines(self.editable), split_lines(rewrite)))

    def edit(self, hunk: Hunk) -> TextEdit:
        """The smallest edit with the hunk's effect, in the document's own positions and line endings."""
        head, tail = common_ends(hunk.old, hunk.new)
        start, end = (self._position(hunk.line, hunk.old[:at]) for at in (head, len(hunk.old) - tail))
        lines = self.document.lines
        line = lines[max(min(start.line, len(lines) - 2), 0)]  # The last line has no ending.
        new_text = hunk.new[head : len(hunk.new) - tail].replace("\n", line.removeprefix(content(line)) or "\n")
        return TextEdit(range=EditRange(start=start, end=end), new_text=new_text)

    def _position(self, line: int, passed: str) -> EditPosition:
        character = width(passed.rpartition("\n")[2], self.document.encoding)
        return EditPosition(line=line + passed.count("\n"), character=character)


def _is_editable(line: str) -> bool:
    return len(line) <= MAX_EDITABLE_LINE and not _NOT_EDITABLE.search(line)


def _editable(outwards: Sequence[str]) -> list[str]:
    """The lines up to the first that is not editable, without empty ones at the far end."""
    lines = list(takewhile(_is_editable, outwards))
    while lines and not lines[-1]:
        lines.pop()
    return lines


def _hunks(first_line: int, old: Sequence[str], new: Sequence[str]) -> Iterator[Hunk]:
    for tag, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag == "replace" and b - a == d - c:
            yield from (Hunk(first_line + a + at, old[a + at], new[c + at]) for at in range(b - a))
        elif tag != "equal":
            yield Hunk(first_line + a, "".join(old[a:b]), "".join(new[c:d]))
