import asyncio
import json
import os

import pytest

from galley.providers.base import ModelRequest, Remark
from galley.providers.errors import ModelError, PassingError
from galley.providers.local import LocalProvider
from galley.providers.messages import UserMessage
from galley.providers.model import Endpoint, Model
from galley.providers.pool import ProviderPool
from support import llama_server
from support.galley import KEY, spawned
from support.processes import is_running, until

LOCAL = Endpoint("local", "local")


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """Puts the stand-in on PATH, and returns a function that lists its runs."""
    llama_server.install(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    (log := tmp_path / "runs.jsonl").touch()
    return lambda: [*map(json.loads, log.read_text().splitlines())]


@pytest.fixture
async def pool():
    yield (pool := ProviderPool(LocalProvider))
    await pool.close()


async def ask(pool, name="org/model", prompt="Hi", **facts):
    """The remarks, and the reply's text."""
    model = Model(LOCAL, name, **facts)
    stream = (await pool.provider(model)).stream(ModelRequest(model, "", [UserMessage.of(prompt)]))
    events = [event async for event in stream]
    return [event.text for event in events if isinstance(event, Remark)], events[-1].text


async def test_a_download_and_a_load_take_a_few_lines(pool, runs):
    downloads = [f"Downloading m.gguf: {percent}%" for percent in range(0, 101, 20)]
    assert await ask(pool) == (["Starting llama-server.", *downloads, "Loading model."], "Hello.")


async def test_one_server_answers_all_requests_until_the_pool_closes(pool, runs):
    await asyncio.gather(ask(pool), ask(pool))
    assert await ask(pool) == ([], "Hello.")
    assert await pool.context_window(Model(LOCAL, "org/model")) == 12288
    await pool.close()
    (run,) = runs()
    assert not is_running(run["pid"])


async def test_the_server_gets_the_file_and_window_but_no_key_of_another(pool, runs, home, tmp_path, monkeypatch):
    (file := tmp_path / "my $model.gguf").touch()
    monkeypatch.setenv("HF_TOKEN", KEY)
    monkeypatch.setenv("LLAMA_ARG_THREADS", "3")
    await ask(pool, str(file), context_window=9000)
    (run,) = runs()
    assert run["arguments"][:6] == ["--model", str(file), "--ctx-size", "9000", "--host", "127.0.0.1"]
    assert run["environment"]["LLAMA_ARG_THREADS"] == "3"
    assert run["environment"]["LLAMA_API_KEY"] not in str(run["arguments"])
    assert KEY not in str(run)


async def test_a_cancel_stops_the_download(pool, runs):
    asking = asyncio.create_task(ask(pool, "org/endless"))
    await until(runs)
    asking.cancel()
    await until(lambda: not is_running(runs()[0]["pid"]))


@pytest.mark.parametrize("then", ["ask", "close"])
async def test_a_file_goes_on_loading_after_a_cancel(pool, runs, tmp_path, then):
    (file := tmp_path / "held.gguf").touch()
    asking = asyncio.create_task(ask(pool, str(file)))
    await until(runs)
    asking.cancel()
    await asyncio.wait([asking])
    if then == "ask":
        file.unlink()  # This lets the stand-in finish loading.
        assert (await ask(pool, str(file)))[1] == "Hello."
    await pool.close()
    (run,) = runs()
    await until(lambda: not is_running(run["pid"]))


async def test_a_server_that_dies_is_quoted_and_started_again(pool, runs):
    with pytest.raises(PassingError, match=r"status 134.*\nGGML_ASSERT"):
        await ask(pool, prompt="Crash")
    remarks, said = await ask(pool)
    assert (remarks[0], said) == ("Starting llama-server again.", "Hello.")


@pytest.mark.parametrize(("name", "said"), [("org/broken", "invalid magic"), ("models/typo.gguf", "There is no file")])
async def test_a_model_that_cannot_load_fails_for_good(pool, runs, name, said):
    with pytest.raises(ModelError, match=said) as raised:
        await ask(pool, name)
    assert not isinstance(raised.value, PassingError)


async def test_a_missing_program_comes_with_how_to_install_it(pool, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ModelError, match="brew install"):
        await ask(pool)


@pytest.mark.slow
async def test_the_server_ends_when_galley_is_killed(runs, home, project):
    async with spawned(project, "--model", "local/org/model") as editor:
        await editor.initialize()
        assert "Hello." in (await editor.prompt()).text
        editor.process.kill()
        await until(lambda: not is_running(runs()[0]["pid"]))
