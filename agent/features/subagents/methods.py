"""The extension method with which a client completes `@NAME`."""

from ...sessions.methods import Host, InSession, Reply
from .roster import Roster


class AgentMention(Reply):
    name: str
    description: str


class AgentMentions(Reply):
    agents: list[AgentMention]


async def list_mentions(host: Host, request: InSession) -> AgentMentions:
    """Lists the agents that `@NAME` can call."""
    found = await (await host.session(request.session_id)).find(Roster).found()
    return AgentMentions(
        agents=[AgentMention(name=it.name, description=it.description) for it in found.agents.values()]
    )
