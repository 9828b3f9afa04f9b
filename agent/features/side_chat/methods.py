"""The extension methods of the side chat."""

from pydantic import Field

from ....tools.base import JsonObject
from ...sessions.methods import Host, InSession
from . import SideChat


class Start(InSession):
    text: str = Field(pattern=r"\S")


async def start(host: Host, request: Start) -> JsonObject:
    session = await host.session(request.session_id)
    answer = await session.find(SideChat).ask_now(host, session.secrets.hide(request.text))
    return {"stopReason": "cancelled" if answer is None else "end_turn", "text": answer or ""}


async def cancel(host: Host, request: InSession) -> JsonObject:
    (await host.session(request.session_id)).find(SideChat).cancel(host)
    return {}
