"""A session's log, and the state built from it. The log is a tree: the path to its last record is the conversation."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from ...providers.base import ThoughtLevel
from ...providers.messages import Message, Text, ToolCall, ToolMessage
from ...tools.syncing import in_sync_thread
from ..base.errors import StoreError
from ..base.outcome import Spend
from ..permissions.verdict import Mode
from . import entries
from .entries import Choice, Entry, Listing, Memo, Record, StoredLog

ATTACHMENTS = "attachments"  # The topic of a note that belongs to a prompt, and is withdrawn with it.

logger = logging.getLogger(__name__)


class Journal(Protocol):
    """Writes to one session's log. Only one process at a time can have it open."""

    hide_keys: Callable[[str], str]
    """Applied to everything that is written. A session replaces it with a function that also hides its own keys."""

    @property
    def scratch(self) -> Path:
        """A folder for the session's other files. It may not exist yet."""
        ...

    def append(self, record: Record) -> None:
        """Store all of the record or none of it. It is synchronous, so that a cancel cannot interrupt it."""
        ...

    def save_listing(self, listing: Listing) -> None: ...

    def sync(self) -> None:
        """Wait until all that is stored would survive a power cut. It is slow, so call it in a thread."""
        ...

    def close(self) -> None: ...


@dataclass
class History:
    """The state of a session, built by applying each entry of its log in order."""

    mode: Mode = "ask"
    model: str | None = None
    thought_level: ThoughtLevel = "default"
    title: str | None = None
    archived: bool = False
    roots: tuple[str, ...] = ()
    project: str = ""
    instructions: entries.Instructions | None = None
    system: str | None = None
    system_folders: str = ""
    spend: Spend = field(default_factory=Spend)

    messages: list[Message] = field(default_factory=list[Message])  # the model's context
    note_values: dict[str, str] = field(default_factory=dict[str, str])  # the latest value of each topic in `messages`
    open_calls: dict[str, ToolCall] = field(default_factory=dict[str, ToolCall])  # the calls with no result yet
    _notes: dict[str, Message] = field(default_factory=dict[str, Message])
    _last_prompt: Message | None = None
    _attachments: list[Message] = field(default_factory=list[Message])  # those of the current turn

    def apply(self, entry: entries.Entry, undone: bool = False) -> None:
        """An entry that was undone adds nothing to the conversation, but its settings and its cost still count."""
        match entry:
            case entries.Choice():
                for name in ("mode", "model", "thought_level", "title", "archived", "roots", "project"):
                    if (value := getattr(entry, name)) is not None:
                        setattr(self, name, value)
            case entries.Instructions():
                self.instructions, self.system = entry, None
            case entries.System(text, folders):
                self.system, self.system_folders = text, folders
            case entries.Reply(_, message, cost) if message.finish != "interrupted":
                # The cost of an interrupted reply has an entry of its own.
                self.spend.add(message.usage, cost)
            case entries.SideCall(usage, cost):
                self.spend.add(usage, cost)
            case _:
                pass
        if not undone:
            self._apply_to_conversation(entry)

    def _apply_to_conversation(self, entry: entries.Entry) -> None:
        match entry:
            case entries.Prompt(message):
                self._last_prompt = message
                self.messages.append(message)
            case entries.Withdrawal():
                withdrawn = set(map(id, [self._last_prompt, *self._attachments]))
                self.messages = [message for message in self.messages if id(message) not in withdrawn]
            case entries.TurnEnd():
                self._attachments = []
            case entries.Note(message, topic, value):
                # A note with a topic goes before a prompt that is not sent yet, so that the prompt comes last.
                ahead = bool(topic and self.messages and self.messages[-1] is self._last_prompt)
                self.messages.insert(len(self.messages) - ahead, message)
                if topic == ATTACHMENTS:
                    self._attachments.append(message)
                elif topic:
                    self.note_values[topic], self._notes[topic] = value or "", message
            case entries.Reply(_, message):
                self.messages.append(message)
                self.open_calls |= {call.id: call for call in message.tool_calls}
            case entries.Result(message):
                self.messages.append(message)
                self.open_calls.pop(message.call_id, None)
            case entries.Masking(call_ids, text):
                masked, mask = set(call_ids), (Text(text),)
                self.messages = [
                    replace(it, content=mask) if isinstance(it, ToolMessage) and it.call_id in masked else it
                    for it in self.messages
                ]
            case entries.Compaction(message, kept):
                self.messages = [message, *self.messages[max(len(self.messages) - kept, 0) :]]
                present = set(map(id, self.messages))
                self.note_values = {key: it for key, it in self.note_values.items() if id(self._notes[key]) in present}
            case _:
                pass


def branch(records: Sequence[Record]) -> list[Record]:
    """Returns the last record and its ancestors, oldest first. A lost parent is replaced by the record before it."""
    path: list[Record] = []
    wanted = records[-1].id if records else 0
    for record in reversed(records):
        if record.id <= wanted:
            path.append(record)
            wanted = record.parent
    return path[::-1]


def memos(records: Iterable[Record], topic: str) -> Iterator[dict[str, Any]]:
    """The data of each memo with this topic. Pass `branch(records)` to leave out those that were undone."""
    return (it.entry.data for it in records if isinstance(it.entry, Memo) and it.entry.topic == topic)


def history_of(records: Sequence[Record]) -> History:
    history, present = History(), {record.id for record in branch(records)}
    for record in records:
        history.apply(record.entry, undone=record.id not in present)
    return history


def listing_of(session_id: str, history: History) -> Listing:
    return Listing(session_id, history.roots, history.title, history.archived, project=history.project or None)


class Log:
    def __init__(self, stored: StoredLog, journal: Journal) -> None:
        self.header = stored.header
        self.records = list(stored.records)
        self.history = history_of(self.records)
        self.journal = journal
        self.damage = stored.damage
        self._listing = listing_of(self.header.id, self.history)
        self._unsaved = deque[Record]()

    def append(self, entry: Entry, parent: int | None = None) -> None:
        """Never fails. If the entry cannot be stored, as on a full disk, it waits in memory for the next `save`."""
        last = self.records[-1].id if self.records else 0
        record = Record(last + 1, last if parent is None else parent, round(time.time(), 3), entry)
        self.records.append(record)
        self._unsaved.append(record)
        if parent is None:
            self.history.apply(entry)
        else:
            self.history = history_of(self.records)
        with suppress(StoreError):
            self.save()

    def append_if_new(self, note: entries.Note) -> None:
        """Append the note, unless the model's context has this value as the latest of its topic."""
        if self.history.note_values.get(note.topic or "") != note.value:
            self.append(note)

    def save(self) -> None:
        """Raises a StoreError unless every entry is stored. Call it before doing anything that must be on record."""
        while self._unsaved:
            record = self._unsaved[0]
            if isinstance(record.entry, Choice) and (now := listing_of(self.header.id, self.history)) != self._listing:
                self.journal.save_listing(now)
                self._listing = now
            self.journal.append(record)
            self._unsaved.popleft()

    async def sync(self) -> None:
        """Raises a StoreError unless every entry would survive a power cut."""
        self.save()
        await in_sync_thread(self.journal.sync)

    async def sync_and_close(self) -> None:
        try:
            await self.sync()
        except StoreError as error:
            logger.warning("The end of the session %s may be lost. %s", self.header.id, error)
        finally:
            self.close()

    def close(self) -> None:
        with suppress(StoreError):
            self.save()
        self._unsaved.clear()
        self.journal.close()
