"""Subagents: the `task` tool, the user's own agents, /agents, and `@NAME` in a prompt."""

from functools import partial

from ...core.executor import run_call
from ...core.feature import Command, Feature, Part, SessionContext
from ...core.prompts import Prompts
from ...core.sources.agents import find_agents
from ...core.sources.search import Search
from ...core.system_prompt import SystemPrompt
from .mentions import Mentions
from .roster import Roster
from .task import Parent, Subagents


def setup(context: SessionContext) -> list[Part]:
    system_prompt = context.parts.find(SystemPrompt)
    assert system_prompt
    find = partial(find_agents, Search.of(context))
    roster = Roster(
        find, context.choices, context.model.models, context.parts.offered_tools, context.secrets, context.emit
    )
    mentions = Mentions(roster, partial(run_call, context, stored_as="own_call"), context.log, context.secrets)
    parent = Parent(
        context.for_subagent,
        system_prompt,
        context.log,
        context.emit,
        context.dialogs,
        context.parts.hooks,
        Prompts(context.parts),
    )
    subagents = Subagents(parent, roster, mentions)
    command = Command("agents", "List the agents that a job can be given to", roster.command)
    return [subagents.tool, subagents, roster, mentions, command]


FEATURE = Feature(setup, methods={"agent-mentions/list": ".methods:list_mentions"})
