"""Joins one session to one client: sends the client the session's events, and asks it the session's questions."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast
from uuid import uuid4

from acp import RequestError
from acp.connection import Connection

from ...providers.messages import Text, UserMessage
from ..base.cards import Card
from ..base.events import Chunk, CommandsChanged, Event, Prompted, TurnEnded
from ..core.user import Decision, FormReply, PermissionRequest, Question
from . import Message
from .forms import Outgoing, WireForms

ANNOUNCE_DELAY = 0.1  # Seconds between opening a session and announcing its slash commands.
MAX_BACKLOG = 16 << 20  # Roughly the bytes that may wait for a client before it is dropped, if it can be.
EVENT_OVERHEAD = 100  # Bytes that an event counts for, besides its text.
OPTION_KINDS = {  # For each decision, its kind in ACP.
    "allow": "allow_once",
    "allow_always": "allow_always",
    "allow_similar": "allow_always",
    "reject": "reject_once",
    "reject_always": "reject_always",
}

Drop = Callable[[], None] | None  # Disconnects a client that has fallen too far behind, if it can reconnect.

logger = logging.getLogger(__name__)


class SessionLink:
    """To the session, this is both a listener and a `User`."""

    def __init__(self, rpc: Connection, forms: WireForms, drop: Drop) -> None:
        self.session, self.forms, self._rpc = forms.session, forms, rpc
        self.queue = UpdateQueue(self._send, drop)
        self._announcement: asyncio.TimerHandle | None = None
        self._not_to_echo: list[UserMessage] = []
        self._is_running = self.session.is_running
        self._open_questions = 0
        self._detach = self.session.attach(
            self, self._on_event, lambda local: forms.wrap_workspace(local, self._request, self._notify)
        )

    def sent_by_client(self, message: UserMessage) -> None:
        """Note that this client sent the message, and so may be showing it already."""
        if not self.forms.echoes_prompts:
            self._not_to_echo.append(message)

    def report_state(self) -> None:
        state = "idle" if not self._is_running else "requires_action" if self._open_questions else "running"
        self.queue.extend(self.forms.state(state))

    def announce_commands_soon(self) -> None:
        """Zed drops updates that arrive before it has handled the reply that opens their session, so wait a moment."""
        if self._announcement:
            self._announcement.cancel()
        self._announcement = asyncio.get_running_loop().call_later(ANNOUNCE_DELAY, self.queue.push, CommandsChanged())

    def announce_commands_again(self) -> None:
        """Repeat the announcement once, at the first prompt, in case the delay was too short."""
        if self._announcement:
            self._announcement.cancel()
            self._announcement = None
            self.queue.push(CommandsChanged())

    def detach(self) -> None:
        self._detach()
        if self._announcement:
            self._announcement.cancel()

    async def approve(self, request: PermissionRequest) -> Decision:
        offered = request.options
        options = [{"optionId": option, "kind": OPTION_KINDS[option], "name": name} for option, name in offered.items()]
        subject = self.forms.permission_subject(request.card, request.reason and f"This asks because {request.reason}.")
        try:
            answer = await self._ask_user("session/request_permission", subject | {"options": options})
        except RequestError as error:
            logger.warning("The client failed a permission request, which counts as a refusal: %s", error)
            return "reject"
        match answer:
            case {"outcome": {"outcome": "selected", "optionId": str(chosen)}} if chosen in offered:
                return chosen
            case {"outcome": {"outcome": "cancelled"}}:
                return "cancelled"
            case _:
                return "reject"

    async def answer(self, question: Question) -> FormReply | None:
        modes = self.forms.capabilities.elicitation
        if modes is None or (modes.url if question.url else modes.form) is None:
            return None
        if question.url:
            params = {"mode": "url", "message": question.text, "url": question.url, "elicitationId": uuid4().hex}
        else:
            form = {"type": "object", "properties": question.fields, "required": question.required}
            params = {"mode": "form", "message": question.text, "requestedSchema": form}
        try:
            reply = await self._ask_user("elicitation/create", params)
        except RequestError as error:
            logger.warning("The client failed to show a form: %s", error)
            return None
        match reply:
            case {"action": "accept"}:
                content = cast(Message, reply).get("content")
                return cast(Message, content) if isinstance(content, dict) else {}
            case {"action": "cancel"}:
                return "cancelled"
            case _:
                return "declined"

    def _on_event(self, event: Event) -> None:
        self.queue.push(event)
        if isinstance(event, TurnEnded):
            self._is_running = False
        elif isinstance(event, Prompted) and not self._is_running:
            self._is_running = True
            self.report_state()

    async def _ask_user(self, method: str, params: Message) -> Any:
        self._count_question(+1)
        try:
            return await self._request(method, params)
        finally:
            self._count_question(-1)

    def _count_question(self, change: int) -> None:
        self._open_questions += change
        if self._is_running:
            self.report_state()

    async def _request(self, method: str, params: Message) -> Any:
        await self.queue.flush()  # The request may refer to a tool call that the client has not been sent yet.
        return await self._rpc.send_request(method, {"sessionId": self.session.id, **params})

    async def _send(self, item: Outgoing) -> None:
        if isinstance(item, Prompted) and any(item.message is own for own in self._not_to_echo):
            self._not_to_echo = [own for own in self._not_to_echo if own is not item.message]
            return
        for update in [item] if isinstance(item, dict) else self.forms.updates(item):
            await self._notify(update)

    async def _notify(self, update: Message) -> None:
        with suppress(ConnectionError):  # The session goes on after its client has gone.
            await self._rpc.send_notification("session/update", {"sessionId": self.session.id, "update": update})


class UpdateQueue:
    """Sends events in order, from a task of its own, so that a slow client never holds the session up."""

    def __init__(self, send: Callable[[Outgoing], Awaitable[None]], drop: Drop) -> None:
        self._send, self._drop = send, drop
        self._waiting = deque[Outgoing | asyncio.Event]()  # An asyncio.Event is set when the sender reaches it.
        self._backlog = 0
        self._is_abandoned = False
        self._sender: asyncio.Task[None] | None = None
        self._pauses: dict[str, tuple[asyncio.Event, asyncio.Task[object]]] = {}  # The key is the id of a turn.
        self._flushing: dict[asyncio.Event, asyncio.Task[object]] = {}  # Those who have asked for a pause.

    def push(self, event: Event) -> None:
        """Add a live event. Drops the client if it has fallen too far behind."""
        self._backlog += _size(event)
        if self._drop and self._backlog > MAX_BACKLOG and self._waiting:
            self.abandon()
            self._drop()
        self.extend([event])

    def extend(self, items: Iterable[Outgoing | asyncio.Event]) -> None:
        """Add items that do not count as backlog, such as a replay, whose content is in memory anyway."""
        if not self._is_abandoned:
            self._waiting += items
            if self._sender is None or self._sender.done():
                self._sender = asyncio.create_task(self._send_waiting())

    def abandon(self) -> None:
        """Send nothing more, and make every `flush` raise a ConnectionError."""
        self._is_abandoned = True
        if self._sender:
            self._sender.cancel()
        while self._waiting:
            if isinstance(item := self._waiting.pop(), asyncio.Event):
                item.set()

    async def flush(self, pause: bool = False) -> None:
        """Wait until all that is in the queue now has been sent. With `pause`, the rest waits until this task ends."""
        if not self._is_abandoned:
            self.extend([reached := asyncio.Event()])
            if pause and (caller := asyncio.current_task()):
                self._flushing[reached] = caller
            await reached.wait()
        if self._is_abandoned:
            raise ConnectionError("The client has disconnected.")

    def pause_after(self, turn_id: str) -> asyncio.Event:
        """Returns an event that is set once all of the turn's updates are sent.

        The queue then pauses until the calling task ends, so that its reply comes before the next turn's updates.
        """
        caller = asyncio.current_task()
        assert caller
        self._pauses[turn_id] = (reached := asyncio.Event()), caller
        return reached

    async def _send_waiting(self) -> None:
        while self._waiting:
            match item := self._pop():
                case asyncio.Event():
                    item.set()
                    if caller := self._flushing.pop(item, None):
                        await asyncio.wait([caller])
                case TurnEnded(turn_id) if turn_id in self._pauses:
                    reached, caller = self._pauses.pop(turn_id)
                    reached.set()
                    await asyncio.wait([caller])
                case _:
                    await self._send(self._merged(item) if isinstance(item, Chunk) else item)

    def _pop(self) -> Outgoing | asyncio.Event:
        item = self._waiting.popleft()
        self._backlog = max(self._backlog - _size(item), 0)
        return item

    def _merged(self, first: Chunk) -> Chunk:
        """Join a chunk with those of the same message that already wait behind it. This never delays one."""
        pieces = [first.text]
        while self._waiting and isinstance(chunk := self._waiting[0], Chunk):
            if (chunk.message_id, chunk.thought) != (first.message_id, first.thought):
                break
            pieces.append(chunk.text)
            self._pop()
        return replace(first, text="".join(pieces))


def _size(item: Outgoing | asyncio.Event) -> int:
    match item:
        case Card():
            texts = [item.output, item.face.title, *(text for it in item.face.diffs for text in (it.old, it.new))]
            texts.append(item.face.app and str(item.face.app))
        case Prompted():
            texts = [part.text if isinstance(part, Text) else part.data for part in item.message.content]
        case _:
            texts = [getattr(item, "text", "")]
    return EVENT_OVERHEAD + sum(len(text) for text in texts if text)
