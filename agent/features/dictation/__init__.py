"""Turns speech into text, for a client and for a model that takes no audio."""

from ...core.feature import Feature, Part, SessionContext
from ...log.log import memos

TOPIC = "transcript"  # Of the memo that holds the words of one recording.


def setup(context: SessionContext) -> list[Part]:
    if not context.config.settings.dictation.model and not any(memos(context.log.records, TOPIC)):
        return []
    from .transcriber import Transcriber
    from .transcripts import AudioTranscripts

    transcriber = Transcriber(context.config.settings.dictation, context.model.models, context.data, context.secrets)
    return [AudioTranscripts(transcriber, context.model, context.log)]


FEATURE = Feature(
    setup,
    methods={
        "dictation/config": ".methods:config",
        "dictation/transcribe": ".methods:transcribe",
        "dictation/models/list": ".methods:list_models",
        "dictation/models/download": ".methods:download",
    },
    notifications={"downloads/progress": ".methods:Progress"},
    unavailable=".methods:unavailable",
)
