"""The event stop."""

from ....tools.secrets import Secrets
from ...base.events import Listener, Notice
from ...base.outcome import Outcome
from ...core.feature import Hook, Phase, Turn
from ...log.entries import Note
from ...log.log import Log
from .changes import HookChanges
from .runner import HookRunner, quoting

MAX_RETURNS = 5  # How often stop hooks can send the model back to work in one turn.


class StopHooks(Hook):
    phase = Phase.CHECK

    def __init__(self, runner: HookRunner, changes: HookChanges, log: Log, secrets: Secrets, emit: Listener) -> None:
        self._runner, self._changes, self._log, self._secrets, self._emit = runner, changes, log, secrets, emit
        self._returns = 0
        self._unmet: str | None = None

    async def before_stop(self, turn: Turn) -> Note | Outcome | None:
        if not (hooks := self._runner.hooks_for("stop")):
            return None
        last_text = turn.last_reply.text if turn.last_reply else ""
        fields = {"stop_hook_active": self._returns > 0, "last_assistant_message": last_text}
        async with self._changes.following(turn, None, turn.seen) as news:
            replies = [(hook, await self._runner.run(hook, fields)) for hook in hooks]
        if news:
            self._log.append(Note.of(self._secrets.hide("\n".join(news))))
        self._unmet = None
        for hook, reply in replies:
            if reply.ends_turn:
                self._emit(Notice(quoting(f"{hook.name} ended the turn", reply.reason)))
                return Outcome("done")
        if not (objecting := [(hook, reply) for hook, reply in replies if reply.blocks]):
            return None
        text = "\n".join(quoting(f"{hook.name} says that the work is not done", it.reason) for hook, it in objecting)
        if self._returns == MAX_RETURNS:
            self._unmet = f"{objecting[0][0].name} still objects."
            self._emit(Notice(f"{text}\nThe model has been sent back {MAX_RETURNS} times, so the turn ends here."))
            return None
        self._returns += 1
        self._emit(Notice(text))
        return Note.of(text)

    async def after_turn(self, turn: Turn, outcome: Outcome) -> None:
        turn.unmet = turn.unmet or self._unmet
        self._returns, self._unmet = 0, None
