"""The context windows of servers that people run themselves, where a model gets whatever it was loaded with."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ..base import ModelRequest
from ..errors import ModelError
from ..messages import Media, Reasoning, Usage
from ..model import Model
from ..tokens import estimate_tokens

TIMEOUT_SECONDS = 1
ODD_ANSWER = (ValueError, LookupError, TypeError, AttributeError)
USUAL_WINDOWS = (2048, 4096, 8192, 16384, 32768)


@dataclass(frozen=True, slots=True)
class Server:
    path: str  # beside /v1
    window: Callable[[Any, str], Any]  # from the answer and the model's name
    widen: str


def _of(name: str, rows: Any, key: str) -> Any:
    return {row[key].lower().removesuffix(":latest"): row for row in rows}[name.lower().removesuffix(":latest")]


SERVERS = {
    "llamacpp": Server(
        "/props",
        lambda answer, _: answer["default_generation_settings"]["n_ctx"],
        "Start llama-server with --ctx-size 32768 or more.",
    ),
    "vllm": Server(
        "/v1/models",
        lambda answer, name: _of(name, answer["data"], "id")["max_model_len"],
        "Start vLLM with --max-model-len 32768 or more.",
    ),
    "lmstudio": Server(
        "/api/v0/models",
        lambda answer, name: _of(name, answer["data"], "id")["loaded_context_length"],
        "Load the model in LM Studio with a context length of 32768 or more.",
    ),
    "ollama": Server(
        "/api/ps",
        lambda answer, name: _of(name, answer["models"], "name")["context_length"],
        "Restart Ollama with OLLAMA_CONTEXT_LENGTH=32768 or more, or raise the context length in its settings.",
    ),
}


def _server(model: Model) -> Server | None:
    return SERVERS.get(model.endpoint.like or model.endpoint.name)


async def ask_for_window(model: Model) -> int | None:
    """None if the server is of another kind, or does not say in time."""
    if not (server := _server(model)):
        return None
    import httpx2

    from ..http.transport import base_url, bearer, headers_for, new_client

    endpoint = model.endpoint
    try:
        base = base_url(endpoint)
        url = base.copy_with(path=base.path.rstrip("/").removesuffix("/v1") + server.path)
        client = await asyncio.to_thread(new_client, base)
        async with client, asyncio.timeout(TIMEOUT_SECONDS):
            response = await client.get(url, headers=headers_for(endpoint, bearer(endpoint)))
        window = server.window(response.json(), model.name)
    except (httpx2.HTTPError, httpx2.InvalidURL, ModelError, OSError, *ODD_ANSWER):
        return None
    return window if isinstance(window, int) and window > 0 else None


def fills_common_window(usage: Usage) -> bool:
    return any(0.85 * window <= usage.total - usage.output <= 1.02 * window for window in USUAL_WINDOWS)


def truncation_warning(request: ModelRequest, usage: Usage) -> str | None:
    """What to tell the user if the server read only a window's worth of a far longer prompt."""
    if not fills_common_window(usage):
        return None
    # Thoughts and media are often left out on purpose.
    messages = [
        replace(message, content=tuple(block for block in message.content if not isinstance(block, Reasoning | Media)))
        for message in request.messages
    ]
    read, sent = usage.total - usage.output, estimate_tokens(replace(request, messages=messages))
    if sent < 2 * read:
        return None
    server = _server(request.model)
    return (
        f"{request.model.endpoint.name} read only {read:,} of about {sent:,} tokens. It seems to cut prompts to a "
        "small context window, so the model misses instructions and earlier work. "
        + (server.widen if server else "Raise the context length on the server to 32768 or more.")
    )
