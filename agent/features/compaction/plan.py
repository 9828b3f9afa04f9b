"""Decides which messages stay in a conversation that has grown too large."""

from collections.abc import Sequence
from dataclasses import dataclass

from ....prompts.builder import renderer
from ....providers.messages import AssistantMessage, Message, ToolMessage
from ....providers.tokens import clip, message_tokens, text_tokens
from ...log.entries import Masking
from ...log.log import History

# Shares of the budget for messages.
RECENT = 0.25  # For the messages that are kept as they are.
LAST_STEP = 0.8  # The model has yet to act on the last step, so that is kept even if little else can be.
LAST_RESULTS = 0.4  # For the results of the last step, which are cut to fit.

render = renderer(__file__)


@dataclass(frozen=True, slots=True)
class CompactionPlan:
    old: list[Message]  # These may be masked or summarised.
    recent: list[Message]  # These stay, as they are after the cuts.
    cuts: list[Masking]  # These shorten the results of the last step, where they are too large.

    @classmethod
    def of(cls, messages: Sequence[Message], budget: int) -> "CompactionPlan":
        replies = (index for index in reversed(range(len(messages))) if isinstance(messages[index], AssistantMessage))
        last_step = next(replies, 0)
        cuts = _cuts(messages[last_step:], int(budget * LAST_RESULTS))
        after = masked(messages, cuts)
        start = _start_of_recent(after, last_step, budget)
        return cls(after[:start], after[start:], cuts)

    def maskings(self) -> list[Masking]:
        """The cuts, and one more entry that masks every old result which is large enough to be worth it."""
        text = render("masked")
        worthwhile = 2 * text_tokens(text)
        old = tuple(it.call_id for it in self.old if isinstance(it, ToolMessage) and message_tokens([it]) > worthwhile)
        return [*self.cuts, Masking(old, text)] if old else self.cuts


def masked(messages: Sequence[Message], maskings: Sequence[Masking]) -> list[Message]:
    """The messages as they would be after these maskings."""
    trial = History(messages=list(messages))
    for masking in maskings:
        trial.apply(masking)
    return trial.messages


def _cuts(step: Sequence[Message], tokens: int) -> list[Masking]:
    """Each result gets an equal share of the tokens, and what a small one does not need goes to the larger ones."""
    results = sorted((it for it in step if isinstance(it, ToolMessage)), key=lambda it: message_tokens([it]))
    cuts: list[Masking] = []
    for index, result in enumerate(results):
        size, share = message_tokens([result]), tokens // (len(results) - index)
        if size > share:
            advice = render("result_cut")
            cuts.append(Masking((result.call_id,), f"{clip(result.text, share - 2 * text_tokens(advice))}\n{advice}"))
        tokens -= min(size, share)
    return cuts


def _start_of_recent(messages: Sequence[Message], last_step: int, budget: int) -> int:
    """The index of the first message that stays. It never falls between a call and its result."""
    allowance = RECENT * min(budget, message_tokens(messages))
    start, size = len(messages), 0
    without_call: set[str] = set()  # The results whose calls are in an earlier message.
    for index in reversed(range(len(messages))):
        size += message_tokens([message := messages[index]])
        if size > (LAST_STEP * budget if index >= last_step else allowance):
            break
        if isinstance(message, ToolMessage):
            without_call.add(message.call_id)
        elif isinstance(message, AssistantMessage):
            without_call -= {call.id for call in message.tool_calls}
        if not without_call:
            start = index
    return start
