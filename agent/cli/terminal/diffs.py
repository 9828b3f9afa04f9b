"""Draws the changes of a call, with line numbers."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from pathlib import Path

from ....tools.paths import display_path
from ...base.cards import Diff
from ...base.excerpts import CONTEXT_LINES
from .rows import INDENT, Row

MAX_COMPARED = 1000  # Lines at a time.
STYLES = {"+": "green", "-": "red", " ": "dim"}
GAP = Row((("⋮", "dim"),), ("     ", ""))
NO_LINES = Row((("No line changes: the file is empty, or only its encoding changes.", "dim"),), INDENT)


def diff_rows(diffs: Sequence[Diff], cwd: Path, title: str) -> list[Row]:
    """A file is named above its changes, unless it is the only one and the call's title names it."""
    rows: list[Row] = []
    is_alone = len({diff.path for diff in diffs}) == 1
    for position, diff in enumerate(diffs):
        name = display_path(cwd, Path(diff.path))
        if position and diff.path == diffs[position - 1].path:
            rows.append(GAP)
        elif diff.new is None or not (is_alone and title.endswith(name)):
            rows.append(Row(((name, "bold"), (" is deleted" * (diff.new is None), "red")), INDENT))
        rows += [*_changes(diff)] or [NO_LINES]
    return rows


def _changes(diff: Diff) -> Iterator[Row]:
    """The time of a comparison grows with the square of the lines, so a long text is compared in parts."""
    old_lines, new_lines = _comparable_lines(diff)
    gap: list[Row] = []
    for start in range(0, max(len(old_lines), len(new_lines)), MAX_COMPARED):
        end = start + MAX_COMPARED
        old, new, first = old_lines[start:end], new_lines[start:end], diff.line + start
        for group in SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT_LINES):
            yield from gap
            for tag, old_start, old_end, new_start, new_end in group:
                if tag != "equal":
                    yield from (_row(first + at, "-", old[at]) for at in range(old_start, old_end))
                sign = " " if tag == "equal" else "+"
                yield from (_row(first + at, sign, new[at]) for at in range(new_start, new_end))
            gap = [GAP] if old and new else []


def _comparable_lines(diff: Diff) -> tuple[list[str], list[str]]:
    """Line endings show only if they change, so that no change is ever invisible."""
    sides = [text for text in (diff.old, diff.new) if text]
    keeps_crlf = len({ending for text in sides for ending in re.findall("\r?\n", text)}) > 1
    ends_differ = len({text.endswith("\n") for text in sides}) > 1

    def lines(text: str | None) -> list[str]:
        if not text:
            return []
        found = re.split("\n" if keeps_crlf else "\r?\n", text)
        return found[:-1] if not found[-1] else [*found[:-1], found[-1] + "  (no line break at the end)" * ends_differ]

    return lines(diff.old), lines(diff.new)


def _row(number: int, sign: str, line: str) -> Row:
    return Row(((sign + line, STYLES[sign]),), (f"{number:>6} ", "dim"), wraps=False)
