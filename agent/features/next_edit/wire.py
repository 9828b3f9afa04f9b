"""The parameters and results, as the last draft of ACP that had these methods gives them.

Fields that Galley does not use are left out, and are ignored if a client sends them.
"""

from typing import Annotated, Literal

from pydantic import AliasChoices, Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from ...core.options import MAX_ROOTS
from ...sessions.methods import Params, Reply

MAX_CHANGES = 1000  # In one notification.
MAX_ENTRIES = 10_000  # In each list of a request's context.

Uri = Annotated[str, Field(max_length=16_384)]
Name = Annotated[str, Field(max_length=256)]


def _none_if_wrong(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    try:
        return validate(value)
    except ValidationError:
        return None


class Position(Params):
    line: int = Field(ge=0)
    character: int = Field(ge=0)


class Range(Params):
    start: Position
    end: Position


class Folder(Params):
    uri: Uri


class Start(Params):
    workspace_uri: Uri | None = None
    workspace_folders: list[Folder] | None = Field(default=None, max_length=MAX_ROOTS)


class InNesSession(Params):
    session_id: Name


class InDocument(InNesSession):
    uri: Uri


class DidOpen(InDocument):
    language_id: Name
    version: int
    text: str  # `Document` checks its size.


class Change(Params):
    range: Range | None = None  # Without one, the text replaces the whole document.
    text: str


class DidChange(InDocument):
    # A notification cannot be refused, so the handler has to learn of a change that it cannot apply.
    version: Annotated[int | None, WrapValidator(_none_if_wrong)] = None
    content_changes: Annotated[list[Change] | None, Field(max_length=MAX_CHANGES), WrapValidator(_none_if_wrong)] = None


class Diagnostic(Params):
    uri: Uri
    range: Range
    severity: Name
    message: str  # A long one is shortened.


class HistoryEntry(Params):
    uri: Uri
    diff: str  # A long one is shortened.


class Context(Params):
    edit_history: list[HistoryEntry] | None = Field(default=None, max_length=MAX_ENTRIES)
    diagnostics: list[Diagnostic] | None = Field(default=None, max_length=MAX_ENTRIES)


class Suggest(InDocument):
    version: int
    position: Position
    context: Context | None = None


class Accept(InNesSession):
    suggestion_id: Name = Field(validation_alias=AliasChoices("suggestionId", "id"))


class Reject(Accept):
    reason: Name | None = None


class Started(Reply):
    session_id: str


class EditPosition(Reply):
    line: int
    character: int


class EditRange(Reply):
    start: EditPosition
    end: EditPosition


class TextEdit(Reply):
    range: EditRange
    new_text: str


class Suggestion(Reply):
    kind: Literal["edit"] = "edit"
    id: str  # The draft for version 1 has this name, and the one for version 2 has the next.
    suggestion_id: str
    uri: str
    edits: list[TextEdit]


class Suggestions(Reply):
    suggestions: list[Suggestion]
