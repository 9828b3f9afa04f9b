"""The texts that a call has changed, as they were before it and as they are now."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ....system.stamp import Stamp
from ....tools.base import FileChange
from ....tools.lsp.disk import stamp
from ....tools.workspace import disk

MAX_FILE_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class Edit:
    path: Path
    before: str | None  # None for a new file. For a file that was moved here, its text at the old place.
    after: str | None  # None if the file was removed


def edits_of(changes: Sequence[FileChange], stamps: Mapping[Path, Stamp | None]) -> list[Edit]:
    """Leaves out a file that is large or not in UTF-8. `stamps` are from before the call. It blocks."""
    edits: list[Edit] = []
    for change in changes:
        # A formatter may have changed the file since. If the disk is as it was, an editor holds the text unsaved.
        is_saved = change.after is not None and stamp(change.path) != stamps.get(change.path)
        before, after = _text(change.before), read_text(change.path) if is_saved else _text(change.after)
        if (before is None) == (change.before is None) and (after is None) == (change.after is None):
            edits.append(Edit(change.path, before, after))
    removed = [it.before for it in edits if it.after is None and it.before]
    return [_with_origin(it, removed) for it in edits if it.before != it.after]


def read_text(path: Path) -> str | None:
    with suppress(OSError):
        if path.stat().st_size <= MAX_FILE_BYTES:
            return _text(disk.read(path, is_resolved=True).data)
    return None


def _text(data: bytes | None) -> str | None:
    with suppress(UnicodeDecodeError):
        if data is not None and len(data) <= MAX_FILE_BYTES and b"\0" not in data:
            return data.decode("utf-8-sig")
    return None


def _with_origin(edit: Edit, removed: Sequence[str]) -> Edit:
    """A move comes as one removed and one new file. The errors that moved with the text are not new."""
    if edit.before is not None or not edit.after or not removed:
        return edit
    lines = set(edit.after.splitlines())
    origin = max(removed, key=lambda text: len(lines.intersection(text.splitlines())))
    return replace(edit, before=origin) if 2 * len(lines.intersection(origin.splitlines())) >= len(lines) else edit
