"""Extension methods that describe, export, import, truncate or move a session."""

import asyncio
from typing import Literal

from ...base.errors import UsageError
from ...base.outcome import token_counts
from ...core.options import existing_folder
from ...log.entries import Instructions
from ...log.export import to_json
from ...sessions.methods import Host, InSession, Params
from ..lines import Message
from . import Extensions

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


async def info(host: Host, request: InSession) -> Message:
    session = await host.session(request.session_id)
    facts, now = session.info(), session.choices
    return {
        "sessionId": session.id,
        "title": facts.title,
        "cwd": session.roots[0],
        "additionalDirectories": list(session.roots[1:]),
        "mode": now.mode,
        "model": now.model,
        "thoughtLevel": now.thought_level,
        "busy": session.is_busy,
        "usage": token_counts(facts.spend.usage),
        "cost": facts.spend.cost,
        "userMessages": [{"messageId": it.message_id, "text": it.message.text[:PREVIEW]} for it in facts.user_messages],
    }


async def list_commands(host: Host, request: InSession) -> Message:
    commands = (await host.session(request.session_id)).commands
    return {"commands": [{"name": it.name, "description": it.description, "hint": it.hint} for it in commands]}


async def export(host: Host, request: InSession) -> Message:
    store = host.manager.stored.store
    return {"document": await asyncio.to_thread(lambda: to_json(store.read(request.session_id)))}


async def import_(host: Host, request: Import) -> Message:
    cwd = None if request.cwd is None else existing_folder("cwd", request.cwd)
    document = request.document.encode(errors="replace")
    return {"sessionId": await asyncio.to_thread(host.manager.stored.import_, document, cwd=cwd)}


async def truncate(host: Host, request: Truncate) -> Message:
    (await host.session(request.session_id)).truncate(request.message_id)
    return {}


async def set_system_prompt(host: Host, request: SetSystemPrompt) -> Message:
    if request.mode == "override" and not request.text.strip():
        raise UsageError("An override needs some text. To go back to Galley's own prompt, append an empty text.")
    session = await host.session(request.session_id)
    session.set_instructions(Instructions(request.text, override=request.mode == "override"))
    return {}


async def move(host: Extensions, request: Move) -> Message:
    session = await host.manager.move(await host.session(request.session_id), request.cwd)
    host.client.follow(session, replay=False)
    return {"cwd": session.roots[0]}
