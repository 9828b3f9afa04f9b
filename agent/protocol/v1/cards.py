"""Cards as the tool calls of version 1.

A card can hold two kinds of terminal. An embedded terminal is one in which the client runs the command. A display
terminal is an extension of Zed's, which only shows the output of a command that Galley runs.
"""

from collections.abc import Iterator

from acp import schema

from ...base.cards import Card, Diff
from .. import Message
from ..content import call_fields, output_content, terminal_content

LIVE_TAIL = 4000  # Characters of a running command's output that are shown. It is small, as each update repeats them.


def tool_call(card: Card) -> Message:
    return call_fields(card, _diff_content)


class OpenCards:
    """Remembers what a client has been sent of each unfinished call, so that it is sent only what has changed."""

    def __init__(self, capabilities: schema.ClientCapabilities, cwd: str) -> None:
        self._cwd = cwd
        self._has_displays = (capabilities.field_meta or {}).get("terminal_output") is True
        self._on_display: set[str] = set()  # Here and below, the keys are the ids of calls.
        self._embedded: dict[str, Message] = {}
        self._sent: dict[str, Message] = {}
        self._tails: dict[str, str] = {}

    def show(self, card: Card) -> list[Message]:
        # A call's kind may change after its early card, but only a new card can be given a display.
        is_new_command = card.face.kind == "execute" and card.id not in self._sent
        if card.id in self._on_display or (self._has_displays and is_new_command):
            return list(self._show_on_display(card))
        fields, before = tool_call(card), self._sent.pop(card.id, None)
        if card.finished:
            self._tails.pop(card.id, None)
        else:
            self._sent[card.id] = fields
        if before is None:
            return [{"sessionUpdate": "tool_call", **fields}]
        always = ("status", "content") if card.finished else ()
        changed = {key: value for key, value in fields.items() if key in always or value != before.get(key)}
        return [_update(card.id, **changed)]

    def add_output(self, call_id: str, text: str) -> Message:
        tail = self._tails[call_id] = (self._tails.get(call_id, "") + text)[-LIVE_TAIL:]
        if call_id in self._on_display:
            return _update(call_id, _meta={"terminal_output": {"terminal_id": call_id, "data": text}})
        return _update(call_id, content=output_content(tail))

    def embed_terminal(self, call_id: str, terminal_id: str) -> Message:
        self._embedded[call_id] = terminal_content(terminal_id)
        return _update(call_id, content=[self._embedded[call_id]])

    def keep_terminal(self, update: Message) -> Message:
        """Put a call's embedded terminal in place of the update's content. A failed call keeps its text as well."""
        terminal = self._embedded.get(update["toolCallId"])
        if terminal is None or "content" not in update:
            return update
        if update.get("status") in ("completed", "failed"):
            del self._embedded[update["toolCallId"]]
        why = [item for item in update["content"] if item["type"] == "content" and update.get("status") == "failed"]
        return update | {"content": [terminal, *why]}

    def _show_on_display(self, card: Card) -> Iterator[Message]:
        """Zed reads `terminal_info` only from a new call, and the output and the exit code only from updates."""
        # The content is sent each time, since a permission request replaces it.
        fields = tool_call(card) | {"content": [terminal_content(card.id)]}
        if card.id not in self._on_display:
            self._on_display.add(card.id)
            status, info = "in_progress" if card.finished else card.status, {"terminal_id": card.id, "cwd": self._cwd}
            yield {"sessionUpdate": "tool_call", **fields, "status": status, "_meta": {"terminal_info": info}}
        elif not card.finished:
            yield _update(card.id, **fields)
        if card.finished:
            if rest := _not_yet_shown(card.output, self._tails.get(card.id, "")):
                yield self.add_output(card.id, rest)
            self._on_display.remove(card.id)
            self._tails.pop(card.id, None)
            code = int(card.status == "failed") if card.exit_code is None else card.exit_code
            yield _update(card.id, **fields, _meta={"terminal_exit": {"terminal_id": card.id, "exit_code": code}})


def _not_yet_shown(result: str, tail: str) -> str:
    """What a result adds to the output that was shown live, such as why the command was ended."""
    if len(tail) == LIVE_TAIL:
        return result.rpartition(tail)[2]
    return result.lstrip().removeprefix(tail.lstrip()) if tail else result


def _update(call_id: str, **fields: object) -> Message:
    return {"sessionUpdate": "tool_call_update", "toolCallId": call_id, **fields}


def _diff_content(diff: Diff) -> Message:
    kind = "add" if diff.old is None else "delete" if diff.new is None else "update"
    return {"type": "diff", "path": diff.path, "oldText": diff.old, "newText": diff.new or "", "_meta": {"kind": kind}}
