"""The child process of `whisper.py`: python whisper_process.py MODEL LANGUAGE BYTES MAX_MINUTES < RECORDING"""

import io
import json
import os
import re
import sys
import threading
from typing import Any, NoReturn

import av
import numpy
from av.error import FFmpegError
from numpy.typing import NDArray

RATE = 16_000  # samples a second, as Whisper needs them
SILENCE = 0.002  # A recording whose peak is lower, about -54 dB, is silent. Whisper would invent words for it.
GGML_SIGNATURE = b"lmgg"
SOUND_LABEL = re.compile(r"\[[^][]*\]|\([^()]*\)")  # Whisper's segment for what is not speech, such as [BLANK_AUDIO]
# Other formats of FFmpeg, such as hls and concat, are lists of files and URLs, which it would open.
FFMPEG_OPTIONS = {"format_whitelist": "wav,mp3,mov,matroska,ogg,flac", "protocol_whitelist": "none"}
# PyAV 18, the last for Python 3.11, fails on a tag that is not UTF-8 without this argument. Later ones refuse it.
TAG_OPTIONS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}


def answer(**fields: str) -> NoReturn:
    print(f"\nanswer: {json.dumps(fields)}", flush=True)
    os._exit(0)


def decode(data: bytes, max_minutes: int) -> NDArray[numpy.float32]:
    """The first sound track, in mono. Decoding stops at the limit, since a small file can hold hours."""
    resampler, samples = av.AudioResampler("flt", "mono", RATE), bytearray()
    with av.open(io.BytesIO(data), "r", container_options=FFMPEG_OPTIONS, **TAG_OPTIONS) as container:
        if not container.streams.audio:
            answer(bad_recording="The recording has no sound track.")
        for frame in container.decode(audio=0):
            samples += b"".join(piece.to_ndarray().tobytes() for piece in resampler.resample(frame))
            if len(samples) // 4 > max_minutes * 60 * RATE:
                answer(bad_recording=f"The recording is over the limit of {max_minutes} minutes. Split it.")
    return numpy.frombuffer(samples, numpy.float32)


def recognize(file: str, language: str, samples: NDArray[numpy.float32]) -> str:
    from pywhispercpp.model import Model

    if language not in ("auto", *Model.available_languages()):
        answer(bad_setting=f'Whisper does not know the language "{language}". Use a code such as "en" or "de".')
    with open(file, "rb") as model:  # noqa: PTH123
        if model.read(len(GGML_SIGNATURE)) != GGML_SIGNATURE:
            answer(bad_setting=f"{file} is not a model for whisper.cpp, which takes ggml files and not GGUF.")
    whisper = Model(file, language=language, print_progress=False)
    segments = whisper.transcribe(samples)  # pyright: ignore[reportUnknownMemberType]
    return " ".join(it.text for it in segments if it.text and not SOUND_LABEL.fullmatch(it.text))


def exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


def main(file: str, language: str, size: str, max_minutes: str) -> None:
    data = sys.stdin.buffer.read(int(size))
    threading.Thread(target=exit_with_parent, daemon=True).start()
    try:
        samples = decode(data, int(max_minutes))
    except (FFmpegError, ValueError):
        answer(bad_recording="The recording cannot be decoded: it is damaged, or it is not audio.")
    answer(text=recognize(file, language, samples) if numpy.abs(samples).max(initial=0) >= SILENCE else "")


if __name__ == "__main__":
    main(*sys.argv[1:])
