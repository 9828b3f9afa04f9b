"""What a session's log holds. This is the stored format: add to it, but never rename or retype a field or a tag."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from ...providers.base import ThoughtLevel
from ...providers.messages import AssistantMessage, JsonObject, ToolMessage, Usage, UserMessage
from ..base.cards import CallSummary, Card
from ..base.outcome import Reason
from ..permissions.verdict import Mode

FORMAT_VERSION = 1


@dataclass(frozen=True, slots=True)
class Header:
    """The first line of a log."""

    id: str
    created: float
    version: int = FORMAT_VERSION


@dataclass(frozen=True, slots=True)
class Choice:
    """A change of the session's settings. A field that is None keeps its value."""

    mode: Mode | None = None
    model: str | None = None
    thought_level: ThoughtLevel | None = None
    title: str | None = None
    archived: bool | None = None
    roots: tuple[str, ...] | None = None  # the first is the cwd
    project: str | None = None  # a label that groups sessions; the empty text clears it
    type: Literal["choice"] = "choice"


@dataclass(frozen=True, slots=True)
class Instructions:
    """A client's addition to the system prompt, or with `override` its replacement for Galley's part."""

    text: str
    override: bool = False
    type: Literal["instructions"] = "instructions"


@dataclass(frozen=True, slots=True)
class System:
    text: str  # the system prompt, stored so that later requests repeat it exactly
    folders: str  # the roots that it mentions
    type: Literal["system"] = "system"


@dataclass(frozen=True, slots=True)
class Prompt:
    """A user message: one that starts a turn, one that steers a running turn, or one that a command expands to."""

    message: UserMessage
    origin: Literal["typed", "steering", "command"] = "typed"
    message_id: str | None = None  # the id under which clients were shown it
    type: Literal["prompt"] = "prompt"


@dataclass(frozen=True, slots=True)
class Withdrawal:
    """Removes the last prompt, which has had no reply, from the model's context."""

    type: Literal["withdrawal"] = "withdrawal"


@dataclass(frozen=True, slots=True)
class Note:
    """A message from Galley to the model. The user does not see it."""

    message: UserMessage
    topic: str | None = None  # The topic and value record what the model was told, so that it is not told twice.
    value: str | None = None
    type: Literal["note"] = "note"

    @classmethod
    def of(cls, text: str, topic: str | None = None, value: str | None = None) -> "Note":
        return cls(UserMessage.of(f"<galley>\n{text}\n</galley>"), topic, value)


@dataclass(frozen=True, slots=True)
class Aside:
    """Text that the user sees and the model does not: a slash command, its answer, or a notice."""

    text: str
    kind: Literal["command", "answer", "notice"]
    message_id: str | None = None  # the id under which clients were shown it
    type: Literal["aside"] = "aside"


@dataclass(frozen=True, slots=True)
class Draft:
    """More text of a reply that is still streaming. It is replayed only if the finished `Reply` is never stored."""

    message_id: str
    text: str
    thought: bool = False
    type: Literal["draft"] = "draft"


@dataclass(frozen=True, slots=True)
class Reply:
    message_id: str
    message: AssistantMessage
    cost: float | None = None
    type: Literal["reply"] = "reply"


@dataclass(frozen=True, slots=True)
class SideCall:
    """A model call outside the conversation, such as for a summary, or a try that broke off."""

    usage: Usage | None = None
    cost: float | None = None
    type: Literal["side_call"] = "side_call"


@dataclass(frozen=True, slots=True)
class Start:
    """A tool call has passed the gate, and may have had effects from here on."""

    call_id: str
    title: str
    type: Literal["start"] = "start"


@dataclass(frozen=True, slots=True)
class Result:
    message: ToolMessage
    face: CallSummary
    exit_code: int | None = None
    type: Literal["result"] = "result"


@dataclass(frozen=True, slots=True)
class OwnCall:
    """A call that Galley made without the model, such as a check."""

    card: Card
    type: Literal["own_call"] = "own_call"


@dataclass(frozen=True, slots=True)
class Masking:
    """Puts `text` in place of these calls' results, in the model's context."""

    call_ids: tuple[str, ...]
    text: str
    type: Literal["masking"] = "masking"


@dataclass(frozen=True, slots=True)
class Compaction:
    """Puts `message` in place of all but the last `kept` messages of the model's context."""

    message: UserMessage
    kept: int
    summary: str  # the part of the message that the user is shown
    type: Literal["compaction"] = "compaction"


@dataclass(frozen=True, slots=True)
class Rewind:
    """Continues the conversation from its record's parent. The records after that parent leave the conversation."""

    cause: Literal["undo", "redo", "truncate"]
    type: Literal["rewind"] = "rewind"


@dataclass(frozen=True, slots=True)
class Memo:
    """Data that a feature stores for itself. Code that does not know the topic ignores it."""

    topic: str
    data: JsonObject
    type: Literal["memo"] = "memo"


@dataclass(frozen=True, slots=True)
class TurnEnd:
    reason: Reason
    type: Literal["turn_end"] = "turn_end"


Entry = (
    (Choice | Instructions | System)
    | (Prompt | Withdrawal | Note | Aside | Draft | Reply | SideCall | Start | Result | TurnEnd)
    | (OwnCall | Masking | Compaction | Rewind | Memo)
)


@dataclass(frozen=True, slots=True)
class Record:
    """Each line after the header. `parent` is the id of the record that it follows, or 0 if there is none."""

    id: int
    parent: int
    time: float
    entry: Entry


@dataclass(frozen=True, slots=True)
class StoredLog:
    header: Header
    records: list[Record]
    damage: str | None = None  # a message for the user, if some lines could not be read


@dataclass(frozen=True, slots=True)
class Listing:
    """One row in the list of sessions. It is derived from the log, and kept beside it for speed."""

    id: str
    roots: tuple[str, ...]
    title: str | None = None
    archived: bool = False
    updated: int = 0  # in nanoseconds
    project: str | None = None

    def to_json(self) -> JsonObject:
        return {
            "sessionId": self.id,
            "cwd": self.roots[0],
            "additionalDirectories": self.roots[1:],
            "title": self.title,
            "updatedAt": datetime.fromtimestamp(self.updated / 1e9, UTC).isoformat(),
            "archived": self.archived,
            "project": self.project,
        }
