"""Decides which messages stay in a conversation that is too large, and builds the one that replaces the others."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ....prompts.builder import render
from ....providers.messages import AssistantMessage, Message, ToolCall, ToolMessage, UserMessage
from ....providers.tokens import BYTES_PER_TOKEN, clip, message_tokens, text_tokens
from ....tools.files.pages import shorten_page
from ....tools.habits import own_name
from ...core.model import ModelAccess
from ...core.side_call import as_text, transcript
from ...log.entries import Compaction, Masking, Note, Prompt, Reply, Result, Withdrawal
from ...log.log import History, Log, branch

# Shares of the budget for messages.
RECENT = 0.25  # For the messages that are kept as they are.
SPARED = 0.1  # For the latest of the older results, which are not masked with the rest.
LAST_STEP = 0.8  # The model has yet to act on the last step, so that is kept even if little else can be.
LAST_RESULTS = 0.4  # For the results of the last step, which are cut to fit.
SMALLEST_PAGE = 0.15  # With less room than this for the last results, older messages must give way.
FREE_ROOM_USED = 0.8  # The share of the free room that the last results may fill.
# In a large window, those two shares are capped. All that stays is sent once more at the full price.
MAX_RECENT_TOKENS, MAX_SPARED_TOKENS = 40_000, 16_000
MAX_QUOTE_TOKENS, MAX_SUMMARY_TOKENS, MAX_FILE_LIST_TOKENS = 20_000, 4000, 2000
SHORTEST_QUOTE = 50  # Tokens. Less of a message is not worth quoting.


@dataclass(frozen=True, slots=True)
class CompactionPlan:
    old: list[Message]  # These may be masked or summarised.
    recent: list[Message]  # These stay, as they are after the cuts.
    cuts: list[Masking]  # These shorten the results of the last step, where they are too large.
    budget: int

    @classmethod
    def of(cls, messages: Sequence[Message], budget: int) -> "CompactionPlan":
        last_step = _last_step(messages)
        cuts = _cuts(messages[last_step:], int(budget * LAST_RESULTS))
        after = masked(messages, cuts)
        start = _start_of_recent(after, last_step, budget)
        return cls(after[:start], after[start:], cuts, budget)

    def maskings(self) -> list[Masking]:
        """The cuts, and one more entry that masks the old results, except for some small and recent ones."""
        text = render("masked", __file__)
        worthwhile, spare = 2 * text_tokens(text), min(SPARED * self.budget, MAX_SPARED_TOKENS)
        old: list[str] = []
        for message in reversed(self.old):
            if isinstance(message, ToolMessage) and (size := message_tokens([message])) > worthwhile:
                if size <= spare:
                    spare -= size
                else:
                    old.append(message.call_id)
        return [*self.cuts, Masking(tuple(reversed(old)), text)] if old else self.cuts


def masked(messages: Sequence[Message], maskings: Sequence[Masking]) -> list[Message]:
    """The messages as they would be after these maskings."""
    trial = History(messages=list(messages))
    for masking in maskings:
        trial.apply(masking)
    return trial.messages


def cuts_to_fit(messages: Sequence[Message], taken: int, budget: int) -> list[Masking]:
    """The cuts with which the last results fit beside all else. There are none if too little of them would be left."""
    step = messages[_last_step(messages) :]
    room = FREE_ROOM_USED * (budget - taken + message_tokens(it for it in step if isinstance(it, ToolMessage)))
    return _cuts(step, int(min(room, LAST_RESULTS * budget))) if room >= SMALLEST_PAGE * budget else []


def _last_step(messages: Sequence[Message]) -> int:
    return next((index for index in reversed(range(len(messages))) if isinstance(messages[index], AssistantMessage)), 0)


def _shortened(result: ToolMessage, call: ToolCall | None, tokens: int) -> str:
    """A page of `read` becomes a shorter page. Any other result loses its middle."""
    if call and own_name(call.name) == "read":
        column = re.search(r'"column":\s*([1-9]\d{0,9})', call.arguments)
        if page := shorten_page(result.text, tokens * BYTES_PER_TOKEN, int(column[1]) if column else 1):
            return page
    advice = render("result_cut", __file__)
    return f"{clip(result.text, tokens - 2 * text_tokens(advice))}\n{advice}"


def _cuts(step: Sequence[Message], tokens: int) -> list[Masking]:
    """Each result gets an equal share of the tokens, and what a small one does not need goes to the larger ones."""
    results = sorted((it for it in step if isinstance(it, ToolMessage)), key=lambda it: message_tokens([it]))
    calls = {call.id: call for it in step if isinstance(it, AssistantMessage) for call in it.tool_calls}
    cuts: list[Masking] = []
    for index, result in enumerate(results):
        size, share = message_tokens([result]), tokens // (len(results) - index)
        if size > share:
            cuts.append(Masking((result.call_id,), _shortened(result, calls.get(result.call_id), share)))
        tokens -= min(size, share)
    return cuts


def _start_of_recent(messages: Sequence[Message], last_step: int, budget: int) -> int:
    """The index of the first message that stays. It never falls between a call and its result."""
    allowance = min(RECENT * min(budget, message_tokens(messages)), MAX_RECENT_TOKENS)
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


class SummaryBuilder:
    """Adds to the model's summary what no summary may lose: the user's own words, and the files that were used."""

    def __init__(self, log: Log, plan: CompactionPlan, budget: int, model: ModelAccess) -> None:
        self._entries = [record.entry for record in branch(log.records)]
        self._plan, self._with_transcripts = plan, model.with_transcripts
        self._spare = budget - message_tokens(plan.recent)
        self.summary_tokens = min(self._spare // 6, MAX_SUMMARY_TOKENS)

    @property
    def has_steps(self) -> bool:
        return any(isinstance(entry, Reply) for entry in self._entries)

    def compaction(self, summary: str) -> Compaction:
        summary = clip(summary, self.summary_tokens)
        # If no message stays, the quotes may be all that the model sees of the newest prompt, so they get more.
        quotes = self._prompts(min(self._spare // 3, MAX_QUOTE_TOKENS) if self._plan.recent else self._spare // 2)
        files = self._files(min(self._spare // 16, MAX_FILE_LIST_TOKENS))
        text = render("compacted", __file__, summary=summary, files=files or "None.", words=quotes or "None.")
        return Compaction(UserMessage.of(text), len(self._plan.recent), summary)

    def excerpt(self) -> str:
        """What stands in for a summary that the model did not write: the previous summary, and the steps since."""
        previous = next((entry for entry in reversed(self._entries) if isinstance(entry, Compaction)), None)
        old = self._with_transcripts(self._plan.old)
        if not previous:
            return transcript(old, self.summary_tokens)
        half = self.summary_tokens // 2 - 1
        return f"{clip(previous.summary, half)}\n\n{transcript(old[1:], half)}"

    def last_note(self, topic: str) -> Note:
        return next(entry for entry in reversed(self._entries) if isinstance(entry, Note) and entry.topic == topic)

    def _prompts(self, tokens: int) -> str:
        prompts: list[UserMessage] = []
        for entry in self._entries:
            if isinstance(entry, Prompt):
                prompts.append(entry.message)
            elif isinstance(entry, Withdrawal):
                del prompts[-1:]
        kept = set(map(id, self._plan.recent))
        dropped = self._with_transcripts([prompt for prompt in prompts if id(prompt) not in kept])
        return _quote([as_text(prompt) for prompt in dropped if isinstance(prompt, UserMessage)], tokens)

    def _files(self, tokens: int) -> str:
        """Changed files come before those that were only read, and within each group the latest come first."""
        changed: dict[str, bool] = {}
        for entry in reversed(self._entries):
            if isinstance(entry, Result) and not entry.message.is_error:
                for file in (*entry.face.diffs, *entry.face.locations):
                    changed[file.path] = changed.get(file.path) or entry.face.kind == "edit"
        lines: list[str] = []
        for path in sorted(changed, key=lambda path: not changed[path]):
            line = f"- {path} ({'changed' if changed[path] else 'read'})"
            if (tokens := tokens - text_tokens(line)) < 0:
                return "\n".join([*lines, f"- and {len(changed) - len(lines)} more"])
            lines.append(line)
        return "\n".join(lines)


def _quote(texts: Sequence[str], tokens: int) -> str:
    """The tokens go first to the newest text, then to the oldest, which often sets the task, then to the others."""
    quotes = [f"<user>\n{text}\n</user>" for text in texts]
    indexes = range(len(quotes))
    still_wanted = sum(map(text_tokens, quotes))
    chosen: dict[int, str] = {}
    for index in dict.fromkeys([*indexes[-1:], *indexes[:1], *reversed(indexes)]):
        if tokens < SHORTEST_QUOTE:
            break
        still_wanted -= text_tokens(quotes[index])
        # Up to a third is held back, so that one long paste cannot crowd out all the short instructions.
        chosen[index] = clip(quotes[index], max(tokens - min(still_wanted, tokens // 3), SHORTEST_QUOTE))
        tokens -= text_tokens(chosen[index])
    missing = [f"[{len(quotes) - len(chosen)} more did not fit.]"] if len(chosen) < len(quotes) else []
    return "\n".join([*(chosen[index] for index in sorted(chosen)), *missing])
