"""Reads the config of a project that is not trusted. Its deny and ask rules hold, since they only restrict."""

import tomllib
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from ..permissions.verdict import RESTRICTIVE
from .settings import Permissions

MAX_RULES = 1000  # Of each effect.


@dataclass
class UntrustedConfig:
    """A mistake in one part of the file drops neither the rules of another nor the session."""

    rules: dict[str, list[str]] = field(default_factory=dict[str, list[str]])  # By effect.
    loss: str = ""  # Why a rule may be missing. It quotes nothing, since the file may be a stranger's or hold a key.
    only_restricts: bool = False  # Trust would turn nothing on.

    @classmethod
    def read(cls, data: bytes, max_bytes: int) -> "UntrustedConfig | None":
        """None if no rule can be read."""
        config = cls()
        try:
            written = tomllib.loads(data[:max_bytes].decode("utf-8-sig"))
            given: dict[str, Any] = written.pop("permissions", {})
            for effect in reversed(RESTRICTIVE):  # So a mistake among the deny rules is the one that is named.
                config._take(effect, given.pop(effect, []))
        except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
            return None
        if len(data) > max_bytes:
            config.loss = f"it is over the limit of {max_bytes >> 20} MB"
        elif given.keys() - {"allow"}:
            config.loss = "`[permissions]` has a key other than allow, ask and deny"
        elif any(get_close_matches(key[:50].lower(), ["permissions", *RESTRICTIVE], cutoff=0.8) for key in written):
            config.loss = "`[permissions]` seems to be misspelt, or a list of rules stands outside it"
        config.only_restricts = not (written or given or config.loss)
        return config

    def _take(self, effect: str, rules: Any) -> None:
        kept = self.rules[effect] = []
        if isinstance(rules, str):
            self.loss = f"`{effect}` is not a list"
            return
        if len(rules) > MAX_RULES:
            self.loss = f"only the first {MAX_RULES:,} rules of `{effect}` are read"
        for number, rule in enumerate(rules[:MAX_RULES], 1):
            try:
                Permissions.model_validate({effect: [rule]})
                kept.append(rule)
            except ValueError:
                self.loss = f"rule {number} of `{effect}` is not valid"
