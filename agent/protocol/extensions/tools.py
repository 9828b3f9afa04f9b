"""Extension methods that let a client use a session's tools, and set its lasting permissions."""

import asyncio
import json
from typing import Literal

from acp import RequestError
from pydantic import Field

from ....providers.messages import ToolCall
from ...config.settings import RuleText
from ...sessions.methods import InSession, content_of
from ..client import Client
from ..content import Message


class Call(InSession):
    name: str
    arguments: Message = Field(default={})


class Permission(InSession):
    rule: RuleText
    effect: Literal["allow", "deny", "none"]


async def list_tools(client: Client, request: InSession) -> Message:
    specs = await (await client.session(request.session_id)).tools()
    return {
        "tools": [
            {"name": spec.name, "description": spec.description, "kind": spec.kind, "inputSchema": spec.parameters}
            for spec in specs
        ]
    }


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
