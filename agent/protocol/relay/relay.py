"""Decides what becomes of each message, and hides a lost connection from the editor. It has no I/O of its own."""

import os
from collections.abc import Callable, Iterable
from typing import cast

from .. import Message
from ..transports.lines import error_reply
from .questions import Questions
from .seen import Seen

Send = Callable[[Message], None]

PROMPT, CANCEL, CANCEL_REQUEST = "session/prompt", "session/cancel", "$/cancel_request"
OPENS = ("session/new", "session/load", "session/resume", "session/fork")
CLOSES = ("session/close", "session/delete", "session/archive")
OPTIONS = ("cwd", "additionalDirectories", "mcpServers", "systemPrompt")
OWN_ID = "galley-relay:"  # The start of the id of a request that the relay itself makes. A session's id follows.
LOST = "The connection to the server was lost before its answer came, so this may or may not have been done."


class Relay:
    def __init__(self, to_editor: Send) -> None:
        self._to_editor = to_editor
        self._to_server: Send | None = None
        self._greeting: Message | None = None  # The editor's `initialize`, once the server has accepted it.
        self._is_v2 = False
        self._options: dict[str, Message] = {}  # What each of the editor's sessions was opened with.
        self._seen: dict[str, Seen] = {}
        self._restoring: set[str] = set()  # The sessions that are being loaded again, and "" for the greeting.
        self._unanswered: dict[int | str, Message] = {}  # The editor's requests that a server may have.
        self._cancels: dict[str, Message] = {}  # By session, those that its running prompt has not yet obeyed.
        self._held: list[Message] = []  # From the editor, until the server is ready for them.
        self._questions = Questions()
        self._has_told_of_outage = False

    @property
    def awaits_quick_replies(self) -> bool:
        """Whether the editor is waiting for anything but the end of a turn."""
        return any("id" in it and it["method"] != PROMPT for it in (*self._held, *self._unanswered.values()))

    # The connection

    def connect(self, to_server: Send) -> None:
        self._to_server, self._has_told_of_outage = to_server, False
        if not self._greeting:
            self._carry_on()
            return
        self._restoring = {"", *self._options}
        to_server(self._greeting | {"id": OWN_ID})
        method, replay = ("session/resume", {"replayFrom": {"type": "start"}}) if self._is_v2 else ("session/load", {})
        for session, options in self._options.items():
            self._seen[session].begin_replay()
            params = {"sessionId": session, **options, **replay}
            to_server({"jsonrpc": "2.0", "id": OWN_ID + session, "method": method, "params": params})

    def disconnect(self) -> None:
        """Prompts stay open, since their keys make it safe to send them again."""
        self._to_server = None
        self._tell_editor(self._questions.disconnect())
        self._fail([it for it in self._unanswered.values() if it["method"] != PROMPT], LOST)
        for cancel in list(self._cancels.values()):
            self._cancel_without_server(cancel)

    def stop_waiting(self, reason: str) -> None:
        """The server has been out of reach for some time. New requests fail, and running prompts go on waiting."""
        held, self._held = self._held, [it for it in self._held if it["method"] in (CANCEL, CANCEL_REQUEST)]
        self._fail([it for it in held if "id" in it], reason)
        if not self._has_told_of_outage:
            self._has_told_of_outage = True
            for session in dict.fromkeys(map(_session_of, self._unanswered.values())):
                self._notice(session, f"{reason} Galley keeps trying, and will show what you have missed.")

    def _carry_on(self) -> None:
        held, self._held = self._held, []
        for message in (*self._unanswered.values(), *held):
            self._forward(message)

    # From the editor

    def from_editor(self, message: Message) -> None:
        if "method" not in message:
            if (answer := self._questions.answered(message)) and self._to_server:
                self._to_server(answer)
        elif self._to_server and not self._restoring:
            self._forward(self._with_key(message))
        elif message["method"] == CANCEL:
            self._cancel_without_server(message)
        elif message["method"] == CANCEL_REQUEST:
            self._take_back_without_server(message)
        else:
            self._held.append(self._with_key(message))

    def _with_key(self, message: Message) -> Message:
        """The server runs a prompt only once for each key."""
        if message["method"] != PROMPT or not (params := _object(message.get("params"))):
            return message
        key = {"idempotencyKey": os.urandom(16).hex()}
        if self._is_v2:
            return message | {"params": key | params}
        meta = _object(params.get("_meta"))
        return message | {"params": params | {"_meta": meta | {"galley": key | _object(meta.get("galley"))}}}

    def _forward(self, message: Message) -> None:
        assert self._to_server
        method, session, params = message["method"], _session_of(message), _object(message.get("params"))
        if "id" in message:
            self._unanswered[message["id"]] = message
        if method == "session/load" or (method == "session/resume" and params.get("replayFrom")):
            self._seen[session] = Seen(has_history=True, is_v2=self._is_v2)
        elif method == PROMPT and session in self._seen and isinstance(blocks := params.get("prompt"), list):
            self._seen[session].prompted([*map(_object, cast(list[object], blocks))])
        elif method == CANCEL and self._prompts_of(session):
            self._cancels[session] = message
        self._to_server(message)

    def _cancel_without_server(self, cancel: Message) -> None:
        """The editor gets its prompts back at once, and the server gets the cancel as soon as it can be reached."""
        session = _session_of(cancel)
        waiting = [it for it in self._held if it["method"] == PROMPT and _session_of(it) == session and "id" in it]
        self._held = [*(it for it in self._held if it not in waiting and it != cancel), cancel]
        if running := self._prompts_of(session):
            self._notice(session, "The server cannot be reached, so the turn goes on there until it can.")
        for prompt in (*running, *waiting):
            self._reply_cancelled(prompt)

    def _take_back_without_server(self, cancel: Message) -> None:
        wanted = _object(cancel.get("params")).get("requestId")
        requests = [it for it in (*self._unanswered.values(), *self._held) if "id" in it]
        if not (request := next((it for it in requests if it["id"] == wanted), None)):
            return
        session = _session_of(request)
        if request in self._held:
            self._held.remove(request)
            self._reply_cancelled(request)
        elif [it for it in requests if it["method"] == PROMPT and _session_of(it) == session] == [request]:
            # If this came right behind the prompt, the server might end the request before it has found the turn.
            self._cancel_without_server({"jsonrpc": "2.0", "method": CANCEL, "params": {"sessionId": session}})
        else:
            self._held.append(cancel)

    def _prompts_of(self, session: str) -> list[Message]:
        return [it for it in self._unanswered.values() if it["method"] == PROMPT and _session_of(it) == session]

    # From the server

    def from_server(self, message: Message) -> None:
        match message:
            case {"method": "session/update", "params": {"sessionId": str(session), "update": update}}:
                if session in self._restoring and not (update := self._missed(session, update)):
                    return
                if session in self._seen:
                    self._seen[session].record(update)
                self._to_editor(message | {"params": message["params"] | {"update": update}})
            case {"method": "$/cancel_request", "params": {"requestId": request_id}}:
                self._tell_editor(self._questions.withdrawn(request_id))
            case {"method": _, "id": _}:
                question, answer = self._questions.asked(message)
                self._tell_editor([question] if question else [])
                if answer and self._to_server:
                    self._to_server(answer)
            case {"method": _} | {"id": None}:
                self._to_editor(message)
            case {"id": str(own)} if own.startswith(OWN_ID):
                self._restored(own.removeprefix(OWN_ID), message.get("error"))
            case _:
                self._reply(message)

    def _missed(self, session: str, update: Message) -> Message | None:
        missed = self._seen[session].missed(update)
        return None if self._questions.shows(session, update) else missed

    def _restored(self, session: str, error: Message | None) -> None:
        self._restoring.discard(session)
        if error and session:
            reason = f"The connection to the server is back, but this session is not. {error['message']}"
            self._fail(self._prompts_of(session), reason)
            self._notice(session, reason)
        if not self._restoring:
            self._carry_on()

    def _reply(self, reply: Message) -> None:
        if request := self._unanswered.pop(reply["id"], None):
            if request["method"] == PROMPT:
                self._cancels.pop(session := _session_of(request), None)
                self._tell_editor(self._questions.end_turn(session))
            elif "result" in reply:
                self._remember(request, _object(reply["result"]))
        self._to_editor(reply)

    def _remember(self, request: Message, result: Message) -> None:
        """Keep what the next connection needs, from a request that has succeeded."""
        method, params = request["method"], _object(request.get("params"))
        session = result.get("sessionId") or _session_of(request)
        if method == "initialize":
            self._greeting, self._is_v2 = request, result.get("protocolVersion") == 2
        elif method in OPENS:
            self._options[session] = {name: params[name] for name in OPTIONS if name in params}
            self._seen.setdefault(session, Seen(has_history=method == "session/new", is_v2=self._is_v2))
        elif method in CLOSES:
            self._options.pop(session, None)
            self._seen.pop(session, None)
        elif method == "_galley/session/working-dir/update" and session in self._options:
            self._options[session]["cwd"] = result["cwd"]

    # To the editor

    def _fail(self, requests: Iterable[Message], reason: str) -> None:
        for request in requests:
            self._reply(error_reply(request["id"], -32603, reason))

    def _reply_cancelled(self, request: Message) -> None:
        if request["method"] == PROMPT and not self._is_v2:
            self._reply({"jsonrpc": "2.0", "id": request["id"], "result": {"stopReason": "cancelled"}})
        else:
            self._reply(error_reply(request["id"], -32800, "The request was cancelled."))

    def _notice(self, session: str, text: str) -> None:
        content = {"type": "text", "text": f"\n\n> {text}\n\n"}
        update = {"sessionUpdate": "agent_message_chunk", "messageId": f"relay_{os.urandom(8).hex()}"}
        params = {"sessionId": session, "update": update | {"content": content}}
        self._to_editor({"jsonrpc": "2.0", "method": "session/update", "params": params})

    def _tell_editor(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self._to_editor(message)


def _session_of(message: Message) -> str:
    return str(_object(message.get("params")).get("sessionId"))


def _object(value: object) -> Message:
    """An editor may send anything, and it is for the server to refuse it."""
    return cast(Message, value) if isinstance(value, dict) else {}
