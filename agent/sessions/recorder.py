"""Keeps a turn from being lost in a crash: stores what is in progress, and completes the log at the next load."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from itertools import groupby, takewhile

from ...providers.messages import Text, ToolMessage, UserMessage
from ...tools.base import Tool
from ..base.cards import INTERRUPTED, NOT_STARTED, CallSummary, Card
from ..base.errors import StoreError
from ..base.events import Answer, Chunk, EarlyCard, Event, Notice, TurnEnded
from ..core.step import interrupted_reply
from ..log.entries import Aside, Draft, Memo, Note, Prompt, Reply, Result, Start, TurnEnd
from ..log.log import Log, branch
from ..log.replay import replay

DRAFT_INTERVAL = 0.5  # Seconds. A crash loses at most this much of the streamed text.
RETRY_INTERVAL = 1  # Seconds between two tries to store what a full disk has refused.
NEVER_SENT = "This message was still waiting when Galley stopped, and the model has not seen it. Send it again."
MAYBE_STARTED = "Galley stopped, and cannot tell whether this call had started. It may have had some of its effects."
MAYBE_INCOMPLETE = (
    "The last turn was cut short, and its last steps may be missing from this conversation. "
    "Check the state of the files before you repeat anything."
)


class EventRecorder:
    """A listener that stores streamed text, notices and answers. It can also show a running turn to a new client."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._chunks: list[Chunk] = []
        self._records_before = 0  # How many records the log had when the first of those chunks came.
        self._timer: asyncio.TimerHandle | None = None
        self._open_cards: dict[str, Card | EarlyCard] = {}

    def __call__(self, event: Event) -> None:
        match event:
            case Chunk():
                if not self._timer:
                    self._timer = asyncio.get_running_loop().call_later(DRAFT_INTERVAL, self._store_drafts)
                    self._records_before = len(self._log.records)
                self._chunks.append(event)
            case Notice(text) | Answer(text):
                self._store_drafts()
                self._log.append(Aside(text, "notice" if isinstance(event, Notice) else "answer"))
            case (Card() as card) | EarlyCard(card):
                self._open_cards[card.id] = event
                if card.finished:
                    del self._open_cards[card.id]
            case TurnEnded():
                self._store_drafts()
                self._save_once_there_is_room()
            case _:
                pass

    def replay_events(self) -> Iterator[Event]:
        unstored = self.unstored_events()
        yield from replay(self._log.records)
        yield from unstored

    def unstored_events(self) -> list[Event]:
        """Bring the log up to date, and return what a replay of it would still lack: the cards of running calls."""
        self._store_drafts()
        return list(self._open_cards.values())

    def _save_once_there_is_room(self) -> None:
        try:
            self._log.save()
        except StoreError:
            asyncio.get_running_loop().call_later(RETRY_INTERVAL, self._save_once_there_is_room)

    def _store_drafts(self) -> None:
        """Store the chunks that have come since the last time, unless their whole reply is stored by now."""
        if self._timer:
            self._timer.cancel()
            chunks, self._chunks, self._timer = self._chunks, [], None
            since = (record.entry for record in self._log.records[self._records_before :])
            stored = {entry.message_id for entry in since if isinstance(entry, Reply)}
            for (message_id, thought), run in groupby(chunks, lambda chunk: (chunk.message_id, chunk.thought)):
                if message_id not in stored:
                    self._log.append(Draft(message_id, "".join(chunk.text for chunk in run), thought))


def record_waiting(log: Log, message: UserMessage) -> None:
    """Store a message that has to wait for the running turn."""
    log.append(Memo("waiting", {"text": message.text}))


def recover(log: Log, tools: Mapping[str, Tool]) -> None:
    """End a turn that a crash cut short, and show the user the messages that were still waiting."""
    _end_turn(log, tools)
    for text in _still_waiting(log):
        log.append(Aside(text, "command"))  # This kind is shown as a message of the user, and the model never sees it.
        log.append(Aside(NEVER_SENT, "notice"))


def _still_waiting(log: Log) -> list[str]:
    """This reads undone records too, since a message that was sent and then undone is not waiting."""
    waiting: list[str] = []
    for record in log.records:
        match record.entry:
            case Memo("waiting", {"text": str(text)}):
                waiting.append(text)
            case Prompt(UserMessage(text=text), "typed" | "steering") | Aside(text, "command") if text in waiting:
                waiting.remove(text)
            case _:
                pass
    return waiting


def _end_turn(log: Log, tools: Mapping[str, Tool]) -> None:
    backwards = (record.entry for record in reversed(branch(log.records)))
    unended = list(takewhile(lambda entry: not isinstance(entry, TurnEnd), backwards))[::-1]
    if not any(isinstance(entry, Prompt) for entry in unended) and not log.history.open_calls:
        return
    # A kill loses no entry. But a turn is synced only at its end, so a power cut can lose the start of a call that ran.
    may_lack_entries = bool(log.damage) or log.records[-1].time < _boot_time()
    streamed = [entry for entry in unended if isinstance(entry, Draft | Reply)]
    if streamed and isinstance(last := streamed[-1], Draft):
        drafts = [entry for entry in streamed if isinstance(entry, Draft) and entry.message_id == last.message_id]
        log.append(Reply(last.message_id, interrupted_reply(log.history.model or "", drafts)))
    started = {entry.call_id: entry.title for entry in unended if isinstance(entry, Start)}
    for call in list(log.history.open_calls.values()):
        text = INTERRUPTED if call.id in started else MAYBE_STARTED if may_lack_entries else NOT_STARTED
        message = ToolMessage(call.id, (Text(text),), is_error=True)
        kind = tools[call.name].spec.kind if call.name in tools else "other"
        log.append(Result(message, CallSummary(started.get(call.id, call.name), kind)))
    if may_lack_entries:
        log.append(Note.of(MAYBE_INCOMPLETE))
    log.append(Aside("This turn was interrupted here, because Galley stopped.", "notice"))
    log.append(TurnEnd("cancelled"))


def _boot_time() -> float:
    """When the machine started. After a sleep the result may be too late, which errs on the safe side."""
    return time.time() - time.monotonic()
