"""A prompt is answered once it is in the conversation, and gets there once however often it is sent."""

import asyncio

from acp import schema
from pydantic import Field

from ...sessions.session import Session
from ..v1.client import Client
from ..v1.prompts import read_prompt


class PromptRequest(schema.PromptRequest):
    key: str | None = Field(None, alias="idempotencyKey", min_length=1, max_length=255)


async def insert(session: Session, request: PromptRequest, client: Client) -> str:
    """Returns the id of the prompt's message."""
    if request.key and (earlier := await session.find_submitted(request.key)):
        return earlier
    turn = session.submit(*read_prompt(request.prompt), key=request.key)
    while True:
        try:
            await session.wait_until_begun(turn)
            return turn.id
        except asyncio.CancelledError:
            if client.is_gone:
                raise
            turn.cancel()  # The client has sent $/cancel_request.
