"""Parses the patch format that OpenAI's models are trained on."""

import re
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, groupby

from ..base import ToolError
from ..text import BOM, Replacement, TextFile, clip
from .matching import MAX_PLACES_NAMED, carry_over, excerpt, loosened, nearest, plain

BEGIN, END, END_OF_FILE, MOVE = "*** Begin Patch", "*** End Patch", "*** End of File", "*** Move to:"

_HEADER = re.compile(r"\*\*\* (Add|Delete|Update) File:\s*(\S.*)")
_ANCHOR = re.compile(r"@@(?: -[\d,]+ \+[\d,]+ @@)?(.*)")  # A unified diff's line numbers are let pass.


@dataclass(slots=True)
class Hunk:
    anchors: list[str] = field(default_factory=list[str])  # lines that lead to the place, outermost first
    lines: list[str] = field(default_factory=list[str])  # each starts with " ", "-" or "+"
    at_end: bool = False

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
            operations.append(_operation(header[1], header[2], _take_body(lines)))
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


def _operation(verb: str, path: str, body: list[str]) -> Operation:
    if verb == "Delete":
        if body:
            raise _unexpected(body[0], f"nothing after deleting {path}")
        return Delete(path)
    if verb == "Add":
        if stray := next((line for line in body if line[:1] not in ("+", "")), None):
            raise _unexpected(stray, f"+ before each line of {path}")
        return Add(path, "".join(f"{line[1:]}\n" for line in body))
    move_to = body.pop(0).removeprefix(MOVE).strip() if body and body[0].startswith(MOVE) else None
    return Update(path, move_to, _hunks(body))


def _hunks(body: list[str]) -> list[Hunk]:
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
class _Run:
    """New lines for the rows from `start` up to `end`."""

    start: int
    end: int
    lines: list[str]


def apply_hunks(text: TextFile, hunks: list[Hunk]) -> bytes:
    file = _File(text)
    runs: list[_Run] = []
    for hunk in hunks:
        for run in file.runs(hunk, runs[-1].end if runs else 0):
            if runs and runs[-1].end == run.start:
                runs[-1].end = run.end
                runs[-1].lines += run.lines
            else:
                runs.append(run)
    return text.splice(map(file.replacement, runs))


class _Form:
    """A file's lines under one way of comparing them, indexed so that a hunk need not go through them all."""

    def __init__(self, lines: list[str], convert: Callable[[str], str]) -> None:
        self._convert = convert
        self.lines = list(map(convert, lines))
        self._rows: dict[str, list[int]] = {}
        for row, line in enumerate(self.lines):
            self._rows.setdefault(line, []).append(row)

    def places(self, quoted: list[str], first: int = 0) -> list[int]:
        wanted = list(map(self._convert, quoted))
        offset, rarest = min(enumerate(self._rows.get(line, []) for line in wanted), key=lambda pair: len(pair[1]))
        rows = (row - offset for row in rarest)
        return [row for row in rows if row >= first and self.lines[row : row + len(wanted)] == wanted]


class _File:
    def __init__(self, text: TextFile) -> None:
        self._text = text
        self._lines = text.view.removesuffix("\n").split("\n") if text.view else []
        self._starts = list(accumulate((len(line) + 1 for line in self._lines), initial=0))
        self._loose = _Form(self._lines, loosened)
        self._forms = (_Form(self._lines, str), _Form(self._lines, plain), self._loose)
        self._framed = _framed(self._lines)

    def runs(self, hunk: Hunk, cursor: int) -> Iterator[_Run]:
        """What a hunk changes, at or after the row `cursor`. Its context is left alone."""
        old, new = hunk.old, hunk.new
        if old and old[0].startswith(BOM) and BOM not in self._text.view:  # copied from a command's output
            old, new = ([line.removeprefix(BOM) for line in lines] for lines in (old, new))
        row = self._locate(hunk, old, cursor)
        fitted = iter(self._fit(row, old, new))
        for is_context, group in groupby(hunk.lines, lambda line: line[0] == " "):
            signs = [line[0] for line in group]
            run = _Run(row, row + len(signs) - signs.count("+"), [next(fitted) for sign in signs if sign != "-"])
            row = run.end
            if not is_context:
                yield run

    def replacement(self, run: _Run) -> Replacement:
        start, end = self._starts[run.start], self._starts[run.end]
        if end <= len(self._text.view):
            return Replacement(start, end, "".join(f"{line}\n" for line in run.lines))
        # The file has no last newline, and stays so.
        return Replacement(max(0, start - 1), end - 1, "\n".join(["", *run.lines] if start else run.lines))

    def _locate(self, hunk: Hunk, old: list[str], cursor: int) -> int:
        if old:
            places = self._places(old, cursor, hunk.at_end)
        else:
            places = range(cursor, len(self._lines) + 1) if hunk.anchors and not hunk.at_end else [len(self._lines)]
        leads = [self._anchor(anchor) for anchor in hunk.anchors]
        if leads:
            rows = leads[0]
            for lead in leads[1:]:
                rows = _first_from([row + 1 for row in rows], lead)
            # A hunk may quote its anchor again. One that quotes nothing goes below it.
            places = _first_from(rows if old else [row + 1 for row in rows], list(places))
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
                f"A hunk is out of place in {name}. Check its @@ line and End of File, and the hunks' order."
            )
        raise ToolError(f"A hunk's lines are not in {name}. " + nearest(self._text, "\n".join(old)))

    def _places(self, old: list[str], cursor: int, at_end: bool) -> list[int]:
        first = max(cursor, len(self._lines) - len(old)) if at_end else cursor
        for form in self._forms:
            if found := form.places(old, first):
                return found
        return []

    def _anchor(self, anchor: str) -> list[int]:
        """The rows that hold it. It is often only a line's start, as in `@@ class Parser`."""
        wanted = loosened(anchor)
        rows = self._loose.places([anchor]) or [row for row, line in enumerate(self._loose.lines) if wanted in line]
        if not rows:
            raise ToolError(f"The line after @@ is not in {self._text.name}. {nearest(self._text, anchor)}")
        return rows

    def _fit(self, row: int, old: list[str], new: list[str]) -> list[str]:
        end = row + len(old)
        if self._lines[row:end] == old:
            return new
        if fitted := carry_over(self._framed, self._starts[row], self._starts[end] + 1, _framed(old), _framed(new)):
            return fitted.text.split("\n")[1:-1]
        lines = excerpt(self._text, row + 1, end)
        raise ToolError(f"A hunk is indented differently from {self._text.name}. Copy these lines exactly:\n{lines}")


def _framed(lines: list[str]) -> str:
    """With a newline on both sides, the first line's indentation counts like any other's."""
    return "\n".join(["", *lines, ""])


def _first_from(starts: list[int], rows: list[int]) -> list[int]:
    """For each start, the first of the rows that is not before it."""
    return sorted({rows[index] for start in starts if (index := bisect_left(rows, start)) < len(rows)})
