"""With many MCP tools, sends the model two tools that find and call them, in place of all their definitions.

A definition that is found stays in the conversation, and never joins the request's tools. Those come first in a
request, so each change to them would make the provider read the whole conversation again.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping

from ....providers.dialects.schemas import digest
from ....providers.messages import ToolCall, ToolMessage
from ....providers.tokens import text_tokens
from ....tools.base import Tool
from ....tools.mcp.search import defined_in, definition, search_tools
from ....tools.mcp.tools import ServerTool
from ....tools.secrets import Secrets
from ...base.cards import unwrap_mcp_call
from ...base.text import code
from ...core.feature import Hook, Phase, Turn
from ...log.entries import Note, Reply, Result
from ...log.log import Log, branch

MAX_SHOWN = 100  # MCP tools. With Galley's own, that is still under the 128 tools that some vendors take.
MAX_RESTATED = 25  # Definitions that are given again once a summary has removed them.
SERVERS_TOPIC = "mcp-servers"


class ToolSearch(Hook):
    """What has been found is derived from the log, so it follows an undo and survives a restart."""

    phase = Phase.CONTEXT
    lasting_topics = (SERVERS_TOPIC,)

    def __init__(self, tools: Callable[[], Awaitable[list[ServerTool]]], log: Log, secrets: Secrets) -> None:
        self._tools, self._log, self._secrets = tools, log, secrets
        self._offered: Mapping[str, ServerTool] = {}  # The MCP tools of the last request.

    def show_tools(self, tools: list[Tool]) -> list[Tool]:
        self._offered = {tool.name: tool for tool in tools if isinstance(tool, ServerTool)}
        if len(self._offered) <= MAX_SHOWN:
            return tools
        others = [tool for tool in tools if not isinstance(tool, ServerTool)]
        return [*others, *search_tools(list(self._offered.values()))]

    async def before_step(self, turn: Turn) -> None:
        """Tell the model which servers there are to search, whenever that changes."""
        if len(tools := await self._tools()) > MAX_SHOWN:
            counts = Counter(tool.server.name for tool in tools)
            servers = ", ".join(f"{code(name)} ({count})" for name, count in counts.items())
            text = f"mcp_search finds the tools of these MCP servers, which have this many each: {servers}."
            self._log.append_if_new(Note.of(text, SERVERS_TOPIC, servers))

    def rewrite_call(self, call: ToolCall) -> ToolCall:
        """This comes before the gate, the hooks and the card, so all of them see the real tool and its arguments."""
        real = unwrap_mcp_call(call)
        return real if real.name in self._offered else call

    def restate(self, tokens: int) -> list[Note]:
        """The definitions that the context has lost. Those that were found or called last get the room first."""
        if len(self._offered) <= MAX_SHOWN:
            return []
        in_context = {it for it in self._log.history.messages if isinstance(it, ToolMessage)}
        lost = [name for name, result in self._found().items() if name in self._offered and result not in in_context]
        notes: list[Note] = []
        for name in reversed(lost[-MAX_RESTATED:]):
            text = self._secrets.hide(definition(self._offered[name]))
            if (size := text_tokens(text)) <= tokens:
                tokens -= size
                note = f"mcp_search has found this tool:\n{text}"
            else:
                note = f"mcp_search has found the tool {name}. Search for that name to get its definition again."
            notes.append(Note.of(note, f"mcp-tool:{name}", digest(text)[:16]))
        return notes

    def _found(self) -> dict[str, ToolMessage]:
        """For each tool, the last result that defined it. The tool that was found or called last comes last."""
        searches: set[str] = set()
        found: dict[str, ToolMessage] = {}
        for record in branch(self._log.records):
            match record.entry:
                case Reply(message=reply):
                    searches = {call.id for call in reply.tool_calls if call.name == "mcp_search"}
                    for name in (call.name for call in map(unwrap_mcp_call, reply.tool_calls) if call.name in found):
                        found[name] = found.pop(name)
                case Result(message=result) if result.call_id in searches:
                    for name in reversed(defined_in(result.text)):  # The best match of a search counts as its last.
                        found.pop(name, None)
                        found[name] = result
                case _:
                    pass
        return found
