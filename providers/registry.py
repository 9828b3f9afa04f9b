"""Creates the provider for an endpoint. A vendor's SDK is imported only when its dialect is chosen."""

from typing import TYPE_CHECKING

from .base import Provider
from .errors import AuthError, ModelError
from .model import Endpoint

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

    from httpx2 import AsyncClient

PLUGIN_GROUP = "galley.dialects"
BUILT_IN_DIALECTS = ("openai-chat", "openai-responses", "anthropic", "gemini", "local", "demo")


def all_dialects() -> list[str]:
    """The built-in dialects and those of plug-ins. This scans every package, so check `BUILT_IN_DIALECTS` first."""
    return [*BUILT_IN_DIALECTS, *sorted(_plugins().names.difference(BUILT_IN_DIALECTS))]


def _plugins() -> "EntryPoints":
    from importlib.metadata import entry_points

    return entry_points(group=PLUGIN_GROUP)


def _open_plugin(endpoint: Endpoint) -> Provider:
    plugin = next(iter(_plugins().select(name=endpoint.api)), None)
    if plugin is None:
        raise ModelError(
            f"{endpoint.name} has the unknown api {endpoint.api!r}. Use one of: {', '.join(all_dialects())}."
        )
    try:
        provider = plugin.load()(endpoint)
        if not hasattr(provider, "stream"):
            raise TypeError("its entry point returned an object that has no stream method")
    except ModelError:
        raise
    except Exception as error:
        reason = f"{type(error).__name__}: {error}"
        raise ModelError(
            f"The plug-in for the api {endpoint.api!r} ({plugin.value}) is broken: "
            f"{endpoint.without_secrets(reason)}. Update or remove its package."
        ) from None
    return provider


def require_key(endpoint: Endpoint) -> None:
    """Raises an AuthError if the endpoint lacks a key that it needs, or has one that HTTP cannot carry."""
    if endpoint.needs_key and not endpoint.key:
        raise AuthError(
            f"{endpoint.name} needs an API key. "
            f"Set {endpoint.api_key_env}, run `galley login {endpoint.name}`, or choose another model."
        )
    if not (endpoint.key.isascii() and endpoint.key.isprintable()):
        raise AuthError(
            f"The key for {endpoint.name} holds a line break or another character that is not printable ASCII. "
            f"{endpoint.key_advice}"
        )


def open_provider(endpoint: Endpoint, client: "AsyncClient | None" = None) -> Provider:
    """This can take seconds, so call it in a thread and keep the result. An unusable endpoint raises a ModelError."""
    require_key(endpoint)
    if endpoint.api == "demo":
        from .scripted import DemoProvider

        return DemoProvider()
    if endpoint.api == "local":
        from .local import LocalProvider

        return LocalProvider(endpoint)
    if endpoint.api == "gemini" and "gemini" in _plugins().names:  # A plug-in may be older than the built-in dialect.
        return _open_plugin(endpoint)
    return _open_streaming(endpoint, client) if endpoint.api in BUILT_IN_DIALECTS else _open_plugin(endpoint)


def _open_streaming(endpoint: Endpoint, client: "AsyncClient | None") -> Provider:
    from .dialects import anthropic_messages, gemini, openai_chat, openai_responses, search_requests
    from .dialects.streaming import StreamingProvider
    from .http import transport
    from .http.gemini import over_gemini

    if endpoint.api == "gemini":
        return StreamingProvider(gemini.DIALECT, over_gemini(endpoint, client))
    if endpoint.api == "openai-chat":
        connect = transport.over_azure if endpoint.cloud == "azure" else transport.over_http
        return StreamingProvider(
            openai_chat.DIALECT, connect(endpoint, client, "/chat/completions"), search_requests.OPENROUTER
        )
    if endpoint.api == "openai-responses":
        connect = transport.over_azure if endpoint.cloud == "azure" else transport.over_openai
        return StreamingProvider(
            openai_responses.DIALECT, connect(endpoint, client, "/responses"), search_requests.RESPONSES
        )
    clouds = {"aws": transport.over_bedrock, "google": transport.over_vertex}
    connect = clouds.get(endpoint.cloud or "", transport.over_anthropic)
    return StreamingProvider(anthropic_messages.DIALECT, connect(endpoint, client), search_requests.MESSAGES)
