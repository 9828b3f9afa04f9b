"""Keeps the conversation inside the context window, and shows on /context what fills it.

It first pages a large result, then masks old tool output, and then summarises.
"""

import asyncio
import secrets
from itertools import takewhile

from ....prompts.builder import render
from ....providers.errors import ContextOverflowError, ModelError
from ....providers.messages import AssistantMessage, UserMessage
from ....providers.tokens import message_tokens
from ...base.errors import GalleyError
from ...base.events import Compacting, ContextUsed, Listener, Notice
from ...base.outcome import Outcome
from ...core.feature import Command, Feature, Hook, ModelAccess, Part, Phase, SessionContext, Turn
from ...core.parts import Parts
from ...core.prompts import Prompts
from ...core.side_call import ask_about
from ...core.window import SMALLEST_BUDGET
from ...log.entries import Masking
from ...log.log import Log
from .crowding import explain_crowding, is_crowded, is_full
from .plan import CompactionPlan, SummaryBuilder, cuts_to_fit, masked
from .report import ContextReport
from .threshold import Thresholds

AFTER_MASKING = 0.6  # Masking alone must get down to this share of the budget, since each round breaks the cache.
RESTATED = 0.2  # The share of the budget for what each hook states again, once older messages are gone.
MAX_OVERFLOWS = 6  # In a row.
NOMINAL_WINDOW = 32_000  # Tokens. /compact assumes this size if the real one is not known.


def setup(context: SessionContext) -> list[Part]:
    thresholds = Thresholds(context.model.window, context.log, context.config.settings.context.max_tokens)
    compactor = Compactor(context.model, thresholds, context.parts, context.log, context.emit)
    return [
        compactor,
        Command("compact", "Summarise the conversation, to make room", compactor.command, "[focus]"),
        Command(
            "context",
            "Show what fills the context window",
            ContextReport(context.model, thresholds, context.parts, context.log).command,
        ),
    ]


class Compactor(Hook):
    """A `budget` here is the number of tokens that the messages may take."""

    phase = Phase.FIT

    def __init__(self, model: ModelAccess, thresholds: Thresholds, parts: Parts, log: Log, emit: Listener) -> None:
        self._model, self._window, self._log, self._emit = model, model.window, log, emit
        self._thresholds, self._hooks, self._prompts = thresholds, parts.hooks, Prompts(parts)
        self._overflows = 0
        self._summarised_at: int | None = None  # How many steps this turn had made at its last summary.

    async def before_turn(self, turn: Turn) -> None:
        self._overflows, self._summarised_at = 0, None

    async def after_reply(self, turn: Turn, reply: AssistantMessage) -> None:
        self._overflows = 0

    async def before_step(self, turn: Turn) -> Outcome | None:
        window = self._window
        taken = window.used() - window.preamble()
        # A short conversation fits any window, so a session's first prompt does not wait for the size.
        if taken > SMALLEST_BUDGET and taken > (budget := await self._budget()):
            size = await window.size()
            if size and (is_full(window, size) or self._would_summarise_in_vain(turn, size, budget)):
                self._emit(Notice(f"Stopped. {explain_crowding(self._model, size)}"))
                window.forget_size()  # A size that was guessed from a refusal must not stop every later turn.
                return Outcome("limit")
            await self._make_room(turn, budget)
        return None

    async def on_model_error(self, turn: Turn, error: ModelError) -> bool:
        if not isinstance(error, ContextOverflowError):
            return False
        window = self._window
        self._overflows += 1
        if self._overflows <= MAX_OVERFLOWS:
            await window.learn_size(error)
            refused, size = window.estimate(), await window.size()
            # The first refusal gets one try if the preamble fits at all, since the size may be only a guess.
            if size and is_full(window, size) and (self._overflows > 1 or window.preamble() >= size):
                self._emit(Notice(explain_crowding(self._model, size)))
            else:
                changed = await self._make_room(turn, window.message_budget(min(refused, size or refused)))
                if changed and (self._overflows == 1 or window.estimate() < refused):
                    return True
        window.forget_size()  # Smaller requests were refused too, so the refusals do not show the window's size.
        self._overflows = 0
        return False

    async def command(self, turn: Turn, focus: str) -> str:
        window, messages = self._window, self._log.history.messages
        if not messages:
            return "There is nothing to compact yet."
        before = window.estimate()
        try:
            budget = window.message_budget(await window.size() or max(window.used(), NOMINAL_WINDOW))
            budget = min(budget, await self._budget())
            if not (plan := CompactionPlan.of(messages, budget)).old:
                return "There is nothing to compact yet."
            await self._summarise(turn, plan, budget, focus, may_fail=True)
            await self._show_usage()
        except (ModelError, GalleyError) as error:
            return f"The conversation is as it was, because the summary failed. {error}"
        return f"Compacted the context from about {before:,} tokens to about {window.estimate():,}."

    async def _budget(self) -> int:
        return max((await self._thresholds.current()).tokens - self._window.preamble(), SMALLEST_BUDGET)

    def _would_summarise_in_vain(self, turn: Turn, size: int, budget: int) -> bool:
        """Whether the last summary made room for only one step, because most of the window is not the messages'."""
        if self._summarised_at is None or turn.steps > self._summarised_at + 1 or not is_crowded(self._window, size):
            return False
        plan = CompactionPlan.of(self._log.history.messages, budget)
        return not self._cuts_to_fit(budget) and self._needs_summary(plan, budget)

    def _cuts_to_fit(self, budget: int) -> list[Masking]:
        return cuts_to_fit(self._log.history.messages, self._window.used() - self._window.preamble(), budget)

    def _restate(self, budget: int) -> None:
        for hook in self._hooks:
            for note in hook.restate(int(budget * RESTATED)):
                self._log.append_if_new(note)

    def _needs_summary(self, plan: CompactionPlan, budget: int) -> bool:
        """False if masking frees enough, or if no message is old enough to be summarised."""
        messages, maskings = self._log.history.messages, plan.maskings()
        share_left = message_tokens(masked(messages, maskings)) / message_tokens(messages)
        size_left = share_left * (self._window.used() - self._window.preamble())
        return bool(plan.old) and not (maskings and size_left <= AFTER_MASKING * budget)

    async def _make_room(self, turn: Turn, budget: int) -> bool:
        """Returns False if there is nothing that could be taken out."""
        plan = CompactionPlan.of(self._log.history.messages, budget)
        if cuts := self._cuts_to_fit(budget):
            for cut in cuts:
                self._log.append(cut)
        elif self._needs_summary(plan, budget):
            await self._summarise(turn, plan, budget, focus="", may_fail=False)
            self._summarised_at = turn.steps
            if _drops_unsent_prompt(plan):
                problem = f"This prompt is too large for {self._model.current.id}, which gets only part of it."
                self._emit(Notice(f"{problem} Put long text in a file, which it can read in parts."))
        elif maskings := plan.maskings():
            for masking in maskings:
                self._log.append(masking)
            self._restate(budget)
        else:
            return False
        await self._show_usage()
        return True

    async def _summarise(self, turn: Turn, plan: CompactionPlan, budget: int, focus: str, may_fail: bool) -> None:
        log, name = self._log, f"compaction_{secrets.token_hex(8)}"
        builder = SummaryBuilder(log, plan, budget, self._model)
        self._emit(Compacting(name, "in_progress"))
        try:
            summary = await self._ask_for_summary(turn, plan, builder, focus, may_fail)
        except (Exception, asyncio.CancelledError) as error:
            self._emit(Compacting(name, "cancelled" if isinstance(error, asyncio.CancelledError) else "failed"))
            raise
        # Nothing is awaited from here on, so a cancel finds the context either as it was or wholly changed.
        lasting = [topic for hook in self._hooks for topic in hook.lasting_topics if topic in log.history.note_values]
        compaction = builder.compaction(summary)
        for entry in (*plan.cuts, compaction):
            log.append(entry)
        # The summary may have replaced these notes, and their hooks do not run again before the request.
        for topic in lasting:
            if topic not in log.history.note_values:
                log.append(builder.last_note(topic))
        self._restate(budget)
        self._emit(Compacting(name, "completed", compaction.summary))

    async def _ask_for_summary(
        self, turn: Turn, plan: CompactionPlan, builder: SummaryBuilder, focus: str, may_fail: bool
    ) -> str:
        """If the model fails, this raises where `may_fail`, and otherwise returns an excerpt in place of a summary."""
        if not builder.has_steps:
            return builder.excerpt()
        wish = focus and render("summarise_focus", __file__, focus=focus)
        task = self._prompts.render("summarise", __file__, words=builder.summary_tokens // 2, focus=wish)
        try:
            if summary := await ask_about(self._model, self._log.history, task, turn.spend, first=len(plan.old)):
                return summary
            raise ModelError(f"{self._model.current.id} wrote no summary.")
        except ModelError as error:
            if may_fail:
                raise
            self._emit(Notice(f"The summary failed, so an excerpt of the earlier steps stands in for it. {error}"))
            return builder.excerpt()

    async def _show_usage(self) -> None:
        if size := await self._window.size():
            self._emit(ContextUsed(self._window.used(), size, self._log.history.spend.cost))


def _drops_unsent_prompt(plan: CompactionPlan) -> bool:
    """Whether a prompt or an attachment that the model has not seen yet is among the messages to be summarised."""
    if any(isinstance(message, AssistantMessage) for message in plan.recent):
        return False
    unsent = takewhile(lambda message: not isinstance(message, AssistantMessage), reversed(plan.old))
    return any(isinstance(message, UserMessage) for message in unsent)


FEATURE = Feature(setup, in_subagents=True)
