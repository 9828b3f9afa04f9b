import asyncio

import pytest

from galley.agent.config.load import load_settings
from galley.agent.features.dictation.methods import unavailable
from galley.providers.extras import EXTRAS
from support.editor import PATIENCE, Refused
from support.files import put
from support.galley import KEY, run
from support.speech import SPEECH_KEY, STALL, transcribe, wav

WEBM, MP4 = b"\x1a\x45\xdf\xa3\x9f\r\n", b"\0\0\0\x1cftypiso5"
PLAYLIST = b"#EXTM3U\n#EXTINF:1,\nother.wav\n"


async def test_a_recording_goes_to_the_provider_with_its_key_and_headers(editor, home, ears):
    provider = ears.provider(more='headers = { X-Team = "blue" }')
    home.configure(f'[dictation]\nmodel = "ears/org/whisper"\nlanguage = "DE-at"\n{provider}')
    ears.answers.append(" Grüße.\n")
    assert await transcribe(editor, wav()) == {"text": "Grüße."}
    (upload,) = ears.uploads
    assert upload.path == "/v1/audio/transcriptions"
    assert (upload.headers["authorization"], upload.headers["x-team"]) == (f"Bearer {SPEECH_KEY}", "blue")
    assert upload.fields == {"model": "org/whisper", "response_format": "json", "language": "de"}
    assert upload.file == ("audio.wav", "audio/wav", wav())


@pytest.mark.parametrize(
    ("data", "mime_type", "name"),
    [
        (WEBM, "audio/webm;codecs=opus", "audio.webm"),
        (MP4, "audio/webm", "audio.mp4"),
        (MP4, "video/mp4", "audio.mp4"),
        (b"OggS\0\2", "", "audio.ogg"),
        (b"\0\0 padding first", "Audio/MPEG; rate=8000", "audio.mp3"),
    ],
)
async def test_the_upload_is_named_for_its_content_or_else_its_media_type(editor, ears, data, mime_type, name):
    ears.answers.append("")
    assert await transcribe(editor, data, mime_type) == {"text": ""}
    assert (ears.uploads[0].file[0], ears.uploads[0].file[2]) == (name, data)


@pytest.mark.parametrize(
    ("audio", "mime_type", "cause"),
    [
        ("", "audio/wav", "is empty"),
        ("data:audio/wav;base64,UklGRg==", "audio/wav", "not valid base64"),
        ("Ukl-Rg_A-A_A", "audio/wav", "not valid base64"),
        ("ü", "audio/wav", "not valid base64"),
        ("aGVsbG8=", "text/plain", "not audio"),
        (None, "audio/wav", "limit of 25,000,000 bytes"),
    ],
)
async def test_what_is_no_usable_recording_is_refused_and_not_sent(editor, ears, audio, mime_type, cause):
    audio = "AAAA" * 8_333_334 if audio is None else audio
    with pytest.raises(Refused, match=cause) as refusal:
        await editor.request("_galley/dictation/transcribe", audio=audio, mimeType=mime_type)
    assert (refusal.value.code, ears.uploads) == (-32602, [])


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((401, {"error": {"message": f"bad key {SPEECH_KEY}"}}, {}), r"bad key \[key\]. Check the key in SPEECH_KEY"),
        ((400, {"error": {"message": "Invalid file format"}}, {}), "Invalid file format"),
        ((413, "<html>", {}), "too large for ears"),
        ((307, "", {"Location": "/elsewhere"}), "redirects to /elsewhere"),
        ((200, {"error": {"message": "no such model", "code": 404}, "text": ""}, {}), "no such model"),
        ((200, {"error": "failed to read audio data"}, {}), "failed to read audio data. Check that the server takes"),
        ((200, "<html>Hello", {}), "did not answer with a transcript, but: <html>Hello"),
        ((200, ["words"], {}), "did not answer with a transcript"),
        ((200, {"text": "a" * (1 << 20)}, {}), "limit of 1 MiB"),
    ],
)
async def test_a_failure_of_the_server_is_explained(editor, ears, answer, cause):
    ears.answers.append(answer)
    with pytest.raises(Refused, match=cause):
        await transcribe(editor, wav())
    assert len(ears.uploads) == 1


async def test_a_busy_or_silent_server_is_asked_again(editor, home, ears):
    home.configure(ears.config("first_token_timeout = 1"))
    ears.answers += [(503, "busy", {"Retry-After": 0}), STALL, "Hello."]
    assert await transcribe(editor, wav()) == {"text": "Hello."}


async def test_keys_in_the_words_are_hidden(editor, ears):
    ears.answers.append(f"Use {KEY} or {SPEECH_KEY}, \ud83d.")
    assert await transcribe(editor, wav()) == {"text": "Use [key hidden by Galley] or [key], \ufffd."}


@pytest.mark.parametrize("how", ["cancel", "leave"])
async def test_a_cancel_or_the_editors_exit_closes_the_connection(editor, ears, how):
    ears.answers.append(STALL)
    reply = transcribe(editor, wav())
    assert await asyncio.to_thread(ears.stalled.wait, PATIENCE)
    editor.cancel_last_request() if how == "cancel" else await editor.end_input()
    with pytest.raises(Refused) as refusal:
        await reply
    assert refusal.value.code == -32800
    assert await asyncio.to_thread(ears.uploads[0].hung_up.wait, PATIENCE)


async def test_azure_gets_its_own_address_and_header(editor, home, ears):
    url = ears.url.replace("/v1", "/openai/v1")
    home.configure(f'[dictation]\nmodel = "azure/w"\n[providers.azure]\nbase_url = "{url}"\napi_key_env = "SPEECH_KEY"')
    ears.answers.append("Hello.")
    await transcribe(editor, wav())
    (upload,) = ears.uploads
    assert upload.path.startswith("/openai/deployments/w/audio/transcriptions?api-version=")
    assert (upload.headers["api-key"], upload.headers["authorization"]) == (SPEECH_KEY, None)


async def test_a_server_that_the_user_has_named_local_still_gets_its_models(editor, home, ears):
    home.configure(f'[dictation]\nmodel = "local/ggml-base.bin"\n{ears.provider("local")}')
    ears.answers.append("Hello.")
    assert await transcribe(editor, wav()) == {"text": "Hello."}
    put(home.path / "models/speech/ggml-base.bin", "lmgg")
    assert (await editor.request("_galley/dictation/config"))["local"]


async def test_the_config_tells_a_client_what_to_record(editor, ears):
    config = await editor.request("_galley/dictation/config")
    assert {"audio/webm", "audio/mp4"} <= set(config.pop("mimeTypes"))
    limits = {"maxBytes": 25_000_000, "maxMinutes": None}
    assert (
        config
        == {"model": "ears/whisper", "language": None, "local": False, "available": True, "reason": None} | limits
    )
    assert (unavailable(load_settings({})), ears.uploads) == (None, [])


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("", "No dictation model is set"),
        ('model = "nobody/m"', "names no known provider"),
        ('model = "demo/echo"', "has no OpenAI-compatible transcription endpoint"),
        ('model = "chatgpt/m"', "has no OpenAI-compatible transcription endpoint"),
        ('model = "local/ggml-base.bin"', "galley transcribe --download"),
    ],
)
async def test_a_set_up_that_cannot_work_is_named_everywhere(editor, home, model, setting, cause):
    home.configure(f"[dictation]\n{setting}")
    config = await editor.request("_galley/dictation/config")
    assert not config["available"]
    assert cause in config["reason"] == unavailable(load_settings({}))
    with pytest.raises(Refused, match=cause):
        await transcribe(editor, wav())
    assert model.requests == []


async def test_a_missing_key_is_named(editor, ears, monkeypatch):
    monkeypatch.delenv("SPEECH_KEY")
    assert "Set SPEECH_KEY" in (await editor.request("_galley/dictation/config"))["reason"]
    with pytest.raises(Refused, match="Set SPEECH_KEY"):
        await transcribe(editor, wav())
    assert ears.uploads == []


async def test_only_whisper_needs_the_extra(editor, home, ears, monkeypatch):
    monkeypatch.setitem(EXTRAS, "dictation", ("a_module_that_is_not_installed",))
    ears.answers.append("Hello.")
    assert await transcribe(editor, wav()) == {"text": "Hello."}
    home.configure('[dictation]\nmodel = "local/ggml-base.bin"')
    with pytest.raises(Refused, match=r"uv tool install '\.\[.*dictation.*\]'"):
        await transcribe(editor, wav())


@pytest.mark.slow
def test_the_command_prints_the_words_whatever_a_trusted_project_sets(ears, project):
    put(project / ".galley/config.toml", '[dictation]\nmodel = "ears/of-the-project"')
    assert run("trust", cwd=project).returncode == 0
    (project / "note.wav").write_bytes(wav())
    ears.answers.append("Hello \x1b[2J.")
    done = run("transcribe", "note.wav", cwd=project)
    assert (done.returncode, done.stdout, done.stderr) == (0, "Hello \\x1b[2J.\n", "")
    assert ears.uploads[0].fields["model"] == "whisper"


def test_the_command_reads_stdin_and_says_when_nothing_is_heard(ears):
    ears.answers.append(" [BLANK_AUDIO]\n")
    done = run(
        "transcribe", "-", "--model", "ears/other", "--language", "fr", input=WEBM.decode("latin-1"), encoding="latin-1"
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "No speech was heard in stdin.\n")
    assert ears.uploads[0].fields == {"model": "other", "response_format": "json", "language": "fr"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 2, "Give one of FILE"),
        (["--lsit"], 2, "Unknown option: --lsit"),
        (["gone.wav"], 2, "Cannot read gone.wav"),
        (["list.m3u8"], 2, "list.m3u8: This is not audio"),
        (["note.wav"], 1, "ears answered 400: unscripted"),
    ],
)
def test_the_command_names_the_cause_of_a_failure(ears, project, arguments, status, cause):
    (project / "list.m3u8").write_bytes(PLAYLIST)
    (project / "note.wav").write_bytes(wav())
    done = run("transcribe", *arguments, cwd=project)
    assert (done.returncode, done.stdout, cause in done.stderr) == (status, "", True)
