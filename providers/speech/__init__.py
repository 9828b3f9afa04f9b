"""Turns speech into text. This file has what the two ways of doing so share, and imports nothing slow."""

import re
from dataclasses import dataclass, field

from ..errors import ModelError

MAX_BYTES = 25_000_000  # OpenAI's endpoint takes no more.
MAX_MINUTES = 30  # of a recording that is decoded on this machine


class RecordingError(ModelError):
    """The recording itself cannot be transcribed, so another try would not help."""


@dataclass(frozen=True, slots=True)
class Format:
    extension: str  # Servers tell a recording's format by the name of the uploaded file.
    media_type: str
    signature: bytes  # a pattern for its first bytes
    other_names: tuple[str, ...] = ()  # as a file's extension, or as a media type's second part


FORMATS = (
    Format("wav", "audio/wav", rb"(RIFF|RF64)....WAVE", ("wave", "vnd.wave")),
    Format("mp3", "audio/mpeg", rb"ID3[\x02-\x04]|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]", ("mpeg", "mpga")),
    Format("mp4", "audio/mp4", rb"\x00\x00..ftyp(?!avi[fs]|hei[cx]|m[is]f1)", ("m4a", "mov", "quicktime")),
    Format("webm", "audio/webm", rb"\x1a\x45\xdf\xa3", ("weba", "mka", "mkv", "matroska")),
    Format("ogg", "audio/ogg", rb"OggS\x00", ("oga", "opus")),
    Format("flac", "audio/flac", rb"fLaC[\x00\x80]"),
)


def detect_format(data: bytes) -> Format | None:
    return next((it for it in FORMATS if re.match(it.signature, data, re.DOTALL)), None)


def _named_format(label: str) -> Format | None:
    name = label.lower().partition(";")[0].strip().rpartition("/")[2].removeprefix("x-").removeprefix(".")
    return next((it for it in FORMATS if name in (it.extension, *it.other_names)), None)


@dataclass(frozen=True, slots=True)
class Recording:
    data: bytes = field(repr=False)
    format: Format

    @classmethod
    def of(cls, data: bytes, label: str) -> "Recording":
        """`label` is a media type or a file's extension. Labels are often wrong, so the first bytes count for more."""
        if not data:
            raise RecordingError("The recording is empty.")
        if len(data) > MAX_BYTES:
            raise RecordingError(f"The recording is over the limit of {MAX_BYTES:,} bytes. Split it, or compress it.")
        if not (found := detect_format(data) or _named_format(label)):
            known = ", ".join(it.extension for it in FORMATS)
            raise RecordingError(f"This is not audio in a format that Galley knows. Use one of: {known}.")
        return cls(data, found)
