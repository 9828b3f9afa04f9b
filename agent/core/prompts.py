"""Fills in a prompt that the user may have changed."""

from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Protocol, runtime_checkable

from ...prompts import builder
from .parts import Parts


@runtime_checkable
class PromptOverrides(Protocol):
    def override(self, built_in: Path) -> str | None:
        """The user's text for the prompt in this file, if there is one. It has the same placeholders."""


@dataclass(frozen=True)
class Prompts:
    _parts: Parts

    def render(self, name: str, beside: str = builder.__file__, /, **values: object) -> str:
        """As `builder.render`. In the user's text, a dollar sign that starts no placeholder stays, as in $5."""
        overrides = self._parts.find(PromptOverrides)
        if overrides and (text := overrides.override(builder.prompt_file(name, beside))):
            return Template(text).safe_substitute(values).strip()
        return builder.render(name, beside, **values)
