"""From an endpoint to its provider. A dialect's module, and with it its SDK, is imported only when it is chosen."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from .base import Provider
from .errors import AuthError, ModelError
from .model import Endpoint

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

    from httpx2 import AsyncClient

PLUGIN_GROUP = "galley.dialects"


def _openai_chat(endpoint: Endpoint, client: "AsyncClient | None") -> Provider:
    from .dialects import openai_chat, streaming
    from .http import transport

    over = transport.over_azure if endpoint.cloud == "azure" else transport.over_http
    return streaming.StreamingProvider(openai_chat.DIALECT, over(endpoint, client, "/chat/completions"))


def _openai_responses(endpoint: Endpoint, client: "AsyncClient | None") -> Provider:
    from .dialects import openai_responses, streaming
    from .http import transport

    over = transport.over_azure if endpoint.cloud == "azure" else transport.over_openai
    return streaming.StreamingProvider(openai_responses.DIALECT, over(endpoint, client, "/responses"))


def _anthropic(endpoint: Endpoint, client: "AsyncClient | None") -> Provider:
    from .dialects import anthropic_messages, streaming
    from .http import transport

    carriers = {"aws": transport.over_bedrock, "google": transport.over_vertex}
    over = carriers.get(endpoint.cloud or "", transport.over_anthropic)
    return streaming.StreamingProvider(anthropic_messages.DIALECT, over(endpoint, client))


def _local(endpoint: Endpoint, client: "AsyncClient | None") -> Provider:
    from .local import LocalProvider

    return LocalProvider(endpoint)


def _demo(endpoint: Endpoint, client: "AsyncClient | None") -> Provider:
    from .scripted import DemoProvider

    return DemoProvider()


_OPENERS: dict[str, Callable[[Endpoint, "AsyncClient | None"], Provider]] = {
    "openai-chat": _openai_chat,
    "openai-responses": _openai_responses,
    "anthropic": _anthropic,
    "local": _local,
    "demo": _demo,
}
BUILT_IN_DIALECTS = tuple(_OPENERS)


def all_dialects() -> list[str]:
    """Also those of plug-ins, for which every installed package is looked at. Try `BUILT_IN_DIALECTS` first."""
    return [*BUILT_IN_DIALECTS, *sorted(_plugins().names)]


def _plugins() -> "EntryPoints":
    from importlib.metadata import entry_points

    return entry_points(group=PLUGIN_GROUP)


def _plugin(endpoint: Endpoint, client: "AsyncClient | None") -> Provider:
    plugin = next(iter(_plugins().select(name=endpoint.api)), None)
    if plugin is None:
        raise ModelError(
            f"{endpoint.name} has the unknown api {endpoint.api!r}. Use one of: {', '.join(all_dialects())}."
        )
    try:
        provider = plugin.load()(endpoint)
        if not hasattr(provider, "stream"):
            raise TypeError("what it returned has no stream method")
    except ModelError:
        raise
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"
        raise ModelError(
            f"The plug-in for the api {endpoint.api!r} ({plugin.value}) is broken: "
            f"{endpoint.without_secrets(reason)}. Update or remove its package."
        ) from None
    return provider


def open_provider(endpoint: Endpoint, client: "AsyncClient | None" = None) -> Provider:
    """Takes up to seconds, so call it in a thread and keep the result. Raises a ModelError for an unusable endpoint."""
    if endpoint.needs_key and not endpoint.key:
        raise AuthError(
            f"{endpoint.name} needs an API key. "
            f"Set {endpoint.api_key_env}, run `galley login {endpoint.name}`, or choose another model."
        )
    if not (endpoint.key.isascii() and endpoint.key.isprintable()):
        raise AuthError(
            f"The key for {endpoint.name} holds a line break or another character that no key has. "
            f"{endpoint.key_advice}"
        )
    return _OPENERS.get(endpoint.api, _plugin)(endpoint, client)
