"""How each vendor's server departs from its dialect."""

import re
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal

from ..base import ThoughtLevel
from ..messages import JsonObject
from ..model import Endpoint, Model
from . import levels
from .levels import Levels

# The level to try when a model rejects one. If that fails too, "default" is tried, and then no thought fields at all.
FALLBACK_LEVEL: dict[ThoughtLevel, ThoughtLevel] = {"off": "low", "max": "high"}


@dataclass(frozen=True, slots=True)
class Quirks:
    """What one model's server needs. `quirks_of` gives the known quirks, and `adaptation` adds those it learns."""

    # Only the chat dialect, which varies the most between servers, uses these.
    levels: Levels = field(default_factory=lambda: levels.EFFORT)
    limit_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    # The field or the header in which the server takes a session's key, to route its requests to the same cache.
    key_field: str | None = None
    key_header: str | None = None
    cache_breakpoints: bool = False  # The server passes Anthropic's cache breakpoints and beta names on to Claude.
    cache_fields: JsonObject = field(default_factory=JsonObject)  # The server caches some models only if given these.
    tool_stream: bool = False  # Without `tool_stream`, the server is silent until a call's arguments are complete.
    alternating_roles: bool = False  # Every user message but the first must follow a reply.
    needs_reasoning: bool = False  # Every reply must have `reasoning_content`, even if it is blank.
    needs_signatures: bool = False  # The first call of every reply must have a thought signature.

    # Only the Responses dialect uses these.
    system_item: bool = False  # The system prompt is the first item of the input, in place of `instructions`.
    namespace: bool = False  # Function tools must be inside a namespace.

    # Every dialect uses these.
    low_default_limit: bool = False  # Given no output limit, the server ends a reply after a few thousand tokens.
    holds_calls: bool = False  # The server is silent until a call is complete, and no field changes that.
    tool_choice_none: bool = False  # The vendor says that `tool_choice: "none"` keeps the cached prefix.
    max_is_xhigh: bool = False  # The highest effort is named "xhigh".
    short_ids: bool = False  # A call's id must be nine letters or digits.
    plain_schemas: bool = False  # The server accepts only OpenAPI's subset of JSON Schema.
    silence_factor: int = 1  # how many times as long as at first Galley waits for a call that the server holds
    output_limit: int | None = None  # the most output tokens that the server has said it allows
    account_limit: int | None = None  # the output tokens that the account's credit or rate limit leaves room for
    rejected_fields: frozenset[str] = frozenset()
    rejected_levels: frozenset[ThoughtLevel] = frozenset()
    rejected_blocks: frozenset[int] = frozenset()  # the fingerprints of media and opaque data

    def level(self, wanted: ThoughtLevel) -> ThoughtLevel | None:
        """The nearest level that the server has not rejected, or None if it has rejected them all."""
        choices: tuple[ThoughtLevel, ...] = (wanted, FALLBACK_LEVEL.get(wanted, wanted), "default")
        return next((level for level in choices if level not in self.rejected_levels), None)

    def thought_fields(self, levels: Levels, wanted: ThoughtLevel) -> JsonObject:
        level = self.level(wanted)
        fields = deepcopy(levels.get(level, {})) if level else {}
        if self.max_is_xhigh and effort_in(fields) == "max":
            holder, name = (fields["reasoning"], "effort") if "reasoning" in fields else (fields, "reasoning_effort")
            holder[name] = "xhigh"
        return fields

    def limit(self, wanted: int | None) -> int | None:
        return min(filter(None, (wanted, wanted and self.output_limit, self.account_limit)), default=None)


def effort_in(body: JsonObject) -> str | None:
    """The effort in a request of either of OpenAI's dialects."""
    return body.get("reasoning_effort") or body.get("reasoning", {}).get("effort")


_OPENAI = Quirks(levels.OPENAI, "max_completion_tokens", key_field="prompt_cache_key", tool_choice_none=True)
_LOW_LIMIT = Quirks(low_default_limit=True)
VENDORS = {
    "openai": _OPENAI,
    "azure": _OPENAI,
    "chatgpt": replace(_OPENAI, namespace=True, rejected_fields=frozenset({"max_output_tokens", "temperature"})),
    "gemini": Quirks(levels.GEMINI, needs_signatures=True, plain_schemas=True, holds_calls=True),
    "openrouter": Quirks(levels.OPENROUTER, key_field="session_id", cache_breakpoints=True),
    "vercel": Quirks(
        levels.VERCEL,
        key_header="x-session-affinity",
        cache_fields={"providerOptions": {"gateway": {"caching": "auto"}}},
    ),
    "deepseek": Quirks(levels.DEEPSEEK, needs_reasoning=True),
    "moonshot": Quirks(levels.ON_OR_OFF, "max_completion_tokens", key_field="prompt_cache_key", needs_reasoning=True),
    "zai": Quirks(levels.GLM, tool_stream=True),
    "alibaba": Quirks(levels.ALIBABA),
    "mistral": Quirks(
        levels.MISTRAL,
        key_field="prompt_cache_key",
        short_ids=True,
        alternating_roles=True,
        low_default_limit=True,
        holds_calls=True,
        rejected_fields=frozenset({"stream_options"}),
    ),
    "xai": Quirks(
        levels.OPENAI,
        key_header="x-grok-conv-id",
        system_item=True,
        holds_calls=True,
        max_is_xhigh=True,
        rejected_fields=frozenset({"summary"}),
    ),
    "groq": Quirks(limit_field="max_completion_tokens", low_default_limit=True),
    "fireworks": replace(_LOW_LIMIT, key_field="prompt_cache_key"),
    "deepinfra": Quirks(key_field="prompt_cache_key"),
    "together": replace(_LOW_LIMIT, levels=levels.TOGETHER),
    "huggingface": _LOW_LIMIT,  # It passes requests on to Together, Fireworks and Groq, among others.
    "nvidia": _LOW_LIMIT,
    "ollama": Quirks(holds_calls=True),
    "lmstudio": Quirks(holds_calls=True),
    "llamacpp": Quirks(levels.CHAT_TEMPLATE),
    "local": Quirks(levels.CHAT_TEMPLATE),
    "vllm": Quirks(levels.CHAT_TEMPLATE),
}
DOMAINS = {
    "anthropic.com": "anthropic",
    "openai.com": "openai",
    "openai.azure.com": "azure",
    "generativelanguage.googleapis.com": "gemini",
    "openrouter.ai": "openrouter",
    "ai-gateway.vercel.sh": "vercel",
    "deepseek.com": "deepseek",
    "moonshot.ai": "moonshot",
    "moonshot.cn": "moonshot",
    "z.ai": "zai",
    "bigmodel.cn": "zai",
    "dashscope.aliyuncs.com": "alibaba",
    "dashscope-intl.aliyuncs.com": "alibaba",
    "mistral.ai": "mistral",
    "x.ai": "xai",
    "groq.com": "groq",
    "fireworks.ai": "fireworks",
    "deepinfra.com": "deepinfra",
    "together.ai": "together",
    "together.xyz": "together",
    "router.huggingface.co": "huggingface",
    "api.nvidia.com": "nvidia",
    "ollama.com": "ollama",
}
# For each vendor, a pattern for the models whose thought levels differ from those in `VENDORS`, and their levels.
GENERATIONS = {
    "moonshot": (r"kimi-k([3-9]|\d\d)", levels.KIMI_3),
    "zai": (r"glm-(5\.([2-9]|\d\d)|[6-9]|\d\d)", levels.GLM_5),
    "gemini": (r"gemini-2", levels.GEMINI_2),
}
# Quirks that a family of models needs on any server. They do no harm where they turn out not to be needed.
FAMILIES: dict[str, dict[str, Any]] = {
    r"(mi[sx]|minis|magis|codes|devs|pix|vox)tral": {"short_ids": True, "alternating_roles": True},
    r"gemini": {"plain_schemas": True},
    r"gpt-oss": {"rejected_levels": frozenset({"off"})},  # It always thinks. Servers reject "off", or ignore it.
}


def quirks_of(model: Model) -> Quirks:
    if model.endpoint.api == "gemini":  # Those of the vendor and the family are for the chat dialect.
        return Quirks(needs_signatures=True, holds_calls=True)
    vendor = vendor_name(model.endpoint)
    quirks = VENDORS.get(vendor, Quirks())
    if vendor in GENERATIONS:
        generation, its_levels = GENERATIONS[vendor]
        if re.search(generation, model.name, re.IGNORECASE):
            quirks = replace(quirks, levels=its_levels)
    for family, needs in FAMILIES.items():
        if re.search(family, model.name, re.IGNORECASE):
            quirks = replace(quirks, **needs)
    return quirks


def vendor_name(endpoint: Endpoint) -> str:
    return name if (name := endpoint.like or endpoint.name) in VENDORS else vendor_at(endpoint.base_url)


@lru_cache(maxsize=64)  # Each step asks several times.
def vendor_at(url: str) -> str:
    host = "." + re.split(r"[/:?]", url.lower().partition("://")[2])[0]
    return next((vendor for domain, vendor in DOMAINS.items() if host.endswith(f".{domain}")), "")
