"""The lists from which the user picks a model, a mode or a session."""

import asyncio
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import islice
from pathlib import Path

from ...permissions.verdict import MODES
from ...sessions.stored import StoredSessions
from .dialogs import Choice, Dialog, Dialogs

MAX_SESSIONS = 500
NARROWS = "Type to narrow the list. Escape closes it"


async def pick(dialogs: Dialogs, title: str, choices: Sequence[Choice], selected: str | None = None) -> str | None:
    """The value that is picked, or None after Escape."""
    hint = NARROWS if len(choices) > 2 else "Choose with the arrow keys and Enter"
    reply = await dialogs.ask(Dialog(title, choices, hint, is_picker=True, selected=selected))
    return reply.value if isinstance(reply, Choice) else None


async def pick_mode(dialogs: Dialogs, current: str) -> str | None:
    return await pick(dialogs, "Mode", [Choice(mode, mode, text) for mode, text in MODES.items()], current)


async def pick_model(dialogs: Dialogs, models: Iterable[str], current: str | None) -> str | None:
    """A model that is not listed can be typed."""
    choices = [Choice(model, model, "in use" * (model == current)) for model in dict.fromkeys(models)]
    hint = "Type to narrow the list, or type any PROVIDER/MODEL"
    reply = await dialogs.ask(Dialog("Model", choices, hint, takes_words=True, is_picker=True, selected=current))
    return (reply.value if isinstance(reply, Choice) else reply) or None


async def session_choices(stored: StoredSessions, cwd: Path, but: str | None) -> list[Choice]:
    """The sessions of this folder, the latest first."""
    listings = await asyncio.to_thread(lambda: list(islice(stored.listings(cwd), MAX_SESSIONS)))
    return [
        Choice(it.id, f"{datetime.fromtimestamp(it.updated / 1e9):%b %d %H:%M} {it.title or '(no title)'}", it.id[:8])
        for it in listings
        if it.id != but
    ]
