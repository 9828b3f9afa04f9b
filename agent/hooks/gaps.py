"""Tells the user of what would otherwise go missing in silence."""

from collections.abc import Iterable

from ...providers.catalog import accepts_media
from ...providers.messages import AssistantMessage, Media, Text
from ..events import Notice
from ..turn import Hook, Kit, Turn


class Gaps(Hook):
    async def before_turn(self, turn: Turn) -> None:
        warn_of_media(turn.kit, turn.prompt.content)

    async def after_reply(self, turn: Turn, reply: AssistantMessage) -> None:
        if reply.finish == "stop" and not reply.tool_calls and not reply.text.strip():
            turn.kit.emit(Notice(f"{reply.model} ended its turn without an answer."))


def warn_of_media(kit: Kit, parts: Iterable[Text | Media]) -> None:
    model = kit.model
    attached = {part.media_type for part in parts if isinstance(part, Media)}
    if left_out := sorted(media_type for media_type in attached if not accepts_media(model, media_type)):
        advice = "If it does, set images or audio to true for it in the config file."
        kit.emit(Notice(f"{model.id} is not known to take {', '.join(left_out)}, so it gets a note. {advice}"))
