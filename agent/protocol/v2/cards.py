"""Cards as tool calls, with a command's output in a terminal that the client only displays."""

from base64 import b64encode
from collections.abc import Iterator

from ...base.cards import INTERRUPTED, NOT_STARTED, Card
from ..lines import Message
from ..v1 import cards as v1
from .diffs import diff_content


def tool_call(card: Card) -> Message:
    fields = v1.tool_call(card)
    if card.status == "failed" and card.output.endswith((INTERRUPTED, NOT_STARTED)):
        fields["status"] = "cancelled"
    if card.face.diffs:
        fields["content"] = [*map(diff_content, card.face.diffs)]
    return fields


class Calls:
    def __init__(self) -> None:
        self._terminals: set[str] = set()  # of the commands that are running; each has its call's id

    def show(self, card: Card) -> Iterator[Message]:
        fields = tool_call(card)
        has_run = card.status == "in_progress" or card.exit_code is not None or card.id in self._terminals
        if card.face.kind == "execute" and has_run:
            yield {"sessionUpdate": "terminal_update", "terminalId": card.id, **self._terminal(card)}
            fields["content"] = [v1.terminal_content(card.id)]
        yield {"sessionUpdate": "tool_call_update", **fields}

    def add_output(self, call_id: str, text: str) -> Iterator[Message]:
        if call_id in self._terminals:
            yield {"sessionUpdate": "terminal_output_chunk", "terminalId": call_id, "data": _encoded(text)}
        else:
            for content in v1.output_content(text):
                yield {"sessionUpdate": "tool_call_content_chunk", "toolCallId": call_id, "content": content}

    def _terminal(self, card: Card) -> Message:
        match card.raw_input:
            case {"command": str(command)}:
                state: Message = {"command": command}
            case _:
                state = {}
        if not card.finished:
            self._terminals.add(card.id)
            return state
        self._terminals.discard(card.id)
        return state | {"output": {"data": _encoded(card.output)}, "exitStatus": {"exitCode": card.exit_code}}


def _encoded(text: str) -> str:
    return b64encode(text.encode(errors="replace")).decode()
