"""The events session_start and prompt."""

from ....providers.messages import UserMessage
from ....tools.workspace.base import version_of
from ...core.feature import Hook, Phase, Turn
from ...log.entries import Note, Prompt, Withdrawal
from ...log.log import ATTACHMENTS, Log
from ...sessions.prompts import BlockedPromptError
from .runner import HookRunner, objection, quoting

START_TOPIC = "session_start_hooks"


class PromptHooks(Hook):
    """The start is the first prompt since the session was opened, as editors drop a notice that comes before that."""

    phase = Phase.GUARD
    lasting_topics = (START_TOPIC,)

    def __init__(self, runner: HookRunner, log: Log) -> None:
        self._runner, self._log = runner, log
        self._source = "resume" if any(isinstance(it.entry, Prompt) for it in log.records) else "startup"
        self._start_text: str | None = None  # None until the session_start hooks have run.

    async def before_turn(self, turn: Turn) -> None:
        try:
            await self._start()
            await self.check(turn.prompt)
        except BaseException:  # After a cancel too, or the unchecked prompt would be sent along with the next one.
            self._log.append(Withdrawal())
            raise

    async def check(self, prompt: UserMessage) -> None:
        """Raises a BlockedPromptError, or gives the model what the hooks have printed."""
        remarks: list[str] = []
        for hook in self._runner.hooks_for("prompt"):
            reply = await self._runner.run(hook, {"prompt": prompt.text})
            if reply.blocks:
                raise BlockedPromptError(objection(hook, reply, "this prompt"))
            if reply.for_model:
                remarks.append(quoting(f"{hook.name} says", reply.for_model))
        if remarks:
            self._log.append(Note.of("\n".join(remarks), ATTACHMENTS))

    async def _start(self) -> None:
        if self._start_text is None:
            hooks = self._runner.hooks_for("session_start")
            replies = [(hook, await self._runner.run(hook, {"source": self._source})) for hook in hooks]
            self._start_text = "\n".join(
                quoting(f"{hook.name} says", it.for_model) for hook, it in replies if it.for_model
            )
        if self._start_text:  # It is given again if an undo has removed it.
            self._log.append_if_new(Note.of(self._start_text, START_TOPIC, version_of(self._start_text.encode())))
