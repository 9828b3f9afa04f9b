"""Ends, in the log, a turn that a crash cut short, and shows the user the words that were still waiting."""

from itertools import takewhile

from ...providers.messages import Text, ToolMessage, UserMessage
from ..cards import CallSummary
from ..executor import INTERRUPTED, NOT_STARTED
from ..log.entries import Aside, Draft, Memo, Prompt, Reply, Result, Start, TurnEnd
from ..log.log import Log, branch
from ..step import interrupted_reply
from ..turn import Kit

NOT_TAKEN_UP = "This message was still waiting when Galley stopped, and the model has not seen it. Send it again."


def recover(kit: Kit) -> None:
    _end_turn(kit)
    for text in _still_waiting(kit.log):
        kit.log.append(Aside(text, "command"))
        kit.log.append(Aside(NOT_TAKEN_UP, "notice"))


def _still_waiting(log: Log) -> list[str]:
    """Of all the records, since a message that was taken up and then undone is not waiting."""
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


def _end_turn(kit: Kit) -> None:
    log = kit.log
    backwards = (record.entry for record in reversed(branch(log.records)))
    unended = list(takewhile(lambda entry: not isinstance(entry, TurnEnd), backwards))[::-1]
    if not any(isinstance(entry, Prompt) for entry in unended) and not log.history.open_calls:
        return

    streamed = [entry for entry in unended if isinstance(entry, Draft | Reply)]
    if streamed and isinstance(last := streamed[-1], Draft):
        drafts = [entry for entry in streamed if isinstance(entry, Draft) and entry.message_id == last.message_id]
        log.append(Reply(last.message_id, interrupted_reply(log.history.model or "", drafts)))

    started = {entry.call_id: entry.title for entry in unended if isinstance(entry, Start)}
    for call in list(log.history.open_calls.values()):
        message = ToolMessage(call.id, (Text(INTERRUPTED if call.id in started else NOT_STARTED),), is_error=True)
        kind = kit.tools[call.name].spec.kind if call.name in kit.tools else "other"
        log.append(Result(message, CallSummary(started.get(call.id, call.name), kind)))
    log.append(Aside("This turn was interrupted here, because Galley stopped.", "notice"))
    log.append(TurnEnd("cancelled"))
