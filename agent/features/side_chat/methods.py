"""The extension methods of the side chat."""

from typing import Literal

from pydantic import Field

from ...sessions.methods import Host, InSession, Reply
from . import SideChat


class Start(InSession):
    text: str = Field(pattern=r"\S", max_length=16 << 20)
    remember: bool = False


class SideAnswer(Reply):
    stop_reason: Literal["end_turn", "cancelled"]
    text: str


async def start(host: Host, request: Start) -> SideAnswer:
    """Asks a side question as `/btw` does, but also works during a turn.

    With `remember`, the model also sees the last 20 that this client has asked that way, with their answers, until
    `side-chat/dispose`. Each client can ask one at a time, and only the cost is stored.
    """
    session = await host.session(request.session_id)
    answer = await session.find(SideChat).ask_now(host, session.secrets.hide(request.text), request.remember)
    return SideAnswer(stop_reason="cancelled" if answer is None else "end_turn", text=answer or "")


async def cancel(host: Host, request: InSession) -> Reply:
    """Cancels this client's side question, whose `side-chat/start` is then answered as `cancelled`."""
    (await host.session(request.session_id)).find(SideChat).cancel(host)
    return Reply()


async def dispose(host: Host, request: InSession) -> Reply:
    """Ends this client's side chat: cancels a running question, and forgets the earlier questions and answers."""
    (await host.session(request.session_id)).find(SideChat).dispose(host)
    return Reply()
