"""The extension methods of dictation. They take the user's own settings, and never those of a project."""

import asyncio

from pydantic import Field

from ....providers.errors import ModelError
from ....providers.speech import FORMATS, MAX_BYTES, MAX_MINUTES, RecordingError
from ....tools.secrets import Secrets
from ...base.errors import GalleyError, UsageError
from ...config.credentials import Keys
from ...config.models import Models
from ...config.places import data_folder
from ...config.settings import Settings
from ...sessions.downloads import Progress as Progress
from ...sessions.downloads import notify_progress
from ...sessions.methods import Host, Params, Reply
from . import whisper_models
from .transcriber import Transcriber
from .transcripts import recording_of

MAX_BASE64 = 35_000_000  # Characters. It holds MAX_BYTES, also with a line break after each 76 characters.


def unavailable(settings: Settings) -> str | None:
    """The key is not checked, since a client may supply one."""
    secrets = Secrets()
    try:
        Transcriber(settings.dictation, Models(settings, secrets, Keys()), data_folder(), secrets).require_setup()
    except GalleyError as error:
        return str(error)
    return None


class Config(Reply):
    model: str | None
    language: str | None
    local: bool
    available: bool
    reason: str | None
    mime_types: list[str]
    max_bytes: int
    max_minutes: int | None


async def config(host: Host, request: Params) -> Config:
    """Says which model transcribes, whether it is whisper.cpp on this machine, and what recordings it takes.

    If it cannot work, `available` is false and `reason` says what to do. No server is contacted.
    """
    return await asyncio.to_thread(lambda: _config_of(Transcriber.of(host.backend)))


def _config_of(transcriber: Transcriber) -> Config:
    is_local, reason = bool(transcriber.file), None
    try:
        transcriber.require_ready()
    except (GalleyError, ModelError) as error:
        reason = transcriber.secrets.hide(str(error))
    return Config(
        model=transcriber.settings.model,
        language=transcriber.settings.language,
        local=is_local,
        available=not reason,
        reason=reason,
        mime_types=[it.media_type for it in FORMATS],
        max_bytes=MAX_BYTES,
        max_minutes=MAX_MINUTES if is_local else None,
    )


class Audio(Params):
    audio: str = Field(max_length=MAX_BASE64)
    mime_type: str = Field(max_length=200)


class Transcript(Reply):
    text: str


async def transcribe(host: Host, request: Audio) -> Transcript:
    """Returns the words of a recording, which is given in base64. `text` is empty if the model heard no speech.

    Nothing is stored, and `$/cancel_request` stops the work.
    """
    host.manager.cancel_at_close()
    try:
        recording = await asyncio.to_thread(recording_of, request.audio, request.mime_type)
        return Transcript(text=await Transcriber.of(host.backend).transcribe(recording))
    except RecordingError as error:
        raise UsageError(str(error)) from None


class SpeechModel(Reply):
    name: str
    model: str
    size: int
    downloaded: bool


class SpeechModels(Reply):
    models: list[SpeechModel]


async def list_models(host: Host, request: Params) -> SpeechModels:
    """Lists the models for whisper.cpp that can be downloaded, and those on this machine.

    `model` is the value for the setting `dictation.model`, and `size` is in bytes, approximate until it is downloaded.
    """
    models = await asyncio.to_thread(whisper_models.all_models, host.backend.data)
    return SpeechModels(models=[_described(model) for model in models])


class ModelName(Params):
    name: str = Field(max_length=200)


async def download(host: Host, request: ModelName) -> SpeechModel:
    """Downloads a model for whisper.cpp from Hugging Face, and sends `_galley/downloads/progress` meanwhile.

    `$/cancel_request` stops it, and the next call goes on from there. It changes no setting.
    """
    host.manager.cancel_at_close()
    return _described(await whisper_models.download(host.backend, request.name, notify_progress(host, request.name)))


def _described(model: whisper_models.WhisperModel) -> SpeechModel:
    return SpeechModel(name=model.name, model=model.id, size=model.size, downloaded=model.is_downloaded)
