"""Cuts a session's replay into pages, from its end to its start.

The log is only ever appended to, so the replay of its first N records never changes. A cursor names that N, and a
position in that replay. So the replay is made once for all its pages, however much the session grows meanwhile.
"""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from ..base.errors import UsageError
from ..base.events import Chunk, Event, Prompted
from ..log.entries import Rewind
from ..log.log import Log
from ..log.replay import replay
from .recorder import EventRecorder

MAX_UPDATES = 200
MAX_BYTES = 1 << 20
KEPT_REPLAYS = 3  # So that a few clients can page through one session at the same time.
AGAIN = "Load the history again, without a cursor."

Group = Sequence[Event]  # Events that stay on one page, such as the chunks of one message.
Measure = Callable[[Group], tuple[int, int]]  # Gives how many updates the events are sent as, and their bytes.


@dataclass(frozen=True)
class Position:
    records: int  # How many of the log's records are replayed.
    groups: int | None = None  # How many of that replay's groups come before this position. None stands for all.
    running: Group = ()  # What follows those groups, and is not in the log yet.


class ReplayPages:
    def __init__(self, log: Log, recorder: EventRecorder) -> None:
        self._log, self._recorder = log, recorder
        self._groups = lru_cache(KEPT_REPLAYS)(self._replay_in_groups)

    def end(self) -> Position:
        """The position after every event that the session has emitted so far."""
        running = self._recorder.unstored_events()
        return Position(len(self._log.records), running=running)

    async def find(self, cursor: str) -> Position:
        """Raises a UsageError if the cursor is not this session's, or its place has left the conversation."""
        found = re.fullmatch(rf"{self._log.header.id}:([0-9]{{1,12}}):([0-9]{{1,12}})", cursor)
        records, index = map(int, found.groups()) if found else (0, 0)
        then = await asyncio.to_thread(self._groups, records) if 0 < records <= len(self._log.records) else []
        if not 0 < index <= len(then):
            raise UsageError(f"That cursor is not one that Galley gave for this session. {AGAIN}")
        if any(isinstance(record.entry, Rewind) for record in self._log.records[records:]):
            now = await asyncio.to_thread(self._groups, records := len(self._log.records))
            if now[: index + 1] != then[: index + 1]:
                raise UsageError(f"An undo or a truncation has removed that cursor's place. {AGAIN}")
        return Position(records, index)

    async def before(self, end: Position, measure: Measure) -> tuple[list[Event], str | None]:
        """The page that ends at this position, and the cursor of the page before it, if there is one."""
        groups = await asyncio.to_thread(self._groups, end.records)
        stop = len(groups) if end.groups is None else end.groups
        start = _page_start(groups, stop, end.running, measure)
        if not start:
            self._groups.cache_clear()
        cursor = f"{self._log.header.id}:{end.records}:{start}" if start else None
        return [*chain.from_iterable(groups[start:stop]), *end.running], cursor

    def _replay_in_groups(self, records: int) -> list[Group]:
        events = list(replay(self._log.records[:records]))
        last_chunks = {event.message_id: at for at, event in enumerate(events) if isinstance(event, Chunk)}
        groups: list[Group] = []
        start = end = 0
        for at, event in enumerate(events):
            end = max(end, last_chunks[event.message_id] if isinstance(event, Chunk) else at)
            if at == end:
                groups.append(events[start : end + 1])
                start = end + 1
        return groups


def _page_start(groups: Sequence[Group], stop: int, running: Group, measure: Measure) -> int:
    """The earliest message of the user from which the page fits, or else the earliest group. No page is empty."""
    updates, size = measure(running)
    prompt = None
    for at in reversed(range(stop)):
        more_updates, more_size = measure(groups[at])
        if updates and (updates + more_updates > MAX_UPDATES or size + more_size > MAX_BYTES):
            return prompt or at + 1
        updates, size = updates + more_updates, size + more_size
        prompt = at if isinstance(groups[at][0], Prompted) else prompt
    return 0
