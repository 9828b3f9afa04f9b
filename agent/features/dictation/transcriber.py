"""Finds the model that the settings name for dictation, and gives it a recording."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ....providers.model import Model
from ....providers.registry import require_key
from ....providers.speech import Recording
from ....tools.secrets import Secrets
from ...base.errors import UsageError
from ...base.extras import require_extra
from ...config.models import Models
from ...config.places import config_file
from ...config.settings import Dictation
from ...core.retry import retrying
from ...sessions.backend import Backend

ENDPOINT_APIS = ("openai-chat", "openai-responses")


def speech_folder(data: Path) -> Path:
    return data / "models" / "speech"


def short_name(file_name: str) -> str:
    return file_name.removeprefix("ggml-").removesuffix(".bin")


@dataclass(frozen=True)
class Transcriber:
    settings: Dictation
    models: Models
    data: Path  # Galley's own folder.
    secrets: Secrets

    @classmethod
    def of(cls, backend: Backend) -> "Transcriber":
        """With the user's own settings. Outside a session, no project has a say in where a recording goes."""
        return cls(backend.settings().dictation, backend.models(), backend.data, backend.secrets)

    async def transcribe(self, recording: Recording, tell: Callable[[str], None] = lambda text: None) -> str:
        """The words, with keys hidden. They are empty if nothing is said. `tell` is told of each retry."""
        model, language = self.require_ready(), self.settings.language
        if file := self.file:
            from ....providers.speech import whisper

            try:
                words = await whisper.transcribe(file, recording, language, self.secrets.environment())
            except whisper.SettingError as error:
                raise UsageError(str(error)) from None
        else:
            from ....providers.speech import endpoint

            tries = retrying(tell, waits_if_busy=False)
            words: str = await tries(endpoint.transcribe, model, recording, language)
        return self.secrets.hide(words)

    @property
    def file(self) -> Path | None:
        """Where the model for whisper.cpp should be. None if the settings name a server's model, or none."""
        provider, _, name = (self.settings.model or "").partition("/")
        if not (endpoint := self.models.endpoints.get(provider)):
            return None
        path = speech_folder(self.data) / os.path.expanduser(name)
        downloaded = speech_folder(self.data) / f"ggml-{short_name(name.lower())}.bin"
        if endpoint.api == "local" and not os.path.isfile(path) and os.path.isfile(downloaded):  # noqa: PTH113
            return downloaded
        # A user's own server may be named `local`. It then gets every name but that of a file that exists.
        return path if endpoint.api == "local" or (provider == "local" and os.path.isfile(path)) else None  # noqa: PTH113

    def require_ready(self) -> Model:
        """Returns the model with its key. Raises if something is missing. No server is contacted."""
        model = self.models.resolve(self.require_setup())
        if not self.file:
            require_key(model.endpoint)
        return model

    def require_setup(self) -> str:
        """Returns the model's id. Raises a UsageError if it cannot work, whatever its key."""
        if not (model := self.settings.model):
            raise UsageError(
                f"No dictation model is set. Under [dictation] in {config_file()}, set model to a provider's, such as "
                '"openai/gpt-transcribe", or to a file for whisper.cpp, such as "local/ggml-base.bin".'
            )
        endpoint = self.models.describe(model).endpoint
        if file := self.file:
            require_extra("dictation", "Local dictation")
            if not os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
                raise UsageError(
                    f"There is no speech model {file}. `galley transcribe --list` shows the models, and "
                    "`galley transcribe --download NAME` gets one."
                )
        elif endpoint.api not in ENDPOINT_APIS or self.models.takes_sign_in(endpoint.name):
            raise UsageError(
                f"{endpoint.name} has no OpenAI-compatible transcription endpoint. "
                "Choose a dictation model of a provider that has one, or local/FILE."
            )
        return model
