"""The methods that drive an open session: they start, steer and cancel a turn, and set the mode and the model."""

import asyncio
from collections.abc import Awaitable, Callable

from acp import schema
from pydantic import Field

from ...base.errors import GalleyError, UsageError
from ...base.outcome import STOP_REASONS
from ...core.turn import Turn
from ...sessions.methods import InSession
from .. import Message
from ..client import Client
from ..content import read_prompt, turn_ending

MAX_KEY = 255  # Characters.


class KeyedPrompt(schema.PromptRequest):
    key: str | None = Field(None, alias="idempotencyKey", min_length=1, max_length=MAX_KEY)


async def run_turn(client: Client, request: schema.PromptRequest) -> Message:
    """Replies when the turn has ended, and all of its updates have been sent.

    A prompt that is sent again with its key starts no second turn, and gets the reply of the first.
    """
    link, key = await client.link(request.session_id), _key_in_meta(request)
    link.announce_commands_again()
    match link.session.find_turn(key) if key else None:
        case Turn() as turn:
            pass
        case "failed":
            raise GalleyError("The turn failed while this client was not connected. Send the prompt again.")
        case str(reason):
            await link.queue.flush()
            return {"stopReason": STOP_REASONS[reason]}
        case _:
            turn = link.session.submit(*read_prompt(request), key=key)
    link.sent_by_client(turn.prompt)
    await _wait_for_turn(client, turn, link.queue.pause_after(turn.id).wait)
    report = turn.ended.result()
    if report.outcome.error:
        raise report.outcome.error
    return turn_ending(report)


def _key_in_meta(request: schema.PromptRequest) -> str | None:
    """Version 1 has no field for it."""
    match request.field_meta:
        case {"galley": {"idempotencyKey": str(key)}} if 0 < len(key) <= MAX_KEY:
            return key
        case {"galley": {"idempotencyKey": _}}:
            raise UsageError(f"_meta.galley.idempotencyKey must be a string of 1 to {MAX_KEY} characters.")
        case _:
            return None


async def start_turn(client: Client, request: KeyedPrompt) -> Message:
    """Replies once the prompt is in the conversation. A prompt that is sent again with its key is not added twice."""
    session = await client.session(request.session_id)
    if request.key and (earlier := await session.find_submitted(request.key)):
        return {"messageId": earlier}
    turn = session.submit(*read_prompt(request), key=request.key)
    await _wait_for_turn(client, turn, lambda: session.wait_until_begun(turn))
    return {"messageId": turn.id}


async def steer(client: Client, request: schema.PromptRequest) -> Message:
    """Adds a message to the running turn. This is not part of ACP, but other agents have the same method."""
    link, prompt = await client.link(request.session_id), read_prompt(request)
    if message := link.session.steer(*prompt):
        link.sent_by_client(message)
        return {"outcome": "injected"}
    match request.field_meta:
        case {"steering": {"idleBehavior": "promptRequired"}}:
            return {"outcome": "promptRequired", "reason": "noRunningTurn"}
        case _:
            link.sent_by_client(link.session.submit(*prompt).prompt)
            return {"outcome": "startedNewTurn"}


async def cancel(client: Client, request: schema.CancelNotification) -> Message:
    (await client.session(request.session_id)).cancel()
    return {}


async def _wait_for_turn(client: Client, turn: Turn, wait: Callable[[], Awaitable[object]]) -> None:
    """A `$/cancel_request` cancels the turn, and the wait goes on. A lost connection ends only the wait."""
    while True:
        try:
            await wait()
            return
        except asyncio.CancelledError:
            if client.is_gone:
                raise
            turn.cancel()


class SetModelRequest(InSession):
    model_id: str


async def set_option(client: Client, request: schema.SetSessionConfigOptionSelectRequest) -> Message:
    await _choose(client, request.session_id, request.config_id, request.value)
    return (await client.link(request.session_id)).forms.config_options()


async def set_mode(client: Client, request: schema.SetSessionModeRequest) -> Message:
    return await _choose(client, request.session_id, "mode", request.mode_id)


async def set_model(client: Client, request: SetModelRequest) -> Message:
    return await _choose(client, request.session_id, "model", request.model_id)


async def _choose(client: Client, session_id: str, option: str, value: str) -> Message:
    link = await client.link(session_id)
    link.session.choose(option, value)
    await link.queue.flush()  # The update that announces the choice is sent before the reply.
    return {}
