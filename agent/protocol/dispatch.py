"""Routes a request to its handler, and turns Galley's failures into JSON-RPC errors.

The SDK's own router is not used: it spreads a request's `_meta` over the handler's arguments, where it can replace
them, and it cannot serve methods that older editors still call.
"""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, cast

from acp import RequestError
from pydantic import BaseModel, ValidationError

from ...providers.errors import AuthError, ModelError
from ..base.errors import GalleyError, UnknownSessionError, UsageError
from .lines import Message

Params = TypeVar("Params", bound=BaseModel)

_CODES = ((AuthError, -32000), (UnknownSessionError, -32002), (UsageError, -32602))
_INTERNAL = -32603


class Dispatcher:
    def __init__(self) -> None:
        self._routes: dict[str, tuple[type[BaseModel], Callable[[Any], Awaitable[Message]]]] = {}

    def route(self, method: str, params: type[Params], handler: Callable[[Params], Awaitable[Message]]) -> None:
        self._routes[method] = params, handler

    def rename(self, old: str, new: str) -> None:
        self._routes[new] = self._routes.pop(old)

    def remove(self, method: str) -> None:
        del self._routes[method]

    async def __call__(self, method: str, params: Any, is_notification: bool) -> Message | None:
        try:
            return await self._handle(method, params)
        except RequestError:
            if is_notification:
                return None
            raise

    async def _handle(self, method: str, params: Any) -> Message:
        if method not in self._routes:
            raise RequestError(-32601, f"Galley has no method {method[:100]}.")
        model, handler = self._routes[method]
        request = _validate(method, model, {} if params is None else params)
        try:
            return await handler(request)
        except ConnectionError:
            raise RequestError.request_cancelled() from None
        except (GalleyError, ModelError) as error:
            raise request_error(error) from error


def request_error(error: Exception) -> RequestError:
    code = next((code for kind, code in _CODES if isinstance(error, kind)), _INTERNAL)
    data = {"sessionId": error.session_id} if isinstance(error, UnknownSessionError) else None
    return RequestError(code, str(error), data)


def _validate(method: str, model: type[Params], params: Any) -> Params:
    if isinstance(params, dict):
        cast(Message, params).setdefault("mcpServers", [])  # The schema demands it, but people leave it out.
    try:
        return model.model_validate(params)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, item['loc'])) or 'params'}: {item['msg']}" for item in error.errors()[:3])
        raise RequestError(-32602, f"Wrong parameters for {method}. {'; '.join(problems)[:1000]}") from None
