"""Parses the patch format that OpenAI's models are trained on, and applies a patch's hunks to a file.

Hunks are located by the rules of `matching`, but in whole lines. A row is the index of a line, counted from 0.
"""

import re
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, groupby

from ..base import ToolError
from ..text import BOM, Replacement, TextFile, clip
from .matching import MAX_PLACES_NAMED, advise_on_miss, carry_over, excerpt, normalize_line, normalize_typography

BEGIN, END, END_OF_FILE, MOVE = "*** Begin Patch", "*** End Patch", "*** End of File", "*** Move to:"

_HEADER = re.compile(r"\*\*\* (Add|Delete|Update) File:\s*(\S.*)")
_ANCHOR = re.compile(r"@@(?: -[\d,]+ \+[\d,]+ @@)?(.*)")  # A unified diff's line numbers are ignored.


@dataclass(slots=True)
class Hunk:
    anchors: list[str] = field(default_factory=list[str])  # the text of its @@ lines, outermost first
    lines: list[str] = field(default_factory=list[str])  # each starts with " ", "-" or "+"
    at_end: bool = False  # whether it must match at the end of the file

    @property
    def old(self) -> list[str]:
        return [line[1:] for line in self.lines if line[0] != "+"]

    @property
    def new(self) -> list[str]:
        return [line[1:] for line in self.lines if line[0] != "-"]


@dataclass(frozen=True, slots=True)
class Add:
    path: str
    content: str


@dataclass(frozen=True, slots=True)
class Delete:
    path: str


@dataclass(frozen=True, slots=True)
class Update:
    path: str
    move_to: str | None
    hunks: list[Hunk]


Operation = Add | Delete | Update


def parse(patch: str) -> list[Operation]:
    lines = deque(re.split(r"\r?\n", patch.strip()))
    if len(lines) < 3 or lines.popleft().rstrip() != BEGIN or lines.pop() != END:
        raise ToolError(f"A patch is the line {BEGIN}, then one or more files, then the line {END}. Send all of it.")
    operations: list[Operation] = []
    while lines:
        line = lines.popleft().rstrip()
        if header := _HEADER.fullmatch(line):
            operations.append(_parse_operation(header[1], header[2], _take_body(lines)))
        elif line:
            raise _unexpected(line, "*** Add File: PATH, *** Update File: PATH or *** Delete File: PATH")
    return operations


def _take_body(lines: deque[str]) -> list[str]:
    body: list[str] = []
    while lines and not _HEADER.match(lines[0]):
        body.append(lines.popleft())
    while body and not body[-1]:
        body.pop()
    return body


def _parse_operation(verb: str, path: str, body: list[str]) -> Operation:
    if verb == "Delete":
        if body:
            raise _unexpected(body[0], f"nothing after deleting {path}")
        return Delete(path)
    if verb == "Add":
        if stray := next((line for line in body if line[:1] not in ("+", "")), None):
            raise _unexpected(stray, f"+ before each line of {path}")
        return Add(path, "".join(f"{line[1:]}\n" for line in body))
    move_to = body.pop(0).removeprefix(MOVE).strip() if body and body[0].startswith(MOVE) else None
    return Update(path, move_to, _parse_hunks(body))


def _parse_hunks(body: list[str]) -> list[Hunk]:
    hunks = [Hunk()]
    for line, following in zip(body, [*body[1:], ""], strict=False):
        if anchor := _ANCHOR.match(line):
            if hunks[-1].lines:
                hunks.append(Hunk())
            if anchor[1].strip():
                hunks[-1].anchors.append(anchor[1])
        elif line.rstrip() == END_OF_FILE:
            hunks[-1].at_end = True
        elif line[:1] in (" ", "-", "+"):
            hunks[-1].lines.append(line)
        elif line:
            raise _unexpected(line, "@@, or a space, - or + before each line of a hunk")
        elif not following.startswith("@@"):  # Models leave out the space before an empty line of context.
            hunks[-1].lines.append(" ")
    return [hunk for hunk in hunks if hunk.lines]


def _unexpected(line: str, expected: str) -> ToolError:
    return ToolError(f"The patch has {clip(line, 200)!r} where it needs {expected}.")


@dataclass(slots=True)
class _LineEdit:
    """Replaces the rows from `start` up to, but not including, `end` with `lines`."""

    start: int
    end: int
    lines: list[str]


def apply_hunks(text: TextFile, hunks: list[Hunk]) -> bytes:
    locator = _HunkLocator(text)
    edits: list[_LineEdit] = []
    for hunk in hunks:
        for edit in locator.edits(hunk, edits[-1].end if edits else 0):
            if edits and edits[-1].end == edit.start:
                edits[-1].end = edit.end
                edits[-1].lines += edit.lines
            else:
                edits.append(edit)
    return text.splice(map(locator.replacement, edits))


class _LineIndex:
    """A file's lines, normalized by `convert` and indexed, so that finding a hunk does not scan the whole file."""

    def __init__(self, lines: list[str], convert: Callable[[str], str]) -> None:
        self._convert = convert
        self.lines = list(map(convert, lines))
        self._rows: dict[str, list[int]] = {}
        for row, line in enumerate(self.lines):
            self._rows.setdefault(line, []).append(row)

    def places(self, quoted: list[str], first: int = 0) -> list[int]:
        """The rows, from `first` on, at which the quoted lines start."""
        wanted = list(map(self._convert, quoted))
        offset, rarest = min(enumerate(self._rows.get(line, []) for line in wanted), key=lambda pair: len(pair[1]))
        rows = (row - offset for row in rarest)
        return [row for row in rows if row >= first and self.lines[row : row + len(wanted)] == wanted]


class _HunkLocator:
    def __init__(self, text: TextFile) -> None:
        self._text = text
        self._lines = text.view.removesuffix("\n").split("\n") if text.view else []
        self._starts = list(accumulate((len(line) + 1 for line in self._lines), initial=0))
        self._loose_index = _LineIndex(self._lines, normalize_line)
        self._indexes = (_LineIndex(self._lines, str), _LineIndex(self._lines, normalize_typography), self._loose_index)
        self._padded_text = _padded(self._lines)

    def edits(self, hunk: Hunk, cursor: int) -> Iterator[_LineEdit]:
        """Locate a hunk at or after the row `cursor`, and yield its changes. Its context lines are left untouched."""
        old, new = hunk.old, hunk.new
        # The view has no BOM, but text that was copied from a command's output may start with one.
        if old and old[0].startswith(BOM) and BOM not in self._text.view:
            old, new = ([line.removeprefix(BOM) for line in lines] for lines in (old, new))
        row = self._locate(hunk, old, cursor)
        adapted = iter(self._new_lines(row, old, new))
        for is_context, group in groupby(hunk.lines, lambda line: line[0] == " "):
            signs = [line[0] for line in group]
            edit = _LineEdit(row, row + len(signs) - signs.count("+"), [next(adapted) for sign in signs if sign != "-"])
            row = edit.end
            if not is_context:
                yield edit

    def replacement(self, edit: _LineEdit) -> Replacement:
        start, end = self._starts[edit.start], self._starts[edit.end]
        if end <= len(self._text.view):
            return Replacement(start, end, "".join(f"{line}\n" for line in edit.lines))
        # The file has no final newline, and must not gain one.
        return Replacement(max(0, start - 1), end - 1, "\n".join(["", *edit.lines] if start else edit.lines))

    def _locate(self, hunk: Hunk, old: list[str], cursor: int) -> int:
        if old:
            places = self._places(old, cursor, hunk.at_end)
        else:
            places = range(cursor, len(self._lines) + 1) if hunk.anchors and not hunk.at_end else [len(self._lines)]
        anchor_rows = [self._rows_of_anchor(anchor) for anchor in hunk.anchors]
        if anchor_rows:
            rows = anchor_rows[0]
            for inner_rows in anchor_rows[1:]:
                rows = _next_rows([row + 1 for row in rows], inner_rows)
            # A hunk may start on its anchor's own line. One that only adds lines inserts them below the anchor.
            places = _next_rows(rows if old else [row + 1 for row in rows], list(places))
        if len(places) == 1:
            return places[0]
        name = self._text.name
        if places:
            lines = ", ".join(str(row + 1) for row in places[:MAX_PLACES_NAMED])
            raise ToolError(
                f"A hunk matches {len(places)} places in {name} (lines {lines}). Add context or an @@ line."
            )
        if not old or self._places(old, 0, at_end=False):
            raise ToolError(
                f"A hunk is not where the patch puts it in {name}. Check its @@ line, End of File and the hunks' order."
            )
        raise ToolError(f"A hunk's lines are not in {name}. " + advise_on_miss(self._text, "\n".join(old)))

    def _places(self, old: list[str], cursor: int, at_end: bool) -> list[int]:
        first = max(cursor, len(self._lines) - len(old)) if at_end else cursor
        for index in self._indexes:
            if found := index.places(old, first):
                return found
        return []

    def _rows_of_anchor(self, anchor: str) -> list[int]:
        """An anchor is often only part of a line, as in `@@ class Parser`. Whole lines are preferred."""
        wanted = normalize_line(anchor)
        index = self._loose_index
        rows = index.places([anchor]) or [row for row, line in enumerate(index.lines) if wanted in line]
        if not rows:
            raise ToolError(f"The line after @@ is not in {self._text.name}. {advise_on_miss(self._text, anchor)}")
        return rows

    def _new_lines(self, row: int, old: list[str], new: list[str]) -> list[str]:
        """The hunk's new lines, adapted to the file's indentation and typography if the match was inexact."""
        end = row + len(old)
        if self._lines[row:end] == old:
            return new
        start, stop = self._starts[row], self._starts[end] + 1
        if adapted := carry_over(self._padded_text, start, stop, _padded(old), _padded(new)):
            return adapted.text.split("\n")[1:-1]
        lines = excerpt(self._text, row + 1, end)
        raise ToolError(f"A hunk is indented differently from {self._text.name}. Copy these lines exactly:\n{lines}")


def _padded(lines: list[str]) -> str:
    """Join lines with a newline at both ends too, so that `carry_over` treats the first indentation like the rest."""
    return "\n".join(["", *lines, ""])


def _next_rows(starts: list[int], rows: list[int]) -> list[int]:
    """For each start, find the first of the sorted `rows` that is at or after it."""
    return sorted({rows[index] for start in starts if (index := bisect_left(rows, start)) < len(rows)})
