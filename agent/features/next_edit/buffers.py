"""The documents that an editor has open, and the latest edits to them."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...base.errors import UsageError
from . import RECENT_EDITS, Encoding
from .document import Document, common_ends
from .wire import MAX_CHANGES, Change

MAX_DOCUMENTS = 200
MAX_TOTAL_BYTES = 8 << 20
NEARBY_LINES = 2  # A change this close to the one before it is part of the same edit.


@dataclass(frozen=True)
class RecentEdit:
    """It holds whole versions, since a key can be hidden only in a text that has all of it."""

    uri: str
    before: Document
    after: Document


class Buffers:
    def __init__(self, encoding: Encoding) -> None:
        self.documents: dict[str, Document] = {}  # By URI. The one that was used last comes last.
        self.recent_edits = deque[RecentEdit](maxlen=RECENT_EDITS)
        self._encoding: Encoding = encoding
        self._editing: tuple[str, int] | None = None  # The URI and the line of an edit that the next change may extend.

    def open(self, uri: str, language: str, version: int, text: str) -> None:
        self._keep(uri, Document(language, version, self._encoding))  # This stays if the text is too large.
        self.change(uri, version, [Change(text=text)])

    def change(self, uri: str, version: int | None, changes: Sequence[Change] | None) -> None:
        """If this raises, the document is out of sync, since the editor's own copy has changed all the same."""
        if not (before := self.documents.get(uri)):
            raise UsageError("The document is not open. Send document/didOpen first.")
        self.documents[uri] = replace(before, lines=(), version=max(before.version, version or 0))
        if version is None or changes is None:
            raise UsageError(f"Give a version, and in contentChanges at most {MAX_CHANGES:,} valid changes.")
        self._keep(uri, after := before.changed(version, changes))
        if before.lines and before.lines != after.lines:
            self._record(RecentEdit(uri, before, after))

    def focus(self, uri: str) -> None:
        if document := self.documents.get(uri):
            self._keep(uri, document)

    def end_edit(self) -> None:
        self._editing = None

    def _keep(self, uri: str, document: Document) -> None:
        documents = self.documents
        documents.pop(uri, None)
        documents[uri] = document
        while len(documents) > MAX_DOCUMENTS or sum(it.size for it in documents.values()) > MAX_TOTAL_BYTES:
            del documents[next(iter(documents))]

    def _record(self, edit: RecentEdit) -> None:
        line, _ = common_ends(edit.before.lines, edit.after.lines)
        if self._editing and self._editing[0] == edit.uri and abs(self._editing[1] - line) <= NEARBY_LINES:
            edit = replace(edit, before=self.recent_edits.pop().before)
        self.recent_edits.append(edit)
        self._editing = edit.uri, line
