"""Searching, pulling, listing, using and removing local models, over ACP and with `galley models`."""

import asyncio
import json
import os
import random
import signal
import subprocess
from pathlib import Path

import pytest

from support import llama_server
from support.editor import Refused
from support.files import put
from support.galley import GALLEY, run, spawned
from support.hub import TOKEN, Fault, Hub
from support.model import call, text
from support.processes import until
from support.terminal import Terminal

DATA = random.Random(2).randbytes(200_000)
REPO = "Acme/Tiny-GGUF"
NAME = f"{REPO}:Q4_K_M"
SPLIT = ["Q8_0/tiny-Q8_0-00001-of-00002.gguf", "Q8_0/tiny-Q8_0-00002-of-00002.gguf"]
PREFIX = "_galley/local-inference/"


@pytest.fixture(autouse=True)
def hub():
    with Hub() as hub:
        hub.add(REPO, {"README.md": b"#", "tiny-Q4_K_M.gguf": DATA, SPLIT[0]: DATA[:999], SPLIT[1]: DATA}, downloads=5)
        yield hub


@pytest.fixture
def server_runs(tmp_path, monkeypatch):
    llama_server.install(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    return lambda: [*map(json.loads, (tmp_path / "runs.jsonl").read_text().splitlines())]


def pull(editor, name=REPO):
    return editor.request(f"{PREFIX}models/download", name=name)


def delete(editor, name=NAME):
    return editor.request(f"{PREFIX}models/delete", name=name)


async def listed(editor):
    """The names of the whole models, and of the partial ones."""
    found = await editor.request(f"{PREFIX}models/list")
    return [[model["name"] for model in found[kind]] for kind in ("models", "partial")]


def stored(home):
    return [path for path in home.path.glob("models/**/*") if path.is_file() and path.suffix != ".lock"]


async def until_stalled(home, size=100_000):
    """The file's buffer may hold back the last few kilobytes."""
    await until(lambda: any(path.stat().st_size > size - 9000 for path in home.path.glob("models/**/*.gguf.*.part")))


async def interrupt(editor, home, hub, name=REPO):
    hub.faults.append(Fault(stall_at=100_000))
    reply = pull(editor, name)
    await until_stalled(home)
    editor.cancel_last_request()
    with pytest.raises(Refused) as refused:
        await reply
    assert refused.value.code == -32800


async def test_a_download_does_not_outlive_the_editor(editor, home, hub):
    hub.faults.append(Fault(stall_at=100_000))
    reply = pull(editor)
    await until_stalled(home)
    await editor.end_input()
    with pytest.raises(Refused) as refused:
        await reply
    assert refused.value.code == -32800


async def test_a_model_is_downloaded_with_progress_listed_and_deleted(editor, home):
    model = await pull(editor)
    assert (model["name"], model["size"], Path(model["path"]).read_bytes()) == (NAME, len(DATA), DATA)
    reports = [it["params"] for it in editor.messages if it.get("method") == "_galley/downloads/progress"]
    assert reports[0] == {"name": REPO, "done": 0, "total": len(DATA)}
    assert [report["done"] for report in reports].index(len(DATA)) == len(reports) - 1
    assert await editor.request(f"{PREFIX}models/list") == {"models": [model], "partial": []}
    assert await delete(editor, model["modelId"].lower()) == {}
    assert await listed(editor) == [[], []]
    assert not list(home.path.glob("models/gguf/[!.]*"))


async def test_a_pulled_model_is_offered_and_runs_from_its_file(editor, server_runs):
    model = await pull(editor)
    assert model["modelId"] == f"local/{NAME}"
    assert model["modelId"] in json.dumps(await editor.new_session())
    await editor.prompt(f"/model {model['modelId']}")
    assert "Hello." in (await editor.prompt()).text
    assert server_runs()[0]["arguments"][:2] == ["--model", model["path"]]


async def test_a_pulled_model_is_not_offered_if_local_names_another_server(editor, home):
    await pull(editor)
    home.configure(f'[providers.local]\napi = "openai-chat"\nbase_url = "{home.url}"')
    assert NAME not in json.dumps(await editor.new_session())


async def test_a_cancel_stops_the_transfer_and_the_next_request_resumes_it(editor, home, hub):
    await interrupt(editor, home, hub)
    await until(lambda: hub.transfers[0].hung_up)
    assert await listed(editor) == [[], [NAME]]
    assert NAME not in json.dumps(await editor.new_session())
    assert Path((await pull(editor))["path"]).read_bytes() == DATA
    assert hub.starts[1] > 90_000
    assert await listed(editor) == [[NAME], []]


async def test_a_split_model_is_whole_only_with_all_of_its_files(editor, home, hub):
    hub.faults.append(Fault())
    await interrupt(editor, home, hub, f"{REPO}:q8_0")
    assert await listed(editor) == [[], [f"{REPO}:Q8_0"]]
    first = Path((await pull(editor, f"{REPO}:q8_0"))["path"])
    assert [transfer.name for transfer in hub.transfers] == [*SPLIT, SPLIT[1]]
    assert [path.read_bytes() for path in (first, first.parents[1] / SPLIT[1])] == [DATA[:999], DATA]
    first.unlink()
    assert await listed(editor) == [[], [f"{REPO}:Q8_0"]]
    await pull(editor, f"{REPO}:q8_0")
    assert (await listed(editor), len(hub.transfers)) == ([[f"{REPO}:Q8_0"], []], 4)


async def test_a_model_that_was_never_confirmed_whole_is_not_listed(editor):
    version = Path((await pull(editor))["path"]).parent
    version.rename(version.with_suffix(".part"))
    assert await listed(editor) == [[], [NAME]]


async def test_the_old_version_stays_until_the_new_one_is_whole(editor, home, hub):
    old = await pull(editor)
    hub.add(REPO, {"tiny-Q4_K_M.gguf": DATA[::-1]})
    await interrupt(editor, home, hub)
    assert (await editor.request(f"{PREFIX}models/list"))["models"][0]["path"] == old["path"]
    hub.add(REPO, {"tiny-Q4_K_M.gguf": b"third"})
    await pull(editor)
    assert [path.read_bytes() for path in stored(home)] == [b"third"]


async def test_a_running_download_is_neither_doubled_nor_deleted(editor, home, hub):
    hub.faults.append(Fault(stall_at=100_000))
    first = pull(editor)
    await until_stalled(home)
    second = pull(editor, NAME.lower())
    await until(lambda: any(it.get("params", {}).get("name") == NAME.lower() for it in editor.messages))
    with pytest.raises(Refused, match="is being downloaded"):
        await delete(editor, NAME.lower())
    hub.go_on.set()
    assert Path((await first)["path"]).read_bytes() == DATA
    assert (await second, hub.starts) == (await first, [0])


async def test_a_partial_download_can_be_deleted(editor, home, hub):
    await interrupt(editor, home, hub)
    await delete(editor, REPO)
    assert stored(home) == []


async def test_only_what_galley_downloaded_is_deleted(editor, home, project):
    folder = Path((await pull(editor))["path"]).parents[1]
    await pull(editor, f"{REPO}:Q8_0")
    own = [folder / "own/a.gguf", home.path / "models/speech/a/b/c.gguf", project / "a.gguf"]
    for path in own:
        put(path, "mine")
    (folder / ("0" * 12)).symlink_to(project)
    for name in (REPO, "", "*", "..", "../speech/a:b", "Acme/Tiny-GGUF:..", str(own[2]), "x" * 501):
        with pytest.raises(Refused) as refused:
            await delete(editor, name)
        assert refused.value.code == -32602
    await delete(editor)
    assert await listed(editor) == [[f"{REPO}:Q8_0"], []]
    assert all(path.exists() for path in own)


@pytest.mark.parametrize(
    ("files", "wanted", "label", "chosen"),
    [
        ("m-Q8_0 m-Q2_K m.q4_k_m m-F16", "", "Q4_K_M", "m.q4_k_m"),
        ("m-Q8_0 m-IQ1_S m-BF16", "", "Q8_0", "m-Q8_0"),
        ("mmproj-m-Q8_0 m-F16 mtp-m-Q4_0 imatrix", "", "F16", "m-F16"),
        ("m-mmproj-f16 m-bf16 m-f16", ":F16", "F16", "m-f16"),
        ("m-Q6_K_L m-Q6_K", ":q6_k", "Q6_K", "m-Q6_K"),
        ("m-UD-Q4_K_XL m-Q8_0", ":q4_k_xl", "UD-Q4_K_XL", "m-UD-Q4_K_XL"),
        ("m-UD-Q4_K_M m-Q4_K_M", "", "Q4_K_M", "m-Q4_K_M"),
        ("m_Q4_K_M_imatrix m_Q8_0_imatrix", "", "Q4_K_M", "m_Q4_K_M_imatrix"),
        ("Q4_K_M/m Q8_0/m", "", "Q4_K_M", "Q4_K_M/m"),
        ("m-q4_0 m-q4_0-00001-of-00002 m-q4_0-00002-of-00002", "", "Q4_0", "m-q4_0"),
        ("model", "", "model", "model"),
        ("big-Q4_0 small-Q4_0", ":SMALL-q4_0", "small-Q4_0", "small-Q4_0"),
        ("m-Q4_0 m-Q8_0", ":m-Q8_0.gguf", "Q8_0", "m-Q8_0"),
    ],
)
async def test_the_right_file_is_chosen(editor, hub, files, wanted, label, chosen):
    hub.add(REPO, {f"{name}.gguf": name.encode() for name in files.split()})
    model = await pull(editor, f"https://huggingface.co/{REPO.lower()}{wanted}")
    assert (model["name"], Path(model["path"]).read_text()) == (f"{REPO}:{label}", chosen)


@pytest.mark.parametrize(
    ("files", "name", "said"),
    [
        ("m-Q8_0 m-Q4_0 mmproj-F16", f"{REPO}:Q4", r'no quantization "Q4".*colon: Q4_0 \(0.0 GB\), Q8_0 \(0.0 GB\)\.$'),
        ("m-Q8_0 mmproj-F16", f"{REPO}:F16", 'no quantization "F16"'),
        ("big-Q4_0 small-Q4_0 big-F16", REPO, r"several models.*: big-Q4_0 \S+ GB\), small-Q4_0 \S+ GB\)\.$"),
        ("m-Q2_K m-F16", REPO, "several models"),
        ("../../m-Q4_0 /m-Q8_0 m\x1b[2J-F16 m.", REPO, "has no GGUF model"),
        ("m", "acme/other", "has no repository acme/other"),
        ("m", "../..:Q4_0", "OWNER/NAME"),
    ],
)
async def test_a_wrong_name_is_refused_with_the_choices(editor, home, hub, files, name, said):
    hub.add(REPO, {f"{name}.gguf": b"GGUF" for name in files.split()})
    with pytest.raises(Refused, match=said) as refused:
        await pull(editor, name)
    assert refused.value.code == -32602
    assert not (home.path / "models").exists()


@pytest.mark.parametrize(
    ("facts", "said"),
    [
        ({"files": {SPLIT[1]: DATA}}, "lacks some of the files of Q8_0"),
        ({"files": {SPLIT[0]: DATA, SPLIT[1]: DATA}, "sizes": {SPLIT[1]: 10**17}}, "GB free"),
        ({"files": {"m.gguf": DATA}, "gated": "auto"}, "is gated"),
    ],
)
async def test_a_refused_download_leaves_nothing(editor, hub, facts, said):
    hub.add(REPO, **facts)
    with pytest.raises(Refused, match=said):
        await pull(editor)
    assert (await listed(editor), hub.transfers) == ([[], []], [])


@pytest.mark.slow
async def test_a_token_that_a_download_has_used_is_kept_from_commands_and_logs(home, project, hub, model):
    hub.repos[REPO.lower()].gated = "auto"
    put(project / "token.txt", TOKEN)
    async with spawned(project, env={"HF_TOKEN": TOKEN, "GALLEY_LOG": "wire"}) as editor:
        await editor.initialize()
        await editor.new_session()
        await pull(editor)
        model.replies(call("shell", command='echo "has ${#HF_TOKEN} characters"; cat token.txt'), text("Done."))
        await editor.prompt()
    assert "has 0 characters" in model.requests[-1].tool_results[0]
    files = [editor.stderr, *home.logs, home.path / "logs/galley.log"]
    assert TOKEN not in str([editor.messages, model.requests[-1].tool_results, *(it.read_text() for it in files)])


async def test_a_search_gives_gguf_repositories_with_proper_names(editor, hub):
    hub.add("big/tiny", {"a.gguf": b""}, downloads=9, likes=2, gated="manual")
    hub.add("other/tiny", {"a.safetensors": b""})
    hub.add("bad/tiny\x1b[2J", {"a.gguf": b""})
    assert (await editor.request(f"{PREFIX}huggingface/search", query="TINY"))["repositories"] == [
        {"name": "big/tiny", "downloads": 9, "likes": 2, "gated": True},
        {"name": REPO, "downloads": 5, "likes": 0, "gated": False},
    ]
    for query in (" ", "x" * 201, "a\0"):
        with pytest.raises(Refused) as refused:
            await editor.request(f"{PREFIX}huggingface/search", query=query)
        assert refused.value.code == -32602


async def test_the_chat_templates_are_those_of_the_installed_server(editor, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    method = f"{PREFIX}chat-templates/builtin/list"
    with pytest.raises(Refused, match="needs llama-server, which is not on PATH"):
        await editor.request(method)
    program = tmp_path / "llama-server"
    program.write_text("#!/bin/sh\necho usage\n")
    program.chmod(0o755)
    with pytest.raises(Refused, match="lists no chat templates"):
        await editor.request(method)
    help_text = "  list of built-in templates:\n  chatml, granite-4.0,\n  seed_oss$MOCK_KEY\n  (env: LLAMA_ARG_X)"
    program.write_text(f'#!/bin/sh\necho "{help_text}"\n')
    assert await editor.request(method) == {"templates": ["chatml", "granite-4.0", "seed_oss"]}


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
async def test_the_command_resumes_after_it_was_stopped(editor, home, hub, stop):
    hub.faults.append(Fault(stall_at=100_000))
    process = await asyncio.create_subprocess_exec(GALLEY, "models", "pull", REPO, stderr=subprocess.PIPE)
    await until_stalled(home)
    process.send_signal(stop)
    _, stderr = await process.communicate()
    assert stop == signal.SIGKILL or (process.returncode, b"resumes it.\n") == (130, stderr[-12:])
    assert await listed(editor) == [[], [NAME]]
    assert Path((await pull(editor))["path"]).read_bytes() == DATA
    assert hub.starts[1] > 90_000


@pytest.mark.slow
def test_the_commands_pull_list_and_remove(tmp_path, monkeypatch):
    monkeypatch.setenv("GALLEY_HOME", str(home := tmp_path / "it's $HOME; a folder"))
    pulled = run("models", "pull", REPO)
    assert f"Choose the model local/{NAME}," in pulled.stdout
    assert pulled.stderr.endswith(f"Downloading {REPO}: 200.0 kB of 200.0 kB\n")
    script = pulled.stdout.splitlines()[-1].replace("llama-server", "printf '%s\\n'", 1)
    words = subprocess.run(script, shell=True, capture_output=True, text=True).stdout.splitlines()
    assert (Path(words[1]).read_bytes(), words[2:4]) == (DATA, ["--alias", NAME])
    put(home / "models/gguf/a/b/Q2_K/0123456789ab.part/m.gguf.part", "12345")
    assert run("models", "downloaded").stdout.startswith(f"{pulled.stdout}a/b:Q2_K (5 bytes so far)\n")
    assert run("models", "remove", NAME).stdout == f"Removed {NAME}.\n"
    assert not Path(words[1]).exists()


def test_a_terminal_gets_a_bar(hub):
    hub.faults.append(Fault(stall_at=100_000))
    with Terminal("models", "pull", REPO) as terminal:
        terminal.read_until("/200.0 kB")
        hub.go_on.set()
        terminal.read_until("--jinja")


@pytest.mark.slow
def test_the_search_command_shows_both_sources_and_survives_a_failing_hub(home, hub):
    hub.add("acme/mock", {"a.gguf": b""}, downloads=1234, gated="auto")
    lines = [" ".join(line.split()) for line in run("models", "search", "mock").stdout.splitlines()]
    assert lines[1:] == ["mock/m 100,000 ? ?", "", "Hugging Face repository downloads", "acme/mock 1,234 gated"]
    assert "Hugging Face has no GGUF model" in run("models", "search", "zzzzz").stderr
    hub.reply = (503, {"error": "Down\x1b[2J"}, {"X-HF-Warning": "a; b\x1b[2J"})
    done = run("models", "search", "mock")
    assert (done.returncode, done.stdout.splitlines()[-1].split()[0]) == (0, "mock/m")
    assert "Hugging Face answered 503 for the list of models: Down\\x1b[2J." in done.stderr
    assert "\x1b" not in done.stderr


def test_a_plain_list_and_an_offline_search_do_not_load_the_hub_library(home):
    for arguments in ([], ["search", "--offline", "mock"]):
        done = run("models", *arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
        assert "mock/m" in done.stdout and "cyclopts" in done.stderr and "huggingface_hub" not in done.stderr
