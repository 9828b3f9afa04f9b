"""What an editor has been sent of one session, so that a replay gives it only what it has missed."""

from collections import Counter
from collections.abc import Hashable

from .. import Message

CALLS = ("tool_call", "tool_call_update")
FINISHED = ("completed", "failed", "cancelled")
REPLAY_ONLY = ("user_message_chunk", "replay_complete")  # An editor of version 1 shows its own prompts by itself.
UNSTABLE_IDS = ("note_", "answer_")  # A notice or a command's answer gets a new id each time that it is sent.


class Seen:
    def __init__(self, has_history: bool, is_v2: bool) -> None:
        """Without `has_history`, the editor has resumed or forked the session, and wants nothing from before that."""
        self._has_history, self._is_v2 = has_history, is_v2
        self._sent = Counter[Hashable]()  # The characters of each message and terminal, and how often each notice came.
        self._is_finished: dict[str, bool] = {}  # For each call.
        self._prompts: set[int] = set()
        self._replayed = Counter[Hashable]()
        self._has_reached_known = has_history

    def prompted(self, blocks: list[Message]) -> None:
        self._prompts.update(hash(block.get("text")) for block in blocks)

    def record(self, update: Message) -> None:
        """Call this with each update that the editor gets."""
        if update["sessionUpdate"] in CALLS:
            call = update["toolCallId"]
            self._is_finished[call] = self._is_finished.get(call, False) or update.get("status") in FINISHED
        if counted := _counted(update):
            self._sent[counted[0]] += counted[1]

    def begin_replay(self) -> None:
        self._replayed.clear()
        self._has_reached_known = self._has_history

    def missed(self, update: Message) -> Message | None:
        """The part of a replayed update that the editor lacks."""
        self._has_reached_known = self._has_reached_known or self._is_known(update)
        if not self._has_reached_known or update["sessionUpdate"] in REPLAY_ONLY:
            return None
        if self._is_v2 and not _notice_text(update):
            return update  # A replay in version 2 replaces each message and call, so it may be repeated.
        if (call := update.get("toolCallId")) in self._is_finished:
            if self._is_finished[call]:
                return None
            update = _as_call_update(update)
        if not (counted := _counted(update)):
            return update
        key, size = counted
        known = self._sent[key] - self._replayed[key]
        self._replayed[key] += size
        return update if known <= 0 else _without_start(update, known) if known < size else None

    def _is_known(self, update: Message) -> bool:
        if update["sessionUpdate"] == "user_message_chunk":
            return hash(update["content"].get("text")) in self._prompts
        return update.get("toolCallId") in self._is_finished or ("message", update.get("messageId")) in self._sent


def _counted(update: Message) -> tuple[Hashable, int] | None:
    """For an update that adds to what an editor shows: what it adds to, and how much."""
    if text := _notice_text(update):
        return ("notice", hash(text)), 1
    match update:
        case {"sessionUpdate": "agent_message_chunk", "messageId": message, "content": {"text": text}}:
            return ("message", message), len(text)
        case {"sessionUpdate": "agent_thought_chunk", "messageId": message, "content": {"text": text}}:
            return ("thought", message), len(text)
        case {"sessionUpdate": "user_message", "messageId": message}:
            return ("message", message), 1
        case {"_meta": {"terminal_output": {"terminal_id": terminal, "data": text}}}:
            return ("terminal", terminal), len(text)
        case _:
            return None


def _notice_text(update: Message) -> str | None:
    """The text of an update that has no lasting id. A notice may come in either of its two forms."""
    match update:
        case {"sessionUpdate": "notice", "title": str(text)} | {"summary": [{"text": str(text)}]}:
            return text.strip()
        case {"messageId": str(message), "content": {"text": str(text)}} if message.startswith(UNSTABLE_IDS):
            return text.strip().removeprefix("> ")
        case _:
            return None


def _as_call_update(update: Message) -> Message:
    """The editor has the call and its terminal, and would make a second of each."""
    if update["sessionUpdate"] != "tool_call":
        return update
    return {name: value for name, value in update.items() if name != "_meta"} | {"sessionUpdate": "tool_call_update"}


def _without_start(update: Message, count: int) -> Message:
    if output := update.get("_meta", {}).get("terminal_output"):
        return update | {"_meta": {"terminal_output": output | {"data": output["data"][count:]}}}
    return update | {"content": update["content"] | {"text": update["content"]["text"][count:]}}
