"""Where a server departs from its dialect: what is known beforehand, and what its refusals have shown."""

import re
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

from ..base import ThoughtLevel
from ..messages import JsonObject
from ..model import Model

Thoughts = Mapping[ThoughtLevel, JsonObject]

# The level to try when a model refuses one. After these comes "default", and then nothing.
NEAREST: dict[ThoughtLevel, ThoughtLevel] = {"off": "low", "max": "high"}
REASONING_MODELS = re.compile(r"(gpt-[5-9]|\bo[34]\b|codex)(?!.*chat)", re.IGNORECASE)
CLAUDE_VERSION = re.compile(r"claude\D*(\d)(?:[-.](\d)(?!\d))?", re.IGNORECASE)
MIN_BUDGET = 1024


def _table(fields: Callable[[str], JsonObject], off: JsonObject, top: str = "high") -> Thoughts:
    return {"off": off, "low": fields("low"), "medium": fields("medium"), "high": fields("high"), "max": fields(top)}


def _effort(effort: str) -> JsonObject:
    return {"reasoning_effort": effort}


def _rung(effort: str) -> JsonObject:
    """For models with no medium effort."""
    return _effort("high" if effort == "medium" else effort)


def _switch(state: str) -> JsonObject:
    return {"thinking": {"type": state}}


def _template(enabled: bool) -> JsonObject:
    return {"chat_template_kwargs": {"enable_thinking": enabled}}


def _google(**settings: str) -> JsonObject:
    return {"extra_body": {"google": {"thinking_config": {"include_thoughts": True, **settings}}}}


# Z.ai otherwise drops the reasoning of earlier turns, and with it the cache.
_PRESERVED: JsonObject = {"thinking": {"type": "enabled", "clear_thinking": False}}

EFFORT = _table(_effort, _effort("none"))
OPENAI = _table(_effort, _effort("none"), "xhigh")
OPENROUTER = _table(lambda effort: {"reasoning": {"effort": effort}}, {"reasoning": {"effort": "none"}}, "xhigh")
DEEPSEEK = _table(lambda effort: _switch("enabled") | _effort(effort), _switch("disabled"), "max")
SWITCH = _table(lambda _: _switch("enabled"), _switch("disabled"))
KIMI_3 = _table(_rung, _rung("low"), "max")  # it always thinks
GLM: Thoughts = {"default": _PRESERVED, **_table(lambda _: _PRESERVED, _switch("disabled"))}
GLM_5: Thoughts = {"default": _PRESERVED, **_table(lambda level: _PRESERVED | _rung(level), _switch("disabled"), "max")}
TEMPLATE = _table(lambda effort: _template(True) | _effort(effort), _template(False))
MISTRAL = _table(lambda _: _effort("high"), _effort("none"))
GEMINI: Thoughts = {"default": _google(), **_table(lambda level: _google(thinking_level=level), _effort("none"))}
GEMINI_2: Thoughts = {"default": _google(), **EFFORT}  # it has budgets, not levels, and Google maps an effort to one


def responses_levels(name: str) -> Thoughts:
    table = _table(
        lambda effort: {"reasoning": {"effort": effort, "summary": "auto"}}, {"reasoning": {"effort": "none"}}, "xhigh"
    )
    return {"default": {"reasoning": {"summary": "auto"}}, **table} if REASONING_MODELS.search(name) else table


def anthropic_levels(name: str, max_tokens: int) -> Thoughts:
    """Claude sets its own budget since 4.6, and thinks unasked since 5. Other vendors' models take a budget."""
    match = CLAUDE_VERSION.search(name)
    version = float(f"{match[1]}.{match[2] or 0}") if match else 0
    if version >= 4.6:
        adaptive = {"thinking": {"type": "adaptive", "display": "summarized"}}
        table = _table(lambda effort: adaptive | {"output_config": {"effort": effort}}, _switch("disabled"), "max")
        return {"default": adaptive, **table} if version >= 5 else table

    def budget(effort: str) -> JsonObject:
        share = {"low": 1 / 16, "medium": 1 / 4, "high": 1 / 2, "max": 3 / 4}[effort]  # the rest is for the answer
        tokens = max(MIN_BUDGET, int(max_tokens * share))
        return {"thinking": {"type": "enabled", "budget_tokens": tokens}} if tokens < max_tokens else {}

    return _table(budget, _switch("disabled"), "max")


@dataclass(frozen=True, slots=True)
class Quirks:
    # These concern chat, the dialect that every vendor bends.
    levels: Thoughts = field(default_factory=lambda: EFFORT)
    limit_field: str = "max_tokens"
    cache_key: bool = False  # takes `prompt_cache_key`
    cache_marks: bool = False  # passes Anthropic's breakpoints on to Claude
    tool_stream: bool = False  # unless asked, it is silent until a call's arguments are whole
    short_ids: bool = False  # a call's id is nine letters or digits
    alternates: bool = False  # a user message may follow only a reply
    wants_reasoning: bool = False  # every reply has `reasoning_content`, if only a blank one
    wants_signatures: bool = False  # the first call of every reply has a thought signature

    # These concern any dialect.
    plain_schemas: bool = False  # takes only OpenAPI's part of JSON Schema
    output_limit: int | None = None
    refused_fields: frozenset[str] = frozenset()
    refused_levels: frozenset[ThoughtLevel] = frozenset()
    refused_blocks: frozenset[int] = frozenset()  # the fingerprints of media and opaque data

    def level(self, wanted: ThoughtLevel) -> ThoughtLevel | None:
        """The nearest level that has not been refused."""
        choices: tuple[ThoughtLevel, ...] = (wanted, NEAREST.get(wanted, wanted), "default")
        return next((level for level in choices if level not in self.refused_levels), None)

    def thought_fields(self, levels: Thoughts, wanted: ThoughtLevel) -> JsonObject:
        level = self.level(wanted)
        return deepcopy(levels.get(level, {})) if level else {}

    def limit(self, wanted: int | None) -> int | None:
        return wanted and min(wanted, self.output_limit or wanted)


_OPENAI = Quirks(OPENAI, limit_field="max_completion_tokens", cache_key=True)
VENDORS = {
    "openai": _OPENAI,
    "azure": _OPENAI,
    "gemini": Quirks(GEMINI, wants_signatures=True, plain_schemas=True),
    "openrouter": Quirks(OPENROUTER, cache_marks=True),
    "deepseek": Quirks(DEEPSEEK, wants_reasoning=True),
    "moonshot": Quirks(SWITCH, limit_field="max_completion_tokens", cache_key=True, wants_reasoning=True),
    "zai": Quirks(GLM, tool_stream=True),
    "mistral": Quirks(
        MISTRAL, cache_key=True, short_ids=True, alternates=True, refused_fields=frozenset({"stream_options"})
    ),
    "groq": Quirks(limit_field="max_completion_tokens"),
    "llamacpp": Quirks(TEMPLATE),
    "local": Quirks(TEMPLATE),
    "vllm": Quirks(TEMPLATE),
}
DOMAINS = {
    "openai.com": "openai",
    "openai.azure.com": "azure",
    "generativelanguage.googleapis.com": "gemini",
    "openrouter.ai": "openrouter",
    "deepseek.com": "deepseek",
    "moonshot.ai": "moonshot",
    "moonshot.cn": "moonshot",
    "z.ai": "zai",
    "bigmodel.cn": "zai",
    "mistral.ai": "mistral",
    "groq.com": "groq",
}
# A vendor's models whose thought levels differ from its row's.
GENERATIONS = {
    "moonshot": (r"kimi-k[3-9]", KIMI_3),
    "zai": (r"glm-(5\.[2-9]|[6-9])", GLM_5),
    "gemini": (r"gemini-2", GEMINI_2),
}
# What a family of models needs wherever it is served, and no server minds.
FAMILIES: dict[str, dict[str, Any]] = {
    r"(mi[sx]|minis|magis|codes|devs|pix|vox)tral": {"short_ids": True, "alternates": True},
    r"gemini": {"plain_schemas": True},
}


def quirks_of(model: Model) -> Quirks:
    endpoint = model.endpoint
    vendor = name if (name := endpoint.like or endpoint.name) in VENDORS else _vendor_at(endpoint.base_url)
    quirks = VENDORS.get(vendor, Quirks())
    if vendor in GENERATIONS:
        generation, levels = GENERATIONS[vendor]
        if re.search(generation, model.name, re.IGNORECASE):
            quirks = replace(quirks, levels=levels)
    for family, needs in FAMILIES.items():
        if re.search(family, model.name, re.IGNORECASE):
            quirks = replace(quirks, **needs)
    return quirks


def _vendor_at(url: str) -> str:
    host = "." + re.split(r"[/:?]", url.lower().partition("://")[2])[0]
    return next((vendor for domain, vendor in DOMAINS.items() if host.endswith(f".{domain}")), "")
