"""A real GGUF file, pulled from the stand-in hub, on the real `llama-server`.

GALLEY_TEST_LLAMA=1 turns it on, with llama.cpp's `llama-server` on PATH and the file in GALLEY_TEST_GGUF.
"""

import os
from pathlib import Path

import pytest

from support.galley import run
from support.hub import Hub
from support.outside import program

pytestmark = [
    pytest.mark.skipif(os.environ.get("GALLEY_TEST_LLAMA") != "1", reason="set GALLEY_TEST_LLAMA=1 for a real model"),
    pytest.mark.timeout(600),
]


@pytest.mark.skipif("GALLEY_TEST_GGUF" not in os.environ, reason="set GALLEY_TEST_GGUF to a file from make_gguf.py")
def test_a_pulled_model_answers_without_the_hub(home, project, monkeypatch):
    program("llama-server")
    monkeypatch.setenv("LLAMA_ARG_N_PREDICT", "16")
    with Hub() as hub:
        hub.add("acme/smol", {"smol-Q8_0.gguf": Path(os.environ["GALLEY_TEST_GGUF"]).read_bytes()})
        assert "local/acme/smol:Q8_0" in run("models", "pull", "acme/smol").stdout
        hub.requests.clear()
        done = run("run", "--model", "local/acme/smol:Q8_0", "Hello! Who are you?", cwd=project)
    assert done.stdout.strip(), done.stderr
    assert not hub.requests


async def test_the_chat_templates_are_read_from_the_real_help(editor):
    program("llama-server")
    reply = await editor.request("_galley/local-inference/chat-templates/builtin/list")
    assert {"chatml", "llama3", "zephyr"} < set(reply["templates"])
