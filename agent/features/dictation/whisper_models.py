"""The models for whisper.cpp: those that can be downloaded, and those on this machine."""

from dataclasses import dataclass
from pathlib import Path

from ....providers import hub
from ...base.errors import UsageError, suggest
from ...sessions.backend import Backend
from ...sessions.downloads import using_hub
from .transcriber import short_name, speech_folder

REPOSITORY = "ggerganov/whisper.cpp"
# The approximate size of each model, in MiB. A name with `.en` knows only English, and one with `q5` is quantised.
SIZES = {
    "tiny": 75,
    "tiny.en": 75,
    "base": 142,
    "base.en": 142,
    "small": 466,
    "small.en": 466,
    "medium": 1500,
    "medium.en": 1500,
    "large-v3": 2950,
    "large-v3-q5_0": 1100,
    "large-v3-turbo": 1550,
    "large-v3-turbo-q5_0": 547,
}


@dataclass(frozen=True)
class WhisperModel:
    file: Path

    @property
    def name(self) -> str:
        return short_name(self.file.name)

    @property
    def id(self) -> str:
        """The value for `model` under [dictation]."""
        return f"local/{self.file.name}"

    @property
    def is_downloaded(self) -> bool:
        return self.file.is_file()

    @property
    def size(self) -> int:
        """In bytes. It is approximate until the model is downloaded."""
        return self.file.stat().st_size if self.is_downloaded else SIZES.get(self.name, 0) << 20


def all_models(data: Path) -> list[WhisperModel]:
    """Those that can be downloaded, and then any others that the user has put in the folder."""
    folder = speech_folder(data)
    files = [*(folder / f"ggml-{name}.bin" for name in SIZES), *sorted(filter(Path.is_file, folder.glob("*.bin")))]
    return [WhisperModel(file) for file in dict.fromkeys(files)]


async def download(backend: Backend, name: str, on_progress: hub.OnProgress) -> WhisperModel:
    """`name` is like `base`, `ggml-base.bin` or `local/ggml-base.bin`. No setting is changed."""
    if (short := short_name(name.lower().removeprefix("local/"))) not in SIZES:
        raise UsageError(f'There is no speech model "{name[:100]}". {suggest(short[:100], SIZES)}')
    with using_hub(backend.secrets):
        file = await hub.download(REPOSITORY, f"ggml-{short}.bin", speech_folder(backend.data), on_progress)
    return WhisperModel(file)
