"""The user's messages in a session's log: how they get there, how they are found, and how they leave."""

from collections.abc import Awaitable, Callable

from ...providers.errors import RejectedError
from ...providers.messages import UserMessage
from ..base.errors import GalleyError, UsageError
from ..base.events import Listener, Notice, Prompted, Titled
from ..base.outcome import Outcome, Reason
from ..base.text import shorten
from ..core.parts import Hook, Phase
from ..core.turn import Turn
from ..log.entries import Aside, Choice, Memo, Prompt, Record, Rewind, TurnEnd, Withdrawal
from ..log.log import Log, branch, memos
from ..log.replay import replay

KEY_TOPIC = "prompt_key"  # Of the memo that ties an idempotency key to its message.


class BlockedPromptError(GalleyError):
    """A message of the user must not reach the model."""


class FirstPrompt(Hook):
    """Names the session after its first prompt, and passes on the warnings from when the session was opened."""

    phase = Phase.INPUT

    def __init__(self, log: Log, emit: Listener, warnings: list[str], hide_keys: Callable[[str], str]) -> None:
        self._log, self._emit, self._warnings, self._hide_keys = log, emit, warnings, hide_keys

    async def before_turn(self, turn: Turn) -> None:
        if self._log.history.title is None and (title := shorten(turn.prompt.text)):
            self._log.append(Choice(title=title))
            self._emit(Titled(title))
        while self._warnings:  # They wait until now, since editors drop updates that come with a new session.
            self._emit(Notice(self._hide_keys(self._warnings.pop(0))))


class PromptKeeper(Hook):
    """Passes on what the user says during a turn, and withdraws a prompt that the model never took up.

    Its phase is the last, so that no message can come in between its `before_step` and the request.
    """

    phase = Phase.LAST

    def __init__(self, log: Log, emit: Listener) -> None:
        self._log, self._emit = log, emit
        self.check_steering: Callable[[UserMessage], Awaitable[None]] | None = None  # May raise a BlockedPromptError.

    async def before_step(self, turn: Turn) -> None:
        while prompt := await self._next_steering(turn):
            self._log.append(prompt)

    async def before_stop(self, turn: Turn) -> Prompt | None:
        return await self._next_steering(turn)

    async def after_turn(self, turn: Turn, outcome: Outcome) -> None:
        if turn.work is None:  # The user cancelled the prompt while it waited, so the model must not act on it later.
            self._log.append(Withdrawal())
        elif isinstance(outcome.error, RejectedError) and turn.last_reply is None:
            self._log.append(Withdrawal())
            self._emit(Notice("The server rejected this prompt, so later requests will leave it out."))
        # A withdrawal takes out the last prompt, so steering is stored only after it.
        await self.before_step(turn)

    async def _next_steering(self, turn: Turn) -> Prompt | None:
        while turn.steering:
            problem = await self._problem_with(turn.steering[0], turn)  # A cancel leaves the message for `after_turn`.
            message = turn.steering.pop(0)
            self._emit(Prompted(message_id := f"prompt_{self._log.records[-1].id + 1}", message))
            if not problem:
                return Prompt(message, "steering")
            self._log.append(Aside(message.text, "command", message_id))  # The model never sees this kind.
            self._emit(Notice(problem))
        return None

    async def _problem_with(self, message: UserMessage, turn: Turn) -> str | None:
        if not self.check_steering:
            return None
        if turn.stopped:
            return "The turn ended before a hook could check this message, so the model has not seen it. Send it again."
        try:
            await self.check_steering(message)
        except BlockedPromptError as error:
            return str(error)
        return None


def user_messages(log: Log) -> list[tuple[Record, Prompted]]:
    shown = ((record, next(replay([record]), None)) for record in branch(log.records))
    return [(record, event) for record, event in shown if isinstance(event, Prompted)]


def truncate_at(log: Log, message_id: str) -> None:
    if not (record := next((it for it, said in user_messages(log) if said.message_id == message_id), None)):
        raise UsageError(f'There is no user message "{message_id[:100]}". _galley/session/info lists them.')
    log.append(Rewind("truncate"), parent=record.parent)
    if isinstance(record.entry, Prompt) and record.entry.origin == "steering":
        log.append(TurnEnd("done"))  # The turn that it steered has lost its end, and a load would take it for a crash.
    log.save()


def record_key(log: Log, key: str, message_id: str) -> None:
    log.append(Memo(KEY_TOPIC, {"key": key, "message_id": message_id}))


def message_with_key(log: Log, key: str) -> str | None:
    matching = (memo for memo in memos(reversed(log.records), KEY_TOPIC) if memo.get("key") == key)
    return next((str(memo.get("message_id")) for memo in matching), None)


def is_in_conversation(log: Log, message_id: str) -> bool:
    entries = (record.entry for record in reversed(log.records))
    return any(isinstance(entry, Prompt | Aside) and entry.message_id == message_id for entry in entries)


def ending_of(log: Log, message_id: str) -> Reason:
    """How the turn of this prompt has ended. One that a crash has lost before it began counts as cancelled."""
    ending: Reason = "done"  # A slash command that does not ask the model stores no end.
    for record in reversed(log.records):
        match entry := record.entry:
            case Prompt() | Aside() if entry.message_id == message_id:
                return ending
            case TurnEnd(reason):
                ending = reason
            case Prompt(origin="typed"):
                ending = "done"
            case _:
                pass
    return "cancelled"
