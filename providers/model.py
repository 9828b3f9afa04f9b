"""Which model to ask, and where it is served."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from .facts import Facts
from .token_source import TokenSource

VARIABLE = re.compile(r"\$\{(\w+)\}")  # `${NAME}` in a header's value stands for an environment variable
CREDENTIAL_HEADER = re.compile(r"auth|key|token|secret|password|credential|cookie|signature", re.IGNORECASE)
MIN_SECRET = 4  # characters; a shorter key is a placeholder, and hiding it would garble ordinary words


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A provider as the configuration names it: a server's address, its dialect (wire format) and its key."""

    name: str
    api: str  # the dialect: "openai-chat", "openai-responses", "anthropic", "gemini", "local", "demo" or a plug-in's
    base_url: str = ""
    api_key_env: str | None = None  # the environment variable that holds the key; None if no key is needed
    api_key: str | None = field(default=None, repr=False)
    default_model: str | None = None
    like: str | None = None  # the name of a built-in provider whose quirks this server shares
    cloud: str | None = None  # "azure", "aws" or "google", to send requests through that cloud's client
    region: str | None = None
    project: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict[str, str], hash=False, repr=False)
    body: Mapping[str, Any] = field(default_factory=dict[str, Any], hash=False)  # merged into each request's body
    idle_timeout: float = 120  # seconds to wait for more data once the reply has begun
    first_token_timeout: float = 600  # seconds to wait before that; a local server reads a long prompt slowly
    reply_timeout: float = 7200  # seconds that one whole reply may take
    cache_ttl: Literal["5m", "1h"] = "5m"  # how long Claude keeps a cached prompt
    tokens: TokenSource | None = field(default=None, repr=False)  # takes the key's place after a sign-in

    @property
    def key(self) -> str:
        """The key as it is sent, without the white space that a paste or a file adds. Empty if there is none."""
        return (self.api_key or "").strip()

    @property
    def header_variables(self) -> dict[str, str]:
        """The environment variables that the headers name, with their values. These are as secret as the key."""
        names = (name for value in self.headers.values() for name in VARIABLE.findall(value))
        return {name: os.environ.get(name, "").strip() for name in names}

    @property
    def needs_key(self) -> bool:
        """Whether a key is required. For AWS and Google it is not, since their clients can find other credentials."""
        return bool(self.api_key_env) and not self.tokens and self.cloud not in ("aws", "google")

    @property
    def key_advice(self) -> str:
        """Says how to replace a wrong key. It names the variable first, since that overrides a stored key."""
        login = f"run `galley login {self.name}`"
        if self.tokens:
            return f"To sign in again, {login}."
        if self.api_key_env:
            return f"Check the key in {self.api_key_env} or, if that is not set, {login}."
        return f"To give it a key, {login}, or set api_key_env in [providers.{self.name}]."

    def without_secrets(self, text: str) -> str:
        """Replace each credential in the text with `[key]`, also where a server quotes it without its `Bearer`."""
        credentials = [value.strip() for name, value in self.headers.items() if CREDENTIAL_HEADER.search(name)]
        secrets = {self.key, *self.header_variables.values(), *(value.split(" ", 1)[-1] for value in credentials)}
        secrets.update(self.tokens.secrets if self.tokens else ())
        for secret in sorted(secrets, key=len, reverse=True):  # longest first, since one may contain another
            if len(secret) >= MIN_SECRET:
                text = text.replace(secret, "[key]")
        return text


@dataclass(frozen=True, slots=True)
class Price:
    """Prices in USD per million tokens. Where a cache price is None, the input price applies."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None


@dataclass(frozen=True, slots=True)
class Model:
    """A model and its configured settings. Where a setting is None, the catalog's or the server's default applies."""

    endpoint: Endpoint
    name: str
    context_window: int | None = None
    max_output_tokens: int | None = None
    temperature: float | None = None
    images: bool | None = None
    audio: bool | None = None
    apply_patch: bool | None = None
    price: Price | None = None
    facts: Facts = field(default_factory=Facts, repr=False)
    file: Path | None = None  # the GGUF file, for a local model that Galley has downloaded

    @property
    def id(self) -> str:
        return f"{self.endpoint.name}/{self.name}"

    @property
    def origin(self) -> str:
        """The value of `Opaque.origin` in this model's replies. It includes the dialect, which shapes that data."""
        return f"{self.endpoint.api}:{self.id}"
