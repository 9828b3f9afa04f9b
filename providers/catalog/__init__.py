"""What Galley knows of providers and models where the configuration is silent."""

import os
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from ..messages import Usage
from ..model import Endpoint, Model, Price

CHAT_APIS = ("openai-chat", "local")  # the values of `api` that use the chat completions format
OLLAMA_PORT = 11434
CLAUDE = ("claude-sonnet-5-5", "claude-opus-5-5", "claude-haiku-5-5")
GPT = ("gpt-6.2-sol", "gpt-6.2-astra", "gpt-6.1-terra", "gpt-6-luna")

# A few current models for coding, the default first. Any other name works too.
MODELS: dict[str, tuple[str, ...]] = {
    "anthropic": CLAUDE,
    "openai": GPT,
    "azure": GPT,
    "bedrock": tuple(f"global.anthropic.{name}" for name in CLAUDE),
    "vertex": CLAUDE,
    "gemini": ("gemini-3.8-flash", "gemini-4-argon", "gemini-3.5-flash-lite"),
    "openrouter": (
        "anthropic/claude-sonnet-5.5",
        "anthropic/claude-opus-5.5",
        "openai/gpt-6.1-sol",
        "google/gemini-3.8-flash",
        "moonshotai/kimi-k3",
        "z-ai/glm-5.4",
    ),
    "deepseek": ("deepseek-v4-pro", "deepseek-flash"),
    "moonshot": ("kimi-k3", "kimi-k3.1-pro", "kimi-k2.7-code"),
    "zai": ("glm-5.4", "glm-5.3", "glm-5.3-flash"),
    "mistral": ("mistral-medium-3-5", "mistral-large-4", "mistral-small-2603"),
    "groq": ("openai/gpt-oss-120b", "qwen/qwen3.8-27b", "openai/gpt-oss-20b"),
    "xai": ("grok-4.7", "grok-4.3", "grok-build-0.1"),
    "demo": ("echo",),
}


def built_in(environment: Mapping[str, str]) -> dict[str, Endpoint]:
    azure = _azure_url(environment.get("AZURE_OPENAI_ENDPOINT", "").strip())
    ollama = _ollama_url(environment.get("OLLAMA_HOST", "").strip() or "127.0.0.1")
    endpoints = (
        _hosted("anthropic", "anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY"),
        _hosted("openai", "openai-responses", "https://api.openai.com/v1", "OPENAI_API_KEY"),
        _hosted("azure", "openai-responses", azure, "AZURE_OPENAI_API_KEY", cloud="azure"),
        _hosted("bedrock", "anthropic", "", "AWS_BEARER_TOKEN_BEDROCK", cloud="aws"),
        _hosted("vertex", "anthropic", "", None, cloud="google"),
        _hosted("gemini", "openai-chat", "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"),
        _hosted("openrouter", "openai-chat", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
        _hosted("deepseek", "openai-chat", "https://api.deepseek.com", "DEEPSEEK_API_KEY"),
        _hosted("moonshot", "openai-chat", "https://api.moonshot.ai/v1", "MOONSHOT_API_KEY"),
        _hosted("zai", "openai-chat", "https://api.z.ai/api/paas/v4", "ZAI_API_KEY"),
        _hosted("mistral", "openai-chat", "https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
        _hosted("groq", "openai-chat", "https://api.groq.com/openai/v1", "GROQ_API_KEY"),
        _hosted("xai", "openai-chat", "https://api.x.ai/v1", "XAI_API_KEY"),
        Endpoint("ollama", "openai-chat", ollama),
        Endpoint("lmstudio", "openai-chat", "http://127.0.0.1:1234/v1"),
        Endpoint("llamacpp", "openai-chat", "http://127.0.0.1:8080/v1"),
        Endpoint("vllm", "openai-chat", "http://127.0.0.1:8000/v1"),
        Endpoint("local", "local", like="llamacpp"),
        Endpoint("demo", "demo"),
    )
    return {endpoint.name: endpoint for endpoint in endpoints}


def _hosted(name: str, api: str, url: str, variable: str | None, cloud: str | None = None) -> Endpoint:
    return Endpoint(name, api, url, variable, default_model=MODELS[name][0], cloud=cloud)


def _azure_url(resource: str) -> str:
    """The portal shows a resource's address with and without the path of some API."""
    root = resource.rstrip("/").removesuffix("/openai").partition("/openai/")[0]
    return root and f"{root}/openai/v1"


def _ollama_url(host: str) -> str:
    """As Ollama reads it: the scheme, the host and the port may each be left out."""
    if "://" in host:
        return f"{host.rstrip('/').removesuffix('/v1')}/v1"
    try:
        parts = urlsplit(f"//{host}")
        name = "127.0.0.1" if parts.hostname in (None, "0.0.0.0", "::") else parts.hostname  # where it listens
        return f"http://{f'[{name}]' if ':' in name else name}:{parts.port or OLLAMA_PORT}{parts.path.rstrip('/')}/v1"
    except ValueError:
        return ""  # refused when Ollama is chosen, so that other providers still work


if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

BUILT_IN_ENDPOINTS = built_in(os.environ)
DEMO_WINDOW = 25_000_000  # Nominal: above any prompt, but there so that an editor's context meter can be checked too.

PATCH_MODELS = re.compile(r"gpt-(4\.1|[5-9]|oss)|codex", re.IGNORECASE)  # trained on OpenAI's patch format


def prefers_patches(model: Model) -> bool:
    return bool(PATCH_MODELS.search(model.name)) if model.apply_patch is None else model.apply_patch


def known_models(endpoint: Endpoint) -> list[str]:
    """A few current models for coding, the default first. Empty for a server that has whatever its owner loaded."""
    return list(MODELS.get(endpoint.name, ()))


def context_window(model: Model) -> int | None:
    if model.context_window:
        return model.context_window
    if model.endpoint.api == "demo":
        return DEMO_WINDOW
    # A gateway in front of a built-in vendor may change the price, but not the window.
    vendor = BUILT_IN_ENDPOINTS.get(model.endpoint.like or model.endpoint.name)
    listing = _listing(model.name, model.endpoint) or _listing(model.name, vendor)
    return listing[1].context_window if listing else None


def price_of(model: Model) -> Price | None:
    """Today's price for a short prompt. Some vendors ask more for a long one, as `estimate_cost` knows."""
    if model.price or not (listing := _listing(model.name, model.endpoint)):
        return model.price
    prices = listing[1].get_prices(datetime.now(UTC))
    listed = (getattr(prices, f"{kind}_mtok") for kind in ("input", "output", "cache_read", "cache_write"))
    input, output, *cached = (None if rate is None else float(getattr(rate, "base", rate)) for rate in listed)
    return Price(input or 0, output or 0, *cached)


def estimate_cost(model: Model, usage: Usage) -> float | None:
    """In USD. None if the price is unknown, as it is for any model on somebody's own server."""
    if model.price:
        return _cost_at(model.price, usage)
    if not (listing := _listing(model.name, model.endpoint)):
        return None
    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=usage.total - usage.output,
        output_tokens=usage.output,
        cache_read_tokens=usage.cache_read or 0,
        cache_write_tokens=usage.cache_write or 0,
    )
    return float(genai_prices.calc_price(tokens, model.name, provider_id=listing[0].id).total_price)


def _cost_at(price: Price, usage: Usage) -> float:
    cached = ((usage.cache_read, price.cache_read), (usage.cache_write, price.cache_write))
    cache_cost = sum((tokens or 0) * (price.input if rate is None else rate) for tokens, rate in cached)
    return (usage.input * price.input + usage.output * price.output + cache_cost) / 1_000_000


def _listing(name: str, endpoint: Endpoint | None) -> "tuple[Provider, ModelInfo] | None":
    """The cloud or the address tells the vendor. Only https is looked up, to spare local servers the slow import."""
    if not (endpoint and (endpoint.cloud or endpoint.base_url.startswith("https://"))):
        return None
    from genai_prices.data_snapshot import get_snapshot

    try:
        return get_snapshot().find_provider_model(name, None, endpoint.cloud, endpoint.base_url)
    except LookupError:
        return None


IMAGE_TYPES = {"image/png", "image/jpeg", "image/gif", "image/webp"}
AUDIO_FORMATS = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/wave": "wav", "audio/mpeg": "mp3", "audio/mp3": "mp3"}
PDF = "application/pdf"

# A model that is sent what it cannot take may fail or make things up, so others need `images` or `audio` in config.
VISION_MODELS = re.compile(
    r"claude|gemini|gpt-(4o|4\.1|[5-9])(?!.*audio)|\bo[134](?!-mini)\b|o4-mini|grok-[4-9]|llama-?4|kimi-k(2\.[5-9]|3)"
    r"|mistral-(medium|small)-(latest|2[5-9])|glm-[\d.]+v|vision|llava|pixtral|vl\b",
    re.IGNORECASE,
)
AUDIO_MODELS = re.compile(r"gemini|audio|voxtral|omni", re.IGNORECASE)
PDF_MODELS = re.compile(r"claude|gpt-(4o|4\.1|[5-9])|\bo[134]\b|google/gemini", re.IGNORECASE)


def accepts_media(model: Model, media_type: str) -> bool:
    """Whether media of this type reaches the model. If not, it gets a note instead."""
    if media_type in AUDIO_FORMATS:  # of the dialects, only chat has a form for sound
        hears = bool(AUDIO_MODELS.search(model.name)) if model.audio is None else model.audio
        return hears and model.endpoint.api in CHAT_APIS
    if media_type == PDF:  # its pages are read as images
        return sees_images(model) and bool(PDF_MODELS.search(model.name))
    return media_type in IMAGE_TYPES and sees_images(model)


def sees_images(model: Model) -> bool:
    return bool(VISION_MODELS.search(model.name)) if model.images is None else model.images
