"""The client as one session sees it: it is told the session's events, and asked for permission."""

import asyncio
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from acp import RequestError, schema
from acp.connection import Connection

from ....providers.messages import UserMessage
from ....tools.workspace.base import Workspace
from ...base.cards import Card
from ...base.events import CommandsChanged, Event, Prompted
from ...core.user import Decision, FormReply, PermissionRequest, Question
from ...sessions.session import Session
from ..feed import Feed, News
from ..lines import Message
from .buffers import Buffers
from .cards import EmbeddedTerminals, output_content, tool_call
from .terminals import Terminals
from .updates import Updates

PAUSE = 0.1  # seconds
NOT_FOUND = -32002

logger = logging.getLogger(__name__)


class Link:
    def __init__(
        self,
        connection: Connection,
        session: Session,
        capabilities: schema.ClientCapabilities,
        drop: Callable[[], None] | None,
    ) -> None:
        self.session = session
        self.feed = Feed(self._send, drop)
        self._connection = connection
        self._capabilities = capabilities
        self._updates = Updates(session, capabilities)
        self._announcement: asyncio.TimerHandle | None = None
        self._embedded = EmbeddedTerminals()
        self._own: list[UserMessage] = []
        self._detach = session.attach(self, self._hear, self._lay_over)

    def has_shown(self, message: UserMessage) -> None:
        """The client sent this itself, so only the others need to be told."""
        self._own.append(message)

    def replay(self) -> None:
        self.feed.catch_up(self.session.so_far())

    def announce_soon(self) -> None:
        if self._announcement:
            self._announcement.cancel()
        # Zed drops updates that arrive before it has handled the reply that opens their session.
        self._announcement = asyncio.get_running_loop().call_later(PAUSE, self.feed.push, CommandsChanged())

    def announce_again(self) -> None:
        """With the first prompt, in case the pause was too short."""
        if self._announcement:
            self._announcement.cancel()
            self._announcement = None
            self.feed.push(CommandsChanged())

    def detach(self) -> None:
        self._detach()
        if self._announcement:
            self._announcement.cancel()

    async def approve(self, request: PermissionRequest) -> Decision:
        offered = _options(request)
        options = [{"optionId": option, "kind": kind, "name": name} for option, (kind, name) in offered.items()]
        params = self._describe(request.card, request.reason and f"This asks because {request.reason}.")
        try:
            answer = await self._ask_user("session/request_permission", params | {"options": options})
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
        offers = self._capabilities.elicitation
        if offers is None or offers.form is None:
            return None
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

    def _hear(self, event: Event) -> None:
        self.feed.push(event)

    def _describe(self, card: Card, why: str) -> Message:
        """What a permission request is about."""
        call = tool_call(card)
        call["content"] += output_content(why, is_prose=True)
        return {"toolCall": call}

    async def _ask_user(self, method: str, params: Message) -> Any:
        return await self._request(method, params)

    async def _request(self, method: str, params: Message) -> Any:
        await self.feed.flush()
        return await self._connection.send_request(method, {"sessionId": self.session.id, **params})

    def _lay_over(self, workspace: Workspace) -> Workspace:
        files, opening = self._capabilities.fs, self.session.options
        if files and (files.read_text_file or files.write_text_file):
            roots = [Path(root) for root in (opening.cwd, *opening.more_roots)]
            workspace = Buffers(workspace, self._ask, roots, bool(files.read_text_file), bool(files.write_text_file))
        if self._capabilities.terminal and self.session.settings.editor.terminal:
            keys = os.environ.keys() - self.session.secrets.environment().keys()
            workspace = Terminals(workspace, self._ask, self._embed, keys)
        return workspace

    async def _ask(self, method: str, params: Message) -> Message:
        try:
            reply = await self._request(method, params)
        except RequestError as error:
            failure = FileNotFoundError if error.code == NOT_FOUND else OSError
            reason = f"{error} ({error.data})" if error.data else error
            raise failure(f"The editor failed {method}: {reason}. Tell the user if it fails again.") from None
        return cast(Message, reply) if isinstance(reply, dict) else {}

    async def _embed(self, call_id: str, terminal_id: str) -> None:
        await self._notify(self._embedded.add(call_id, terminal_id))

    async def _send(self, news: News) -> None:
        if isinstance(news, Prompted) and any(news.message is own for own in self._own):
            self._own = [own for own in self._own if own is not news.message]
            return
        if isinstance(news, dict):
            await self._notify(news)
            return
        for update in self._updates.of(news):
            await self._notify(self._embedded.keep_in(update))

    async def _notify(self, update: Message) -> None:
        with suppress(ConnectionError):  # The session outlives its client.
            await self._connection.send_notification("session/update", {"sessionId": self.session.id, "update": update})


def _options(request: PermissionRequest) -> dict[Decision, tuple[str, str]]:
    scope = ", ".join(request.scope)
    options: dict[Decision, tuple[str, str]] = {
        "allow": ("allow_once", "Allow outside the sandbox" if request.leaves_sandbox else "Allow"),
        "allow_always": ("allow_always", f"Always allow {scope}"),
        "reject": ("reject_once", "Reject"),
        "reject_always": ("reject_always", f"Always reject {scope}"),
    }
    return {option: shown for option, shown in options.items() if scope or not option.endswith("_always")}
