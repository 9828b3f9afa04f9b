"""Finds the text that a model quotes in a file, and works out what to put in its place.

A quote is matched exactly, then ignoring typography (curly quotes, dashes), then ignoring whitespace too. It is never
matched by similarity, which serves only to show the model the nearest lines after a miss.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate, islice

from ..base import ToolError
from ..secrets import HIDDEN
from ..text import Replacement, TextFile, clip, common_affix_lengths, count_lines, number_line

MAX_PLACES_NAMED = 20  # in the error about an ambiguous quote
MAX_EXCERPT_LINES = 40
MAX_EXCERPT_WIDTH = 500

_TAB_WIDTHS = (4, 2, 8, 3)  # the likeliest first
_WORD = re.compile(r"\w+")
# Maps each character to exactly one character, so that offsets stay the same.
_PLAIN_TYPOGRAPHY = {
    **dict.fromkeys(map(ord, "‘’‚‛"), "'"),
    **dict.fromkeys(map(ord, "“”„‟"), '"'),
    **dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-"),
    **dict.fromkeys([0xA0, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000], " "),
    **dict.fromkeys(range(0xDC80, 0xDD00), "\ufffd"),  # how `read` shows bytes that are not UTF-8
}

Span = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Match:
    replacements: tuple[Replacement, ...]
    exact: bool


def match(text: TextFile, old: str, new: str, *, everywhere: bool = False) -> Match:
    """Return the replacement of `old`, which must be unique, by `new`. With `everywhere`, replace each exact match."""
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    if everywhere and old in text.view:
        places = re.finditer(re.escape(old), text.view)
        return Match(tuple(Replacement(*place.span(), new) for place in places), exact=True)
    if span := _unique_span(text, _find(text.view, old), "Add surrounding lines, or set replace_all."):
        return Match((Replacement(*span, new),), exact=True)

    plain_view, plain_old = normalize_typography(text.view), normalize_typography(old)
    advice = "None of them is exact. Copy the text from the file exactly, with surrounding lines."
    span = _unique_span(text, _find(plain_view, plain_old), advice)
    span = span or _unique_span(text, _find_loosely(plain_view, plain_old), advice)
    if span is None:
        raise ToolError(f"old_string is not in {text.name}. {advise_on_miss(text, old)}")
    if replacement := carry_over(text.view, *span, old, new):
        return Match((replacement,), exact=False)
    lines = excerpt(text, text.line_at(span[0]), text.line_at(span[1]))
    raise ToolError(f"old_string is indented differently from {text.name}. Copy these lines exactly:\n{lines}")


def normalize_typography(text: str) -> str:
    return text.translate(_PLAIN_TYPOGRAPHY)


def normalize_line(line: str) -> str:
    """The form in which lines are compared when typography and whitespace are both ignored."""
    return _collapse_spaces(normalize_typography(line))


def _unique_span(text: TextFile, spans: Iterator[Span], advice: str) -> Span | None:
    """Return the only span, or None if there is none. Raises a ToolError that ends in `advice` if there are more."""
    found = list(islice(spans, MAX_PLACES_NAMED + 1))
    if len(found) < 2:
        return found[0] if found else None
    count = len(found) if len(found) <= MAX_PLACES_NAMED else f"over {MAX_PLACES_NAMED}"
    lines = ", ".join(str(text.line_at(start)) for start, _ in found[:MAX_PLACES_NAMED])
    raise ToolError(f"old_string matches {count} places in {text.name} (lines {lines}). {advice}")


def _find(view: str, old: str) -> Iterator[Span]:
    """Yield every occurrence of `old`, including overlapping ones, since they make a quote just as ambiguous."""
    start = -1
    while (start := view.find(old, start + 1)) >= 0:
        yield start, start + len(old)


def _find_loosely(view: str, old: str) -> Iterator[Span]:
    """Yield the spans that have the words and line breaks of `old`, whatever the other whitespace is.

    If the view lacks its final newline, a span can end one character past it, as if the newline were there.
    """
    if old.isspace():
        return
    lines = [*view.removesuffix("\n").split("\n"), ""]
    starts = list(accumulate((len(line) + 1 for line in lines), initial=0))
    collapsed = "\n".join(map(_collapse_spaces, lines))
    wanted = old.split("\n")

    def locate(offset: int) -> tuple[int, int]:
        """Map an offset in `collapsed` to a row of `lines`, and the column after the last non-space before it."""
        row = collapsed.count("\n", 0, offset)
        visible = len(collapsed[collapsed.rfind("\n", 0, offset) + 1 : offset].replace(" ", ""))
        last = next(islice(re.finditer(r"\S", lines[row]), visible - 1, None)) if visible else None
        return row, last.end() if last else 0

    for start, end in _find(collapsed, "\n".join(map(_collapse_spaces, wanted))):
        begins_line = collapsed[start - 1 : start] in ("", "\n")
        indented = wanted[0][:1].isspace() and not wanted[0].isspace()
        if _splits_word(collapsed, start) or _splits_word(collapsed, end) or (indented and not begins_line):
            continue
        row, column = locate(start)
        if not wanted[0].strip():
            column = len(lines[row])
        elif not begins_line:
            column = _skip_spaces(lines[row], column)
        last_row, last_column = locate(end)
        if wanted[-1][-1:].isspace():
            last_column = _skip_spaces(lines[last_row], last_column)
        yield starts[row] + column, starts[last_row] + last_column


def _collapse_spaces(line: str) -> str:
    return " ".join(line.split())


def _skip_spaces(line: str, column: int) -> int:
    return len(line) - len(line[column:].lstrip())


def _splits_word(text: str, offset: int) -> bool:
    return offset > 0 and re.fullmatch(r"\w\w", text[offset - 1 : offset + 1]) is not None


def carry_over(view: str, start: int, end: int, old: str, new: str) -> Replacement | None:
    """After an inexact match, apply the change from `old` to `new` to the text that the file really has.

    The span from `start` to `end` has as many lines as `old`. The result keeps the file's indentation and typography.
    Returns None if the quoted lines are nested differently from the file's, so that no shift can line them up.
    """
    found = (view[start:end] + "\n" * (end > len(view))).split("\n")
    old_lines, new_lines = old.split("\n"), new.split("\n")
    indents = [
        (_indent(quoted), _indent(real)) for quoted, real in zip(old_lines, found, strict=True) if quoted.strip()
    ]
    begins_line = view[start - 1 : start] in ("", "\n")

    # If the quote starts within a line, or omits its first indentation, that line says nothing about the shift.
    if old_lines[0].strip() and (not begins_line or _only_first_indent_omitted(indents)):
        skipped = len(indents.pop(0)[1]) if begins_line else 0
        start, found[0], begins_line = start + skipped, found[0][skipped:], False
    reindent = _reindenter(indents, [_indent(line) for line in new_lines if line.strip()], "\n\t" in view)
    if reindent is None:
        return None

    lines = [reindent(line) if row or begins_line else line for row, line in enumerate(new_lines)]
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, old_lines, new_lines).get_opcodes():
        for old_row, row in zip(range(old_start, old_end), range(new_start, new_end), strict=False):
            real = found[old_row]
            # If the span starts within a line, its first row has no indentation, so pair it with no other row.
            if not begins_line and (row == 0) != (old_row == 0):
                continue
            lines[row] = real if tag == "equal" else _keep_typography(real, old_lines[old_row], lines[row])
    text = "\n".join(lines)
    return Replacement(start, len(view), text.removesuffix("\n")) if end > len(view) else Replacement(start, end, text)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _width(indent: str, tab: int) -> int:
    return len(indent.expandtabs(tab))


def _only_first_indent_omitted(indents: list[tuple[str, str]]) -> bool:
    """Whether the quote has every indentation right but the first. `indents` holds (quoted, real) for each line."""
    return not indents[0][0] and all(_width(quoted, 4) == _width(real, 4) for quoted, real in indents[1:])


def _reindenter(indents: list[tuple[str, str]], wanted: list[str], file_has_tabs: bool) -> Callable[[str], str] | None:
    """Return a function that converts a line from the quote's indentation to the file's.

    It shifts all lines by the same width, and may exchange tabs and spaces. Returns None if no such shift turns each
    quoted indentation in `indents` into the real one. `wanted` holds the new lines' indentations.
    """
    if all(quoted == real for quoted, real in indents):
        return lambda line: line
    known = dict(indents)
    real_indents = "".join(known.values())
    tabs = "\t" in real_indents if real_indents else file_has_tabs

    def shifts(tab: int) -> set[int]:
        return {_width(real, tab) - _width(quoted, tab) for quoted, real in indents}

    consistent = [tab for tab in _TAB_WIDTHS if len(shifts(tab)) == 1]
    if not consistent:
        return None
    # Prefer a tab width that divides every indentation evenly.
    tab = min(consistent, key=lambda tab: any(_width(indent, tab) % tab for indent in [*known, *wanted]))
    [shift] = shifts(tab)

    def reindent(line: str) -> str:
        width = max(0, _width(_indent(line), tab) + shift)
        indent = "\t" * (width // tab) + " " * (width % tab) if tabs else " " * width
        return known.get(_indent(line), indent) + line.lstrip() if line else line

    return reindent


def _keep_typography(real: str, old: str, new: str) -> str:
    """Return the line `new`, with the prefix and suffix that it shares with `old` copied from the file's `real`."""
    if new.strip() and old == old.rstrip() and new == new.rstrip():
        new += real[len(real.rstrip()) :]
    real, old, words = real.strip(), old.strip(), new.strip()
    if not words or list(map(str.isspace, real)) != list(map(str.isspace, old)):
        return new
    head, tail = common_affix_lengths(old, words)
    return new.replace(words, real[:head] + words[head : len(words) - tail] + real[len(real) - tail :], 1)


def excerpt(text: TextFile, first: int, last: int) -> str:
    """Return a few numbered lines, to show a model what the file really holds."""
    last = min(last, first + MAX_EXCERPT_LINES - 1, count_lines(text.view))
    lines = text.view.split("\n", last)[first - 1 : last]
    return "\n".join(
        number_line(number, clip(line, MAX_EXCERPT_WIDTH) + " […]" * (len(line) > MAX_EXCERPT_WIDTH))
        for number, line in enumerate(lines, first)
    )


def advise_on_miss(text: TextFile, old: str) -> str:
    """Tell the model how to correct a quote that is not in the file, with the most similar lines if there are any."""
    if HIDDEN in old:
        return f"{HIDDEN} stands for a secret. Quote only text before it or after it."
    hint = "Leave out the line numbers that read adds. " if re.match(r" *\d+\t", old) else ""
    wanted = set(_WORD.findall(old.lower()))
    scores = (_similarity(set(_WORD.findall(line)), wanted) for line in text.view.lower().split("\n"))
    sums = list(accumulate(scores, initial=0.0))
    if not sums[-1]:
        return f"{hint}Nothing in it is similar. Read the file, and copy the text exactly."
    size = min(count_lines(old), len(sums) - 1)
    best = max(range(len(sums) - size), key=lambda row: sums[row + size] - sums[row])
    return f"{hint}Copy the text exactly. The nearest lines are:\n{excerpt(text, max(1, best), best + size + 1)}"


def _similarity(words: set[str], wanted: set[str]) -> float:
    return len(words & wanted) ** 2 / len(words) if words else 0.0
