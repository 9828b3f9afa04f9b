"""The `web_search` tool, which searches through SearXNG, or else through the vendor of the current model."""

import asyncio
from importlib import import_module

from ....providers.dialects.search import can_search
from ....providers.errors import ModelError
from ....tools.base import Action, Tool
from ....tools.secrets import Secrets
from ....tools.web.search import Findings, WebSearchTool
from ...base.errors import GalleyError
from ...base.outcome import Spend
from ...core.feature import Feature, Hook, ModelAccess, Part, Phase, SessionContext, Turn
from ...permissions.rules import Rulebook


def setup(context: SessionContext) -> list[Part]:
    searxng_url = context.config.settings.search.searxng_url
    search = WebSearch(searxng_url, context.model, context.access.policy.rules, context.secrets)
    return [search.tool, search]


class WebSearch(Hook):
    phase = Phase.CONTEXT

    def __init__(self, searxng_url: str | None, model: ModelAccess, rules: Rulebook, secrets: Secrets) -> None:
        self.tool = WebSearchTool(self._search, secrets)
        self._searxng_url, self._model, self._rules = searxng_url, model, rules
        self._began_denied = bool(rules.of("deny", "search"))
        self._spend: Spend | None = None

    async def offer_tools(self, tools: list[Tool]) -> list[Tool]:
        """A subagent gets a tool of its own, which asks its own model, whether or not its parent has one."""
        if not self._can_work():
            return [tool for tool in tools if not isinstance(tool, WebSearchTool)]
        if all(tool.spec.name != self.tool.spec.name for tool in tools):
            return [*tools, self.tool]
        return [self.tool if isinstance(tool, WebSearchTool) else tool for tool in tools]

    async def before_tool(self, turn: Turn, action: Action) -> None:
        self._spend = turn.spend  # A tool is not told which turn calls it.

    def _can_work(self) -> bool:
        # After an "always reject" the tool stays for this session, since to remove it would break the prompt cache.
        if self._began_denied and self._rules.of("deny", "search"):
            return False
        try:
            return bool(self._searxng_url) or can_search(self._model.current.endpoint)
        except (GalleyError, ModelError):  # A client may list and call tools while no model is set up.
            return False

    async def _search(self, query: str) -> Findings:
        if not self._searxng_url:
            from . import vendor

            return await vendor.search(self._model, query, self._spend)
        await asyncio.to_thread(import_module, "httpx2")  # It is slow to import.
        from ....tools.web import searxng

        return await searxng.search(self._searxng_url, query)


FEATURE = Feature(setup, in_subagents=True)
