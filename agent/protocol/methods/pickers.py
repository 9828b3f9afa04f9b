"""The methods with which an editor sets a session's mode, model or thought level."""

from acp import schema

from ...sessions.methods import InSession
from ..client import Client
from ..content import Message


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
