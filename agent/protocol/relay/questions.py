"""The server's requests to the editor. Each connection numbers its own from the start, so the editor gets other ids."""

from dataclasses import dataclass
from itertools import count

from .. import Message

ASKED_AGAIN = "session/request_permission"  # The server sends an open one to each client that loads its session.


@dataclass
class _Question:
    request: Message
    is_current: bool = True  # Whether the present connection has sent it.
    answer: Message | None = None  # One that the user gave while it was not.


class Questions:
    def __init__(self) -> None:
        self._open: dict[int, _Question] = {}  # By the id that the editor knows.
        self._ids = count()

    def asked(self, request: Message) -> tuple[Message | None, Message | None]:
        """What to send to the editor, and what to the server. The user is not asked the same thing twice."""
        for number, question in self._open.items():
            if not question.is_current and question.request["params"] == request["params"]:
                question.request, question.is_current = request, True
                return None, question.answer and self.answered(question.answer | {"id": number})
        self._open[number := next(self._ids)] = _Question(request)
        return request | {"id": number}, None

    def answered(self, answer: Message) -> Message | None:
        """The answer for the server, if it is waiting for it."""
        if not (question := self._open.get(answer["id"])):
            return None
        if not question.is_current:
            question.answer = answer
            return None
        del self._open[answer["id"]]
        return answer | {"id": question.request["id"]}

    def shows(self, session_id: str, update: Message) -> bool:
        """Whether an open question has this call in this state. Zed cancels a question if it is sent that again."""
        asked = (it.request["params"] for it in self._open.values() if it.request["method"] == ASKED_AGAIN)
        calls = (params["toolCall"] for params in asked if params["sessionId"] == session_id and "toolCall" in params)
        return (update.get("toolCallId"), update.get("status")) in ((it["toolCallId"], it["status"]) for it in calls)

    def withdrawn(self, server_id: object) -> list[Message]:
        """The notification that takes a request back from the editor."""
        found = (number for number, it in self._open.items() if it.is_current and it.request["id"] == server_id)
        return [_cancellation(number) for number in found]

    def disconnect(self) -> list[Message]:
        """Returns the notifications that take back the requests that will not come again."""
        for question in self._open.values():
            question.is_current = False
        return self._forget([number for number, it in self._open.items() if it.request["method"] != ASKED_AGAIN])

    def end_turn(self, session_id: str) -> list[Message]:
        """A question that has not come again was answered elsewhere. Its answer here must not go to a later one."""
        stale = ((number, it) for number, it in self._open.items() if not it.is_current)
        return self._forget([number for number, it in stale if it.request["params"]["sessionId"] == session_id])

    def _forget(self, numbers: list[int]) -> list[Message]:
        return [_cancellation(number) for number in numbers if not self._open.pop(number).answer]


def _cancellation(number: int) -> Message:
    return {"jsonrpc": "2.0", "method": "$/cancel_request", "params": {"requestId": number}}
