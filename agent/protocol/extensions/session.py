"""Extension methods that describe, export, import, truncate or move a session, and that use its tools."""

import asyncio
import json
from typing import Literal

from acp import RequestError
from pydantic import Field

from ....providers.messages import ToolCall
from ....tools.base import ToolSpec
from ...base.errors import UsageError
from ...base.outcome import token_counts
from ...config.settings import RuleText
from ...core.options import existing_folder
from ...log.entries import Instructions
from ...log.export import to_json
from ...sessions.methods import InSession, Params, content_of
from ..client import Client
from ..content import Message

PREVIEW = 200  # Characters of each user message that `info` shows.


class Import(Params):
    document: str
    cwd: str | None = None


class Truncate(InSession):
    message_id: str


class SetSystemPrompt(InSession):
    text: str
    mode: Literal["append", "override"] = "append"


class Move(InSession):
    cwd: str


async def info(client: Client, request: InSession) -> Message:
    session = await client.session(request.session_id)
    (title, spend, user_messages), now = session.info(), session.choices
    return {
        "sessionId": session.id,
        "title": title,
        "cwd": session.roots[0],
        "additionalDirectories": list(session.roots[1:]),
        "mode": now.mode,
        "model": now.model,
        "thoughtLevel": now.thought_level,
        "busy": session.is_busy,
        "usage": token_counts(spend.usage),
        "cost": spend.cost,
        "userMessages": [{"messageId": it.message_id, "text": it.message.text[:PREVIEW]} for it in user_messages],
    }


async def list_commands(client: Client, request: InSession) -> Message:
    commands = (await client.session(request.session_id)).commands
    return {"commands": [{"name": it.name, "description": it.description, "hint": it.hint} for it in commands]}


async def export(client: Client, request: InSession) -> Message:
    store = client.manager.stored.store
    return {"document": await asyncio.to_thread(lambda: to_json(store.read(request.session_id)))}


async def import_(client: Client, request: Import) -> Message:
    cwd = None if request.cwd is None else existing_folder("cwd", request.cwd)
    document = request.document.encode(errors="replace")
    return {"sessionId": await asyncio.to_thread(client.manager.stored.import_, document, cwd=cwd)}


async def truncate(client: Client, request: Truncate) -> Message:
    (await client.session(request.session_id)).truncate(request.message_id)
    return {}


async def set_system_prompt(client: Client, request: SetSystemPrompt) -> Message:
    if request.mode == "override" and not request.text.strip():
        raise UsageError("An override needs some text. To go back to Galley's own prompt, append an empty text.")
    session = await client.session(request.session_id)
    session.set_instructions(Instructions(request.text, override=request.mode == "override"))
    return {}


async def move(client: Client, request: Move) -> Message:
    session = await client.manager.move(await client.session(request.session_id), request.cwd)
    client.follow(session)
    return {"cwd": session.roots[0]}


class Call(InSession):
    name: str
    arguments: Message = Field(default={})


class Permission(InSession):
    rule: RuleText
    effect: Literal["allow", "deny", "none"]


async def list_tools(client: Client, request: InSession) -> Message:
    specs = await (await client.session(request.session_id)).tools()
    return {"tools": [*map(_describe_tool, specs)]}


def _describe_tool(spec: ToolSpec) -> Message:
    return {"name": spec.name, "description": spec.description, "kind": spec.kind, "inputSchema": spec.parameters}


async def call(client: Client, request: Call) -> Message:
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
    return {"toolCallId": tool_call.id, "content": content, "isError": result.is_error, "exitCode": result.exit_code}


async def set_permission(client: Client, request: Permission) -> Message:
    session = await client.session(request.session_id)
    answers = await session.set_permission(request.rule, None if request.effect == "none" else request.effect)
    return {wanted: [rule for effect, rule in answers if effect == wanted] for wanted in ("allow", "deny")}
