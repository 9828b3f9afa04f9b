"""Cards as ACP's tool calls."""

from collections.abc import Iterator

from acp import schema

from ...base.cards import Card, Diff
from ...base.text import fenced
from ..lines import Message

LIVE_TAIL = 4000  # characters of a running command's output; each update repeats them, so they must stay few


def tool_call(card: Card) -> Message:
    face = card.face
    fields: Message = {
        "toolCallId": card.id,
        "name": card.tool,
        "title": face.title,
        "kind": face.kind,
        "status": card.status,
        "rawInput": card.raw_input,
        "locations": [{"path": at.path} | ({"line": at.line} if at.line else {}) for at in face.locations],
        "content": [_diff(diff) for diff in face.diffs]
        or output_content(card.output, is_prose=face.kind == "switch_mode"),
    }
    return fields if card.exit_code is None else fields | {"rawOutput": {"exitCode": card.exit_code}}


class OpenCards:
    """What a client has been told of the calls that have not finished, so that it is sent only the news."""

    def __init__(self, capabilities: schema.ClientCapabilities, cwd: str) -> None:
        self._where = {"cwd": cwd}
        self._has_screens = (capabilities.field_meta or {}).get("terminal_output") is True
        self._screens: set[str] = set()  # the cards whose output goes to a terminal that the client only displays
        self._sent: dict[str, Message] = {}
        self._tails: dict[str, str] = {}

    def show(self, card: Card) -> list[Message]:
        if self._has_screens and card.face.kind == "execute":
            return list(self._show_on_screen(card))
        fields, before = tool_call(card), self._sent.pop(card.id, None)
        if card.finished:
            self._tails.pop(card.id, None)
        else:
            self._sent[card.id] = fields
        if before is None:
            return [{"sessionUpdate": "tool_call", **fields}]
        always = ("toolCallId", "status", "content") if card.finished else ("toolCallId",)
        news = {key: value for key, value in fields.items() if key in always or value != before.get(key)}
        return [{"sessionUpdate": "tool_call_update", **news}]

    def add_output(self, call_id: str, text: str) -> Message:
        tail = self._tails[call_id] = (self._tails.get(call_id, "") + text)[-LIVE_TAIL:]
        if call_id in self._screens:
            return _update(call_id, _meta={"terminal_output": {"terminal_id": call_id, "data": text}})
        return _update(call_id, content=output_content(tail))

    def _show_on_screen(self, card: Card) -> Iterator[Message]:
        """Zed reads `terminal_info` only from a new call, and the output and the exit only from updates."""
        # The content is sent each time, since a permission request replaces it.
        fields, screen = tool_call(card) | {"content": [terminal_content(card.id)]}, {"terminal_id": card.id}
        if card.id not in self._screens:
            self._screens.add(card.id)
            status = "in_progress" if card.finished else card.status
            yield {
                "sessionUpdate": "tool_call",
                **fields,
                "status": status,
                "_meta": {"terminal_info": screen | self._where},
            }
        elif not card.finished:
            yield _update(card.id, **fields)
        if card.finished:
            if rest := _unshown(card.output, self._tails.get(card.id, "")):
                yield self.add_output(card.id, rest)
            self._screens.remove(card.id)
            self._tails.pop(card.id, None)
            code = int(card.status == "failed") if card.exit_code is None else card.exit_code
            yield _update(card.id, **fields, _meta={"terminal_exit": screen | {"exit_code": code}})


class EmbeddedTerminals:
    """Keeps each terminal that the client runs in its card, where it stands for the output."""

    def __init__(self) -> None:
        self._terminals: dict[str, Message] = {}

    def add(self, call_id: str, terminal_id: str) -> Message:
        self._terminals[call_id] = terminal_content(terminal_id)
        return _update(call_id, content=[self._terminals[call_id]])

    def keep_in(self, update: Message) -> Message:
        terminal = self._terminals.get(update.get("toolCallId", ""))
        if terminal is None or "content" not in update:
            return update
        if update.get("status") in ("completed", "failed"):
            del self._terminals[update["toolCallId"]]
        why = [item for item in update["content"] if item["type"] == "content" and update.get("status") == "failed"]
        return update | {"content": [terminal, *why]}


def _unshown(result: str, tail: str) -> str:
    """What a result adds to the output that was shown live, such as why the command was ended."""
    if len(tail) == LIVE_TAIL:
        return result.rpartition(tail)[2]
    return result.lstrip().removeprefix(tail.lstrip()) if tail else result


def _update(call_id: str, **fields: object) -> Message:
    return {"sessionUpdate": "tool_call_update", "toolCallId": call_id, **fields}


def terminal_content(terminal_id: str) -> Message:
    return {"type": "terminal", "terminalId": terminal_id}


def _diff(diff: Diff) -> Message:
    kind = "add" if diff.old is None else "delete" if diff.new is None else "update"
    return {"type": "diff", "path": diff.path, "oldText": diff.old, "newText": diff.new or "", "_meta": {"kind": kind}}


def output_content(text: str, is_prose: bool = False) -> list[Message]:
    block = {"type": "text", "text": text if is_prose else fenced(text)}  # Clients render Markdown.
    return [{"type": "content", "content": block}] if text else []
