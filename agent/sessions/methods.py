"""What a feature needs to write an extension method, without knowing ACP.

A handler is `async def name(host: Host, request: SomeParams) -> JsonObject`. The type of `request` checks the
parameters, and a GalleyError becomes the client's error.
"""

from typing import Protocol

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from ...tools.base import JsonObject, ToolResult
from ...tools.secrets import Secrets
from ..core.calls import media_of
from .manager import SessionManager
from .session import Session


class Params(BaseModel):
    """A field such as `session_id` is `sessionId` on the wire."""

    model_config = ConfigDict(alias_generator=to_camel, defer_build=True, strict=True)


class InSession(Params):
    session_id: str


class Host(Protocol):
    @property
    def manager(self) -> SessionManager: ...

    async def session(self, session_id: str) -> Session:
        """A session that the calling client has opened. Raises an UnknownSessionError for any other."""
        ...


def content_of(result: ToolResult, secrets: Secrets) -> list[JsonObject]:
    """A tool's result as content blocks."""
    images = ({"type": "image", "mimeType": image.media_type, "data": image.data} for image in media_of(result))
    return [{"type": "text", "text": secrets.hide(result.text)}, *images]
