import asyncio
import os
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ...providers.errors import ModelError
from ...providers.speech import MAX_BYTES, Recording, RecordingError
from ..base.errors import GalleyError, UsageError
from ..config.load import validate_layer
from ..config.places import config_file
from ..features.dictation.transcriber import Transcriber
from ..sessions.backend import Backend
from .flags import new_backend
from .terminal.console import is_terminal
from .terminal.streams import print_err, print_out, read_file


def transcribe(
    file: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    model: Annotated[str | None, Parameter(name=["--model", "-m"])] = None,
    language: str | None = None,
    list_: Annotated[bool, Parameter(name="--list")] = False,
    download: str | None = None,
) -> None:
    """Print the words of a recording.

    Args:
        file: A recording in WAV, MP3, MP4, WebM, Ogg or FLAC, or - for stdin.
        model: The model, as provider/model or local/FILE, in place of the one under [dictation] in the config.
        language: The spoken language, such as de. Without it, the model detects the language.
        list_: List the models for whisper.cpp instead.
        download: Download this model for whisper.cpp instead, such as base. An interrupted download resumes.
    """
    if file and file != "-" and file.startswith("-"):  # The parser lets these through, in order to take "-".
        raise UsageError(f"Unknown option: {file}. See --help.")
    if (file is not None) + list_ + (download is not None) != 1:
        raise UsageError("Give one of FILE, --list and --download NAME, as in: galley transcribe note.wav")
    flags = {"dictation": {"model": model and _with_whole_path(model), "language": language}}
    backend = new_backend(validate_layer("On the command line", flags))
    if file is not None:
        _print_words(Transcriber.of(backend), file)
    elif download is not None:
        _download(backend, download)
    else:
        _print_models(backend)


def _with_whole_path(model: str) -> str:
    """On the command line, local/FILE may name a file in the current folder."""
    provider, _, name = model.partition("/")
    return f"local/{Path(name).absolute()}" if provider == "local" and os.path.isfile(name) else model  # noqa: PTH113


def _print_words(transcriber: Transcriber, file: str) -> None:
    transcriber.require_setup()
    if file == "-" and is_terminal(0):
        raise UsageError("stdin is a terminal. Pipe a recording in, or name its file.")
    name = "stdin" if file == "-" else file
    try:
        words = asyncio.run(
            transcriber.transcribe(Recording.of(read_file(file, MAX_BYTES), Path(file).suffix), print_err)
        )
    except RecordingError as error:
        raise UsageError(f"{name}: {error}") from None
    except ModelError as error:
        raise GalleyError(str(error)) from None
    if words:
        print_out(words)
    else:
        print_err(f"No speech was heard in {name}.")


def _print_models(backend: Backend) -> None:
    from ..features.dictation.whisper_models import all_models

    for it in all_models(backend.data):
        print_out(f"{it.name:20} {it.size / 1e6:6,.0f} MB  {it.id if it.is_downloaded else ''}".rstrip())


def _download(backend: Backend, name: str) -> None:
    from ..features.dictation.whisper_models import download
    from .terminal.downloads import draw_progress

    with draw_progress(name) as on_progress:
        model = asyncio.run(download(backend, name, on_progress))
    print_out(model.id)
    print_err(f'To use it, set model = "{model.id}" under [dictation] in {config_file()}.')
