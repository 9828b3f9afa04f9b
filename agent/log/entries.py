"""What a session's log holds. These classes are the stored format: add to them, but never rename or retype."""

from dataclasses import dataclass
from typing import Literal

from ...providers.base import ThoughtLevel
from ...providers.messages import AssistantMessage, JsonObject, ToolMessage, Usage, UserMessage
from ..base.cards import CallSummary, Card
from ..base.outcome import Reason
from ..permissions.verdict import Mode

FORMAT_VERSION = 1


@dataclass(frozen=True, slots=True)
class Header:
    """The first line."""

    id: str
    created: float
    version: int = FORMAT_VERSION


@dataclass(frozen=True, slots=True)
class Choice:
    """A change of the session's settings. None keeps what there was."""

    mode: Mode | None = None
    model: str | None = None
    thought_level: ThoughtLevel | None = None
    title: str | None = None
    archived: bool | None = None
    roots: tuple[str, ...] | None = None  # the first is the cwd
    type: Literal["choice"] = "choice"


@dataclass(frozen=True, slots=True)
class Instructions:
    """A client's addition to the system prompt, or its replacement for Galley's part."""

    text: str
    override: bool = False
    type: Literal["instructions"] = "instructions"


@dataclass(frozen=True, slots=True)
class System:
    text: str
    folders: str  # as the text names them
    type: Literal["system"] = "system"


@dataclass(frozen=True, slots=True)
class Prompt:
    """The user's words: those that begin a turn, those that steer one, or those that a command stands for."""

    message: UserMessage
    origin: Literal["typed", "steering", "command"] = "typed"
    message_id: str | None = None  # under which it was shown
    type: Literal["prompt"] = "prompt"


@dataclass(frozen=True, slots=True)
class Withdrawal:
    """Takes the last prompt, which has had no reply, out of the model's context."""

    type: Literal["withdrawal"] = "withdrawal"


@dataclass(frozen=True, slots=True)
class Note:
    """Galley's word to the model, which the user does not see."""

    message: UserMessage
    topic: str | None = None  # with `value`, what the model now knows, so that it is not told twice
    value: str | None = None
    type: Literal["note"] = "note"

    @classmethod
    def of(cls, text: str, topic: str | None = None, value: str | None = None) -> "Note":
        return cls(UserMessage.of(f"<galley>\n{text}\n</galley>"), topic, value)


@dataclass(frozen=True, slots=True)
class Aside:
    """What the user sees and the model does not."""

    text: str
    kind: Literal["command", "answer", "notice"]
    message_id: str | None = None  # under which it was shown
    type: Literal["aside"] = "aside"


@dataclass(frozen=True, slots=True)
class Draft:
    """More text of a reply that is still streaming. It counts only if that reply never comes."""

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
    """A model call outside the conversation, such as for a summary."""

    usage: Usage | None = None
    cost: float | None = None
    type: Literal["side_call"] = "side_call"


@dataclass(frozen=True, slots=True)
class Start:
    """A call has passed the gate, and from here on may have effects."""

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
    """Something that Galley ran without the model, such as a check."""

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
    summary: str  # the part of it that the user is shown
    type: Literal["compaction"] = "compaction"


@dataclass(frozen=True, slots=True)
class Rewind:
    """Its parent is not the record before it, so what lies between has left the conversation."""

    cause: Literal["undo", "redo", "truncate"]
    type: Literal["rewind"] = "rewind"


@dataclass(frozen=True, slots=True)
class Memo:
    """What a feature keeps for itself. A reader that does not know the topic passes it by."""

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
    """Every later line: an entry, and the one that it follows (0 for none)."""

    id: int
    parent: int
    time: float
    entry: Entry
