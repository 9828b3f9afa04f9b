"""Tells the user how full the context is and what the session has cost: after each reply, and on /usage."""

from ...providers.messages import AssistantMessage
from ..base.events import ContextUsed, Listener, Notice
from ..base.outcome import Spend
from ..base.text import bullets
from ..core.feature import Command, Feature, Hook, ModelAccess, Part, Phase, SessionContext, Turn
from ..log.log import Log


def setup(context: SessionContext) -> list[Part]:
    reporter = UsageReporter(context.model, context.log, context.emit)
    return [reporter, Command("usage", "Show the context, the tokens and the cost so far", reporter.command)]


class UsageReporter(Hook):
    phase = Phase.CHECK

    def __init__(self, model: ModelAccess, log: Log, emit: Listener) -> None:
        self._model, self._window, self._log, self._emit = model, model.window, log, emit
        self._warned: set[str] = set()  # The models whose window the user was told is not known.

    async def after_reply(self, turn: Turn, reply: AssistantMessage) -> None:
        if size := await self._window.size():
            used = reply.usage.total if reply.usage else self._window.used()
            self._emit(ContextUsed(used, size, self._log.history.spend.cost))
        elif (model := self._model.current).id not in self._warned:
            self._warned.add(model.id)
            table = f'[providers.{model.endpoint.name}.models."{model.name}"]'
            advice = f"To see how full it is, set context_window under {table} in the config file."
            self._emit(Notice(f"The context window of {model.id} is not known. {advice}"))

    async def context_now(self) -> ContextUsed | None:
        """None if the size of the window is not known."""
        size = await self._window.size()
        return ContextUsed(self._window.used(), size, self._log.history.spend.cost) if size else None

    async def command(self, turn: Turn, argument: str) -> str:
        used, size = self._window.used(), await self._window.size()
        share = f"of {size:,} ({used / size:.0%})" if size else "of a window that is not known"
        return bullets([f"Context: about {used:,} tokens {share}", *_describe(self._log.history.spend)])


def _describe(spend: Spend) -> list[str]:
    if not (spend.sources or spend.usage):
        return ["No model has been called yet."]
    tokens, shares = "not reported", list[str]()
    if usage := spend.usage:
        cache = {"read from": usage.cache_read, "written to": usage.cache_write}
        cached = "".join(f", {count:,} {how} the cache" for how, count in cache.items() if count)
        tokens = f"{usage.input:,} in, {usage.output:,} out{cached}"
        tokens += ", partly estimated, since a reply broke off" if usage.estimated else ""
        if usage.cache_read is not None and (sent := usage.total - usage.output):
            shares.append(f"Cache: {usage.cache_read / sent:.0%} of the input was read from it")
    source = "estimated" if spend.cost_source == "estimated" else "as the provider reports it"
    cost = "not known, since a model has no price" if spend.cost is None else f"${spend.cost:.4f}, {source}"
    return [f"Tokens: {tokens}", *shares, f"Cost: {cost}"]


FEATURE = Feature(setup)
