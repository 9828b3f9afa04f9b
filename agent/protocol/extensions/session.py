"""Extension methods that describe, export, truncate or move a session, and that use its tools."""

import asyncio
import json
from typing import Literal

from acp import RequestError
from pydantic import Field

from ....providers.messages import ToolCall, Usage
from ....tools.base import JsonObject, ToolKind
from ...base.errors import UsageError
from ...config.settings import RuleText
from ...log.entries import Instructions
from ...log.export import to_json
from ...sessions.methods import InSession, Reply, content_of
from .. import Message
from ..client import Client

PREVIEW = 200  # Characters of each user message that `info` shows.


class Truncate(InSession):
    message_id: str = Field(max_length=1000)


class SetSystemPrompt(InSession):
    text: str
    mode: Literal["append", "override"] = "append"


class SetProject(InSession):
    project: str | None = Field(max_length=200)


class Move(InSession):
    cwd: str


class TokenCounts(Reply):
    """Each count is null until a model has reported it."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_read_tokens: int | None = None
    cached_write_tokens: int | None = None
    total_tokens: int | None = None

    @classmethod
    def of(cls, usage: Usage) -> "TokenCounts":
        return cls(
            input_tokens=usage.input,
            output_tokens=usage.output,
            cached_read_tokens=usage.cache_read,
            cached_write_tokens=usage.cache_write,
            total_tokens=usage.total,
        )


class MessagePreview(Reply):
    message_id: str
    text: str


class SessionInfo(Reply):
    session_id: str
    title: str | None
    project: str | None
    cwd: str
    additional_directories: list[str]
    mode: str
    model: str | None
    thought_level: str
    busy: bool
    usage: TokenCounts
    cost: float | None
    user_messages: list[MessagePreview]


class SlashCommand(Reply):
    name: str
    description: str
    hint: str | None


class SlashCommands(Reply):
    commands: list[SlashCommand]


class Exported(Reply):
    document: str


class Moved(Reply):
    cwd: str


async def info(client: Client, request: InSession) -> SessionInfo:
    """Describes the session. The `text` of each of the user's messages is cut at 200 characters."""
    session = await client.session(request.session_id)
    now, spend, said = session.choices, session.spend, session.user_messages()
    return SessionInfo(
        session_id=session.id,
        title=session.title,
        project=session.project,
        cwd=session.roots[0],
        additional_directories=list(session.roots[1:]),
        mode=now.mode,
        model=now.model,
        thought_level=now.thought_level,
        busy=session.is_busy,
        usage=TokenCounts.of(spend.usage) if spend.usage else TokenCounts(),
        cost=spend.cost,
        user_messages=[MessagePreview(message_id=it.message_id, text=it.message.text[:PREVIEW]) for it in said],
    )


async def list_commands(client: Client, request: InSession) -> SlashCommands:
    """Lists the session's slash commands."""
    found = (await client.session(request.session_id)).commands
    return SlashCommands(
        commands=[SlashCommand(name=it.name, description=it.description, hint=it.hint) for it in found]
    )


async def export(client: Client, request: InSession) -> Exported:
    """Returns the JSON text that `galley sessions export` prints. The session does not have to be open."""
    store = client.manager.stored.store
    return Exported(document=await asyncio.to_thread(lambda: to_json(store.read(request.session_id))))


async def truncate(client: Client, request: Truncate) -> Reply:
    """Drops that user message and everything after it, and leaves the files as they are.

    Load the session to redraw it. It is refused during a turn.
    """
    (await client.session(request.session_id)).truncate(request.message_id)
    return Reply()


async def set_system_prompt(client: Client, request: SetSystemPrompt) -> Reply:
    """Replaces the text that the client gave for the system prompt.

    The new text lasts until a load gives another, and an empty text clears it. It is refused during a turn.
    """
    if request.mode == "override" and not request.text.strip():
        raise UsageError("An override needs some text. To go back to Galley's own prompt, append an empty text.")
    session = await client.session(request.session_id)
    session.set_instructions(Instructions(request.text, override=request.mode == "override"))
    return Reply()


async def set_project(client: Client, request: SetProject) -> Reply:
    """Gives the session a label by which a client can group it with others, or with null clears the label.

    The session does not have to be open.
    """
    await client.manager.set_project(request.session_id, request.project)
    return Reply()


async def move(client: Client, request: Move) -> Moved:
    """Reopens the session with the new folder's rules, trust and instructions, and in the same mode.

    Background jobs end, and later loads must give the new `cwd`. It is refused during a turn.
    """
    session = await client.manager.move(await client.session(request.session_id), request.cwd)
    client.follow(session)
    return Moved(cwd=session.roots[0])


class Call(InSession):
    name: str = Field(max_length=1000)
    arguments: Message = Field(default={})


class Permission(InSession):
    rule: RuleText
    effect: Literal["allow", "deny", "none"]


class ListedTool(Reply):
    name: str
    description: str
    kind: ToolKind
    input_schema: JsonObject


class Tools(Reply):
    tools: list[ListedTool]


class CallResult(Reply):
    tool_call_id: str
    content: list[JsonObject] = Field(description="ACP's content blocks: one of text, and then any images.")
    is_error: bool
    exit_code: int | None


class LastingAnswers(Reply):
    allow: list[str]
    deny: list[str]


async def list_tools(client: Client, request: InSession) -> Tools:
    """Lists the tools that the model could use now.

    With over 100 MCP tools it still lists each, and not the two through which the model finds and calls them.
    """
    specs = await (await client.session(request.session_id)).tools()
    tools = [
        ListedTool(name=it.name, description=it.description, kind=it.kind, input_schema=it.parameters) for it in specs
    ]
    return Tools(tools=tools)


async def call(client: Client, request: Call) -> CallResult:
    """Runs one of the session's tools, under its mode and rules. The model is not told of the call."""
    link, tool_call = await client.link(request.session_id), ToolCall(request.name, json.dumps(request.arguments))
    pending = link.session.call_tool(tool_call, client.seen)
    try:
        outcome = (await asyncio.shield(pending.turn.ended)).outcome
    except asyncio.CancelledError:
        if not client.is_gone:  # The client has sent $/cancel_request. A lost connection cancels nothing.
            pending.turn.cancel()
        raise
    await link.queue.flush()
    if outcome.error:
        raise outcome.error
    if outcome.reason == "cancelled":
        raise RequestError.request_cancelled()
    result = pending.result
    content = content_of(result, link.session.secrets)
    return CallResult(tool_call_id=tool_call.id, content=content, is_error=result.is_error, exit_code=result.exit_code)


async def set_permission(client: Client, request: Permission) -> LastingAnswers:
    """Stores a lasting answer for the project, or revokes one if `effect` is `none`.

    The rules in the config file do not change.
    """
    session = await client.session(request.session_id)
    answers = await session.set_permission(request.rule, None if request.effect == "none" else request.effect)
    allow, deny = ([rule for effect, rule in answers if effect == wanted] for wanted in ("allow", "deny"))
    return LastingAnswers(allow=allow, deny=deny)
