"""Answers a mistyped slash command with a suggestion, so that it costs no model call."""

import os
import re
from collections import Counter
from difflib import get_close_matches
from functools import partial
from pathlib import Path

from ...providers.messages import UserMessage
from ..base.errors import UsageError
from ..base.text import code
from ..core.feature import Command, Feature, Hook, Part, Phase, SessionContext, Turn
from ..core.parts import Parts

SIMILARITY = 0.75  # One wrong letter in four.
# Other agents' commands. A model that got one might claim to have carried it out.
ELSEWHERE = {
    "clear": "Start a new session instead.",
    "cost": "Use `/usage`.",
    "resume": "Open the session in your editor, or with `galley --resume`.",
    "rewind": "Use `/undo`.",
}


def setup(context: SessionContext) -> list[Part]:
    return [MistypedCommands(context.cwd, context.parts)]


class MistypedCommands(Hook):
    phase = Phase.CHECK  # So it comes after the hooks whose real commands may still come.

    def __init__(self, cwd: Path, parts: Parts) -> None:
        self._cwd, self._parts = cwd, parts

    def find_command(self, name: str) -> Command | None:
        if not re.fullmatch(r"[\w:-]{2,100}", name) or os.path.lexists(f"/{name}") or os.path.lexists(self._cwd / name):
            return None
        if name in ELSEWHERE:
            return Command(name, "", partial(_answer_elsewhere, name))
        commands = self._parts.commands
        swapped = [it for it in commands if sorted(it) == sorted(name) and len(name) == 3]  # These score too low.
        in_folder = [it for it in commands if it.endswith(f":{name}")]
        close = sorted(get_close_matches(name, commands, cutoff=SIMILARITY), key=lambda it: sorted(it) != sorted(name))
        nearest = [*in_folder, *swapped, *close]
        return Command(name, "", partial(_answer, name, commands[nearest[0]])) if nearest else None


async def _answer_elsewhere(name: str, turn: Turn, rest: str) -> UserMessage:
    if rest.strip():
        return turn.prompt  # Such as "/cost returns 404".
    raise UsageError(f"There is no command {code(f'/{name}')}. {ELSEWHERE[name]}")


async def _answer(name: str, meant: Command, turn: Turn, rest: str) -> UserMessage:
    if len(rest.split()) > 1 and not _is_slip(name, meant):
        return turn.prompt  # Such as "/repo is dirty" or "/reviews returns 404".
    typed = code(f"/{name}")
    advice = f"To send this to the model, put {typed} in backticks."
    raise UsageError(f"There is no command {typed}. Did you mean {code(f'/{meant.name}')}? {advice}")


def _is_slip(name: str, meant: Command) -> bool:
    """Whether letters are only swapped or doubled, or are missing from a command that takes arguments."""
    typed, right = (Counter(re.sub(r"(.)\1+", r"\1", it)) for it in (name, meant.name))
    return typed == right or (typed < right and meant.hint is not None)


FEATURE = Feature(setup)
