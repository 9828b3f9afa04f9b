import asyncio

import pytest

from support.editor import PATIENCE, Refused
from support.files import put
from support.galley import run
from support.hub import Fault, Hub

WEIGHTS = bytes(range(256)) * 800


@pytest.fixture
def hub():
    with Hub() as hub:
        hub.add("ggerganov/whisper.cpp", {"ggml-base.bin": WEIGHTS})
        yield hub


async def listed(editor):
    return {it["name"]: it for it in (await editor.request("_galley/dictation/models/list"))["models"]}


async def test_a_cancelled_download_resumes_and_can_then_be_chosen(editor, home, hub):
    hub.faults.append(Fault(stall_at=100_000))
    folder = home.path / "models/speech"
    reply = editor.request("_galley/dictation/models/download", name="base")
    async with asyncio.timeout(PATIENCE):
        while not any(part.stat().st_size for part in folder.glob("*.part")):
            await asyncio.sleep(0.01)
    editor.cancel_last_request()
    with pytest.raises(Refused):
        await reply
    assert not (await listed(editor))["base"]["downloaded"]

    model = await editor.request("_galley/dictation/models/download", name="ggml-base.bin")
    assert model == {"name": "base", "model": "local/ggml-base.bin", "size": len(WEIGHTS), "downloaded": True}
    assert ((await listed(editor))["base"], (folder / "ggml-base.bin").read_bytes()) == (model, WEIGHTS)
    assert 0 < hub.starts[1] <= 100_000
    reports = [it["params"] for it in editor.messages if it.get("method") == "_galley/downloads/progress"]
    assert reports[-1] == {"name": "ggml-base.bin", "done": len(WEIGHTS), "total": len(WEIGHTS)}

    assert not (await editor.request("_galley/dictation/config"))["available"]
    await editor.request("_galley/config/upsert", key="dictation.model", value=model["model"])
    config = await editor.request("_galley/dictation/config")
    assert (config["available"], config["local"], config["maxMinutes"]) == (True, True, 30)


async def test_the_list_has_the_users_own_files_and_contacts_no_server(editor, home, hub):
    put(home.path / "models/speech/mine.bin", "lmgg")
    models = await listed(editor)
    assert models["mine"] == {"name": "mine", "model": "local/mine.bin", "size": 4, "downloaded": True}
    assert (models["tiny"]["downloaded"], hub.requests) == (False, [])


@pytest.mark.parametrize("name", ["", "bsae", "../../config.toml"])
async def test_an_unknown_name_is_refused(editor, hub, name):
    with pytest.raises(Refused, match="There is no speech model") as refusal:
        await editor.request("_galley/dictation/models/download", name=name)
    assert (refusal.value.code, hub.requests) == (-32602, [])


@pytest.mark.slow
def test_the_command_downloads_and_lists(home, hub):
    done = run("transcribe", "--download", "base")
    assert (done.returncode, done.stdout, "under [dictation]" in done.stderr) == (0, "local/ggml-base.bin\n", True)
    assert [line.split()[0] for line in run("transcribe", "--list").stdout.splitlines() if "local/" in line] == ["base"]


async def test_a_model_is_found_under_the_name_of_its_download(editor, home):
    put(home.path / "models/speech/ggml-tiny.bin", "lmgg")
    for name, is_found in (("tiny", True), ("Tiny", True), ("base", False)):
        home.configure(f'[dictation]\nmodel = "local/{name}"')
        assert (await editor.request("_galley/dictation/config"))["available"] == is_found


@pytest.mark.parametrize(
    ("flags", "advice"),
    [(["-m", "tiny"], '"local/tiny"'), (["--language", "auto"], "Leave it out to have it detected")],
)
def test_a_wrong_setting_is_answered_with_a_right_one(home, flags, advice):
    done = run("transcribe", "note.wav", *flags)
    assert (done.returncode, advice in done.stderr) == (2, True)
