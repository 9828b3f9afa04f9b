"""What a feature needs to write an extension method, without knowing ACP.

A handler is `async def name(host: Host, request: SomeParams) -> SomeReply`. The type of `request` checks the
parameters, and a GalleyError becomes the client's error. The published JSON Schema and the reference are generated from
the two types and from the handler's docstring.
"""

import json
import re
from typing import Protocol, TypeVar

from pydantic import AliasGenerator, BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from ...tools.base import JsonObject, ToolResult
from ...tools.secrets import Secrets
from ..core.calls import media_of
from .backend import Backend
from .manager import SessionManager
from .session import Session

State = TypeVar("State")


class Params(BaseModel):
    """A field such as `session_id` is `sessionId` on the wire."""

    model_config = ConfigDict(alias_generator=to_camel, defer_build=True, strict=True)


class ExactParams(Params):
    """Refuses unknown parameters. Use it where ignoring a misspelt one would do more than the client has asked for."""

    model_config = ConfigDict(extra="forbid")
    meta: JsonObject | None = Field(default=None, alias="_meta")

    @model_validator(mode="before")
    @classmethod
    def _is_storable(cls, values: object) -> object:
        """These methods store their parameters, and no file of Galley's can hold such text."""
        if re.search(r"[\ud800-\udfff]|(?<!\\)(\\\\)*\\u0000", json.dumps(values, ensure_ascii=False)):
            raise ValueError("A text has a NUL, or half of a surrogate pair")
        return values


class InSession(Params):
    session_id: str


class Reply(BaseModel):
    """A method's result, an object inside one, or the parameters of a notification. It is camelCase on the wire."""

    model_config = ConfigDict(
        alias_generator=AliasGenerator(serialization_alias=to_camel),
        serialize_by_alias=True,
        json_schema_serialization_defaults_required=True,
        defer_build=True,
    )


class Host(Protocol):
    """The connection on which a method has been called."""

    @property
    def backend(self) -> Backend: ...

    @property
    def manager(self) -> SessionManager: ...

    async def notify(self, name: str, params: Reply) -> None:
        """Send the client one of the feature's `notifications`. Does nothing if the client has gone."""
        ...

    async def session(self, session_id: str) -> Session:
        """A session that the calling client has opened. Raises an UnknownSessionError for any other."""
        ...

    def state(self, kind: type[State]) -> State:
        """This connection's one instance of the class. It is made at first use, and dropped with the connection."""
        ...


def content_of(result: ToolResult, secrets: Secrets) -> list[JsonObject]:
    """A tool's result as content blocks."""
    images = ({"type": "image", "mimeType": image.media_type, "data": image.data} for image in media_of(result))
    return [{"type": "text", "text": secrets.hide(result.text)}, *images]
