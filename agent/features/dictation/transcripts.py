"""Gives a model the words of each recording in the conversation that it cannot take as audio."""

import hashlib
from base64 import b64decode
from collections.abc import Sequence

from ....prompts.builder import render
from ....providers.catalog import accepts_media
from ....providers.errors import ModelError, RejectedError
from ....providers.messages import Media, Message, Text, UserMessage
from ....providers.model import Model
from ....providers.speech import Recording, RecordingError
from ...base.errors import GalleyError
from ...base.text import code, escape_controls, shorten
from ...core.feature import ModelAccess, Phase, Turn
from ...core.model import Transcripts
from ...log.entries import Memo
from ...log.log import Log, memos
from . import TOPIC
from .transcriber import Transcriber


class AudioTranscripts(Transcripts):
    phase = Phase.CONTEXT

    def __init__(self, transcriber: Transcriber, model: ModelAccess, log: Log) -> None:
        self._transcriber, self._model, self._log = transcriber, model, log
        # The memos of undone turns count too, since their recordings may be sent again.
        stored = ((memo.get("sha256"), memo.get("text")) for memo in memos(log.records, TOPIC))
        self._words = {digest: text for digest, text in stored if isinstance(digest, str) and isinstance(text, str)}
        self._digests: dict[Media, str] = {}
        self._unusable: set[str] = set()  # The digests of recordings that would fail again.
        self._is_failing = False  # The dictation model has failed, and is not asked again in this turn.

    def covers(self, media: Media) -> bool:
        return _is_audio(media) and bool(self._transcriber.settings.model or self._digest(media) in self._words)

    def put_in(self, messages: Sequence[Message], model: Model) -> Sequence[Message]:
        def as_sent(part: Text | Media) -> Text | Media:
            if isinstance(part, Text) or not _needs_words(part, model) or self._digest(part) not in self._words:
                return part
            words = self._words[self._digest(part)]
            return Text(render("transcript", __file__, words=words) if words else render("silence", __file__))

        if not self._words:
            return messages
        return [UserMessage(tuple(map(as_sent, it.content))) if isinstance(it, UserMessage) else it for it in messages]

    async def before_turn(self, turn: Turn) -> None:
        self._is_failing = False
        # A recording that the user sends again gets another try, or else a notice of its own.
        self._unusable -= {self._digest(it) for it in turn.prompt.content if isinstance(it, Media) and _is_audio(it)}

    async def before_step(self, turn: Turn) -> None:
        """This comes before compaction, so that a summary is made from the words."""
        await self._transcribe_new()

    async def before_try(self, turn: Turn) -> None:
        """Since `before_step`, a steering message may have been stored, or a fallback model may have taken over."""
        await self._transcribe_new()

    async def _transcribe_new(self) -> None:
        if not self._transcriber.settings.model:
            return
        parts = (part for it in self._log.history.messages if isinstance(it, UserMessage) for part in it.content)
        for media in [part for part in parts if isinstance(part, Media) and _needs_words(part, self._model.current)]:
            digest = self._digest(media)
            if not (self._is_failing or digest in self._words or digest in self._unusable):
                await self._transcribe(media, digest)

    async def _transcribe(self, media: Media, digest: str) -> None:
        name, speech_model = code(shorten(media.name)) if media.name else "the audio", self._transcriber.settings.model
        failure = f"{speech_model} could not transcribe {name}, so the model gets a note in its place."
        try:
            words = await self._transcriber.transcribe(recording_of(media.data, media.media_type), self._model.tell)
        except (RecordingError, RejectedError) as error:
            self._unusable.add(digest)
            self._tell(f"{failure} {error}")
        except (ModelError, GalleyError, OSError) as error:
            self._is_failing = True
            self._tell(f"{failure} {error} Galley tries again with your next prompt.")
        else:
            self._words[digest] = words
            self._log.append(Memo(TOPIC, {"sha256": digest, "model": speech_model, "text": words}))
            heard = f"in {name}: {code(shorten(' '.join(words.split())))}" if words else f"no speech in {name}."
            self._tell(f"{speech_model} heard {heard}")

    def _tell(self, text: str) -> None:
        self._model.tell(escape_controls(self._transcriber.secrets.hide(text)))

    def _digest(self, media: Media) -> str:
        """Every request needs it, so it is worked out only once."""
        if media not in self._digests:
            self._digests[media] = hashlib.sha256(media.data.encode(errors="replace")).hexdigest()
        return self._digests[media]


def recording_of(base64: str, media_type: str) -> Recording:
    try:
        data = b64decode("".join(base64.split()), validate=True)
    except ValueError:
        raise RecordingError(
            "The audio is not valid base64. Send it with its padding, and not as a data URL."
        ) from None
    return Recording.of(data, media_type)


def _is_audio(media: Media) -> bool:
    return media.media_type.lower().startswith("audio/")


def _needs_words(media: Media, model: Model) -> bool:
    return _is_audio(media) and not accepts_media(model, media.media_type)
