"""Finds the changed parts of a large file, quickly and without copying it. They need not be the smallest possible."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice

CONTEXT_LINES = 3
CONTEXT_BYTES = 4000  # On each side. Only very long lines reach this.
_BETWEEN_WORDS = re.compile(rb"[\s\"',;<>]")  # A long line is cut only here, because half a key could not be hidden.
MAX_PARTS = 50  # Past this, one part reaches from the first change to the last.
SPLIT_BYTES = 4 * CONTEXT_BYTES  # A longer part is split in two, at an anchor: a piece of text that is unchanged.
ANCHOR_BYTES = 200
ANCHOR_PLACES = (0.5, 0.37, 0.61)  # Where one is looked for, as shares of the part's length.

Part = tuple[slice, slice]  # Of the old content, and of the new.


def changed_parts(old: bytes, new: bytes) -> list[Part]:
    """Each part comes with some unchanged lines around it."""
    whole = _trimmed(old, new, slice(0, len(old)), slice(0, len(new)))
    parts = list(islice(_split(old, new, *whole), MAX_PARTS + 1))
    return [_with_context(old, new, *part) for part in (parts if 0 < len(parts) <= MAX_PARTS else [whole])]


def _split(old: bytes, new: bytes, a: slice, b: slice) -> Iterator[Part]:
    old_size, new_size = a.stop - a.start, b.stop - b.start
    for share in ANCHOR_PLACES if old_size > SPLIT_BYTES else ():
        offset = int(old_size * share)
        anchor = old[(cut := a.start + offset) : cut + ANCHOR_BYTES]
        # The search starts near the same place, since a file may repeat itself.
        if (found := new.find(anchor, b.start + max(offset - abs(old_size - new_size), 0), b.stop)) >= 0:
            yield from _split(old, new, *_trimmed(old, new, slice(a.start, cut), slice(b.start, found)))
            yield from _split(old, new, *_trimmed(old, new, slice(cut, a.stop), slice(found, b.stop)))
            return
    if old_size or new_size:
        yield a, b


def _trimmed(old: bytes, new: bytes, a: slice, b: slice) -> Part:
    """The part without its common prefix and suffix, which binary searches find."""
    view, shorter = memoryview(new)[b], min(a.stop - a.start, b.stop - b.start)
    head = bisect_left(range(shorter), True, key=lambda size: not old.startswith(view[: size + 1], a.start))
    tail = bisect_left(range(shorter - head), True, key=lambda size: not old.endswith(view[-size - 1 :], 0, a.stop))
    return slice(a.start + head, a.stop - tail), slice(b.start + head, b.stop - tail)


def _with_context(old: bytes, new: bytes, a: slice, b: slice) -> Part:
    old_part = slice(_context_start(old, a.start), _context_end(old, a.stop))
    return old_part, slice(_context_start(new, b.start), _context_end(new, b.stop))


def _context_start(data: bytes, changed: int) -> int:
    earliest, position = max(changed - CONTEXT_BYTES, 0), changed
    for _ in range(CONTEXT_LINES + 1):
        if (position := data.rfind(b"\n", earliest, position)) < 0:
            gap = _BETWEEN_WORDS.search(data, earliest, changed)
            return gap.end() if gap and earliest else earliest
    return position + 1


def _context_end(data: bytes, unchanged: int) -> int:
    latest, position = min(unchanged + CONTEXT_BYTES, len(data)), unchanged - 1
    for _ in range(CONTEXT_LINES + 1):
        if (position := data.find(b"\n", position + 1, latest)) < 0:
            gaps = [gap.start() for gap in _BETWEEN_WORDS.finditer(data, unchanged, latest)]
            return gaps[-1] if gaps and latest < len(data) else latest
    return position
