"""Lets the user change and reset Galley's own prompts."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from ....tools.base import ToolError
from ....tools.secrets import Secrets
from ...base.events import Notice
from ...core.feature import Feature, Hook, Part, Phase, SessionContext, Turn
from .files import FOLDER, PROMPTS, Overrides


def setup(context: SessionContext) -> list[Part]:
    return _parts(context, lambda text: context.emit(Notice(text)))


def subagent_setup(context: SessionContext) -> list[Part]:
    return _parts(context, lambda text: None)  # The session's own hook warns of every file.


def _parts(context: SessionContext, warn: Callable[[str], None]) -> list[Part]:
    folder = context.config.user_folder
    return [CustomPrompts(Overrides(folder / FOLDER), context.secrets, warn)] if folder else []


class CustomPrompts(Hook):
    """The session's `PromptOverrides`. A file is read at each use, so a change also applies to open sessions."""

    phase = Phase.CONTEXT

    def __init__(self, overrides: Overrides, secrets: Secrets, warn: Callable[[str], None]) -> None:
        self._overrides, self._secrets, self._warn = overrides, secrets, warn
        self._told: set[str] = set()

    async def before_turn(self, turn: Turn) -> None:
        for warning in await asyncio.to_thread(self._overrides.warnings):
            self._warn_once(warning)

    def override(self, built_in: Path) -> str | None:
        prompt = next((it for it in PROMPTS if it.built_in == built_in), None)
        try:
            text = prompt and self._overrides.usable_text(prompt)
        except ToolError as error:
            self._warn_once(str(error))
            return None
        return text and self._secrets.hide(text)

    def _warn_once(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            self._warn(self._secrets.hide(text))


FEATURE = Feature(
    setup,
    methods={
        "config/prompts/list": ".methods:list_prompts",
        "config/prompts/get": ".methods:get",
        "config/prompts/save": ".methods:save",
        "config/prompts/reset": ".methods:reset",
    },
    in_subagents=True,
    subagent_setup=subagent_setup,
)
