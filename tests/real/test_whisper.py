"""Dictation with whisper.cpp, a real Whisper model, and speech from espeak-ng. make_ggml.py makes the model."""

import asyncio
import io
import os
import subprocess
from functools import cache
from pathlib import Path

import av
import numpy
import pytest

from support.editor import Refused
from support.galley import KEY, run, spawned
from support.model import text
from support.outside import missing, program
from support.processes import is_running, until
from support.speech import audio, transcribe, wav


@pytest.fixture(autouse=True)
def weights(home):
    if not (file := os.environ.get("GALLEY_TEST_WHISPER")):
        missing("needs GALLEY_TEST_WHISPER, the file that tests/real/make_ggml.py makes")
    use(home, Path(file).absolute())
    return Path(file).absolute()


def use(home, file, language="en"):
    home.configure(f'[dictation]\nmodel = "local/{file}"\nlanguage = "{language}"')


@cache
def speech():
    command = [
        program("espeak-ng"),
        "-v",
        "en-us",
        "-s",
        "130",
        "--stdout",
        "Please open the window and read the book.",
    ]
    return subprocess.run(command, capture_output=True, check=True).stdout


def is_heard(words):
    return "open the window" in words.lower()


def encoded(container, codec, *, rate=48_000, video=False, **options):
    """The speech in stereo, in another format. With no codec, there is no sound track."""
    file = io.BytesIO()
    with av.open(file, "w", container, options=options) as output, av.open(io.BytesIO(speech())) as source:
        tracks = {}
        if video:
            picture = av.VideoFrame.from_ndarray(numpy.zeros((16, 16, 3), "uint8"))
            tracks[output.add_stream("mpeg4", 1, width=16, height=16)] = [picture]
        if codec:
            tracks[output.add_stream(codec, rate, layout="stereo")] = source.decode(audio=0)
        for stream, frames in tracks.items():
            for frame in (*frames, None):
                output.mux(stream.encode(frame))
    return file.getvalue()


def whisper_of(parent):
    found = subprocess.run([program("pgrep"), "-P", str(parent), "-f", "whisper_process"], capture_output=True)
    return [int(pid) for pid in found.stdout.split()]


@pytest.mark.parametrize(
    ("mime_type", "record"),
    [
        ("audio/webm;codecs=opus", lambda: encoded("webm", "libopus", live="1")),
        ("audio/mp4", lambda: encoded("mp4", "aac", movflags="frag_keyframe+empty_moov")),
        ("video/mp4", lambda: encoded("mp4", "aac", video=True)),
        ("audio/ogg", lambda: encoded("ogg", "libopus")),
        ("audio/mpeg", lambda: encoded("mp3", "mp3", rate=44_100)),
        ("audio/flac", lambda: encoded("flac", "flac")),
    ],
)
async def test_speech_is_heard_in_each_format(editor, mime_type, record):
    assert is_heard((await transcribe(editor, record(), mime_type))["text"])


async def test_a_model_without_audio_gets_the_words_and_nothing_is_printed(model, project):
    model.replies(text("Done."))
    async with spawned(project) as editor:
        await editor.initialize()
        await editor.prompt([audio(speech())])
    assert is_heard(model.requests[0].user_texts[-1])
    assert editor.stderr.read_text() == ""


def test_the_command_takes_a_model_in_the_current_folder_and_imports_nothing_from_there(home, project, weights):
    home.configure()
    (project / "tiny.bin").symlink_to(weights)
    (project / "av.py").write_text("raise SystemExit(1)")
    done = run(
        "transcribe", "-", "-m", "local/tiny.bin", input=speech().decode("latin-1"), encoding="latin-1", cwd=project
    )
    assert (done.returncode, is_heard(done.stdout), done.stdout.count("\n"), done.stderr) == (0, True, 1, "")


@pytest.mark.parametrize(
    "frames", [b"", b"\1\0\0\0" * 32_000, b"\0\x10" + b"\0\0" * 64_000], ids=["none", "quiet", "click"]
)
async def test_a_recording_without_speech_has_no_words(editor, frames):
    assert await transcribe(editor, wav(frames)) == {"text": ""}


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (lambda: b"Just some text.\n" * 100, "it is not audio"),
        (lambda: encoded("mp4", "aac")[:2000], "it is damaged"),
        (lambda: encoded("mp4", None, video=True), "no sound track"),
        (lambda: wav(b"\0\0" * 1000 * 1801, rate=1000), "limit of 30 minutes"),
    ],
)
async def test_a_recording_that_cannot_be_used_is_refused(editor, record, cause):
    with pytest.raises(Refused, match=cause) as refusal:
        await transcribe(editor, record())
    assert refusal.value.code == -32602


async def test_a_playlist_is_not_followed(editor, project, monkeypatch):
    monkeypatch.chdir(project)
    (project / "private.wav").write_bytes(speech())
    with pytest.raises(Refused, match="it is not audio"):
        await transcribe(editor, b"ffconcat version 1.0\nfile private.wav\n")


async def test_a_wrong_model_or_language_is_named(editor, home, weights, tmp_path):
    for start, language, cause in [
        (b"GGUF", "en", "is not a model for whisper.cpp"),
        (weights.read_bytes()[:5_000_000], "en", "is a whole ggml file"),
        (b"lmgg", "xx", 'does not know the language "xx"'),
    ]:
        (tmp_path / "model.bin").write_bytes(start)
        use(home, tmp_path / "model.bin", language)
        with pytest.raises(Refused, match=cause) as refusal:
            await transcribe(editor, speech())
        assert (refusal.value.code == -32602) == ("whole" not in cause)  # Only the crash is no refused setting.


@pytest.fixture
def stuck(tmp_path, monkeypatch):
    """whisper.cpp's process never gets past loading the library. Returns the file in which it saves its variables."""
    variables = tmp_path / "variables"
    (tmp_path / "path/pywhispercpp").mkdir(parents=True)
    script = f"import os, time\nprint(os.environ, file=open({str(variables)!r}, 'w'), flush=True)\ntime.sleep(100)"
    (tmp_path / "path/pywhispercpp/__init__.py").write_text(script)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "path"))
    return variables


async def test_one_process_runs_at_a_time_without_keys_and_a_cancel_kills_it(editor, stuck):
    first = transcribe(editor, speech())
    await until(lambda: whisper_of(os.getpid()))
    second = transcribe(editor, speech())
    await until(lambda: stuck.exists() and stuck.read_text())
    running = whisper_of(os.getpid())
    for number in (3, 2):
        editor.notify("$/cancel_request", requestId=number)
    assert [it.code for it in await asyncio.gather(first, second, return_exceptions=True)] == [-32800, -32800]
    assert (len(running), KEY in stuck.read_text(), whisper_of(os.getpid())) == (1, False, [])


async def test_a_tag_that_is_not_utf8_is_ignored(editor):
    plain, tags = wav(b"\0\0" * 16_000), b"LIST\x10\0\0\0INFOINAM\4\0\0\0\xe9t\xe9\0"
    assert await transcribe(editor, plain.replace(b"data", tags + b"data", 1)) == {"text": ""}


async def test_silence_is_not_given_to_the_model(editor, home, tmp_path):
    (tmp_path / "unusable.bin").touch()
    use(home, tmp_path / "unusable.bin")
    assert await transcribe(editor, wav(b"\1\0\0\0" * 32_000)) == {"text": ""}


async def test_the_process_ends_when_galley_is_killed(project, stuck):
    async with spawned(project) as editor:
        await editor.initialize()
        reply = transcribe(editor, speech())
        await until(stuck.exists)
        (pid,) = whisper_of(editor.process.pid)
        editor.process.kill()
        with pytest.raises(EOFError):
            await reply
    await until(lambda: not is_running(pid))
