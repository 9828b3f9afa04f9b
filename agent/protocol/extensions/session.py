"""Extension methods that describe, export, import, truncate or move a session."""

import asyncio
from typing import Literal

from ...base.errors import UsageError
from ...base.outcome import token_counts
from ...core.options import existing_folder
from ...log.entries import Instructions
from ...log.export import to_json
from ...sessions.methods import InSession, Params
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
