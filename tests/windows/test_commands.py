import asyncio
import os
import socket
import struct
import subprocess
import sys
from urllib.parse import urlsplit

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

from galley.agent.cli.interactive.completion import PromptCompleter, attached_files
from galley.agent.cli.interactive.halves import join_halves
from support.files import put
from support.galley import GALLEY
from support.processes import until
from support.transports import RemoteEditor, WebSocket


def test_input_from_nul_is_no_terminal_to_ask_on(home):
    done = subprocess.run([GALLEY, "login", "mock"], stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    assert done.returncode == 2 and b"No key was given" in done.stderr


def test_a_reader_that_leaves_early_causes_no_message(home):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        done = subprocess.run([GALLEY, "setup", "zed"], input=b"", stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (1, b"")


def test_a_console_obeys_escape_codes_only_while_galley_runs():
    script = """
import os, sys, win32console
from galley.agent.cli import main

os.dup2(os.open("CONOUT$", os.O_RDWR), 1)
console = win32console.GetStdHandle(win32console.STD_OUTPUT_HANDLE)
console.SetConsoleMode(3)
main._run = lambda _: print(console.GetConsoleMode(), main.can_converse(), file=sys.stderr)
main.main()
print(console.GetConsoleMode(), file=sys.stderr)
"""
    options = {"input": "", "capture_output": True, "text": True, "creationflags": subprocess.CREATE_NO_WINDOW}
    assert subprocess.run([sys.executable, "-c", script], **options).stderr.split() == ["7", "False", "3"]


def test_an_emoji_that_is_typed_as_two_keys_becomes_one_character():
    buffer = Buffer(document=Document("ab", 1), on_text_insert=join_halves)
    for key in "\ud83d\ude00!":
        buffer.insert_text(key)
    assert buffer.text == "a😀!b"


async def test_a_prompt_names_files_with_backslashes(project):
    image = put(project / ".shots/(1).png", b"")
    assert attached_files(f"See {image}", project) == [image]

    async def no_agents():
        return {}

    completer = PromptCompleter(project, dict, no_agents)
    for typed, completed in [(".shots", ".shots"), (image.parent, image.parent.as_posix())]:
        found = completer.get_completions_async(Document(f"@{typed}\\(1"), CompleteEvent())
        assert [it.text async for it in found] == [f"@{completed}/(1).png"]


async def test_the_server_outlives_lost_clients_and_drops_only_a_silent_one(home, project):
    command, stderr = [GALLEY, "serve", "--port", "0", "--client-timeout", "2"], project / "stderr.txt"
    with stderr.open("wb") as log:
        server = await asyncio.create_subprocess_exec(*command, stdout=subprocess.PIPE, stderr=log)
    try:
        address = (await server.stdout.readline()).decode().strip()
        for _ in range(30):  # Some of these are reset before the server has accepted them.
            with socket.create_connection(("127.0.0.1", urlsplit(address).port)) as lost:
                lost.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("HH", 1, 0))
        live, silent = WebSocket(), WebSocket()
        await live.open(address)
        await silent.open(address)
        silent.pause_reading()
        await until(lambda: "No ping was answered" in stderr.read_text())
        silent.resume_reading()
        assert await silent.receive() is None
        assert (await RemoteEditor(live, project, live.close).initialize())["protocolVersion"] == 1
        await live.close()
        assert len(stderr.read_text().splitlines()) == 1
    finally:
        server.kill()
        await server.wait()
