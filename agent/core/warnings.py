"""Warnings to the user that several features give."""

from collections.abc import Iterable

from ...providers.catalog import accepts_media
from ...providers.messages import Media, Text
from ...providers.model import Model
from ..base.events import Listener, Notice
from .feature import Hook, Phase
from .turn import Turn


class SetupWarnings(Hook):
    """Tells the user, at the first prompt, of problems that were found when the session was opened."""

    phase = Phase.INPUT

    def __init__(self, texts: Iterable[str], emit: Listener) -> None:
        self._texts, self._emit = list(texts), emit

    async def before_turn(self, turn: Turn) -> None:
        # Editors drop updates that come before, or right behind, the reply to session/new.
        while self._texts:
            self._emit(Notice(self._texts.pop(0)))


def warn_of_media(model: Model, parts: Iterable[Text | Media], emit: Listener) -> None:
    """Say which kinds of attachment the model will not be sent."""
    attached = {part.media_type for part in parts if isinstance(part, Media)}
    if left_out := sorted(media_type for media_type in attached if not accepts_media(model, media_type)):
        advice = "If it does, set images or audio to true for it in the config file."
        emit(Notice(f"{model.id} is not known to take {', '.join(left_out)}, so it gets a note. {advice}"))
