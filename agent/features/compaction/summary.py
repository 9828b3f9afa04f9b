"""Builds the message that replaces the old part of a conversation.

It holds the model's summary, and two things that are taken from the log so that no summary can lose them: the user's
own words, and the files that were read or changed.
"""

from collections.abc import Sequence

from ....prompts.builder import renderer
from ....providers.messages import UserMessage
from ....providers.tokens import clip, message_tokens, text_tokens
from ...core.side_call import as_text, transcript
from ...log.entries import Compaction, Note, Prompt, Reply, Result, Withdrawal
from ...log.log import Log, branch
from .plan import CompactionPlan

MAX_QUOTE_TOKENS, MAX_SUMMARY_TOKENS, MAX_FILE_LIST_TOKENS = 20_000, 4000, 2000
SHORTEST_QUOTE = 50  # Tokens. Less of a message is not worth quoting.

render = renderer(__file__)


class SummaryBuilder:
    def __init__(self, log: Log, plan: CompactionPlan, budget: int) -> None:
        self._entries = [record.entry for record in branch(log.records)]
        self._plan = plan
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
        text = render("compacted", summary=summary, files=files or "None.", words=quotes or "None.")
        return Compaction(UserMessage.of(text), len(self._plan.recent), summary)

    def excerpt(self) -> str:
        """What stands in for a summary that the model did not write: the previous summary, and the steps since."""
        previous = next((entry for entry in reversed(self._entries) if isinstance(entry, Compaction)), None)
        if not previous:
            return transcript(self._plan.old, self.summary_tokens)
        half = self.summary_tokens // 2 - 1
        return f"{clip(previous.summary, half)}\n\n{transcript(self._plan.old[1:], half)}"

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
        return _quote([as_text(prompt) for prompt in prompts if id(prompt) not in kept], tokens)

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
