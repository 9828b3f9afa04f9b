"""The real Zed on a virtual screen, driven by keys and clicks, with a record of its talk with Galley."""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from . import schema
from .editor import Transcript
from .galley import GALLEY
from .outside import program

PATIENCE = 90
PASSED_ON = ("GALLEY_HOME", "MOCK_KEY", "PYTHON_KEYRING_BACKEND", "GALLEY_LOGIN_REFRESH", "MODELS_DEV_URL")
THREAD, MESSAGE_BOX, UNDER_LISTS = (1000, 400), (1000, 700), (1050, 720)
MODE_PICKER, MODEL_PICKER = (1112, 745), (1155, 745)
NEW_THREAD, ALLOW, REJECT, HISTORY, STOP = "F6", "F7", "F8", "F3", "Escape"
KEYS = {
    NEW_THREAD: ["agent::NewExternalAgentThread", {"agent": {"custom": {"name": "Galley"}}}],
    ALLOW: "agent::AllowOnce",
    REJECT: "agent::RejectOnce",
    HISTORY: "agent::OpenHistory",
}
# Zed may start a second agent if the key for a new thread is pressed twice. The records are those of the last.
RECORDER = """#!/bin/sh
rm -f "$HOME/zed.jsonl" "$HOME/galley.jsonl"
tee "$HOME/zed.jsonl" | "{}" "$@" | tee "$HOME/galley.jsonl"
"""
SETTINGS = {
    "telemetry": {"diagnostics": False, "metrics": False},
    "auto_update": False,
    "auto_install_extensions": {"html": False},
    "server_url": "http://127.0.0.1:9",
    "edit_predictions": {"provider": "none"},
    "enable_language_server": False,
    "session": {"trust_all_worktrees": True},
    "title_bar": {"show_sign_in": False, "show_onboarding_banner": False},
}


def require_zed():
    """Opt-in, so it skips even in CI: Zed is 2 GB."""
    if not (os.environ.get("GALLEY_TESTS_ZED") and os.environ.get("GALLEY_TESTS_LAVAPIPE")):
        pytest.skip(
            "needs GALLEY_TESTS_ZED and GALLEY_TESTS_LAVAPIPE: see docs/start/editors.md", allow_module_level=True
        )
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.fail("Run this under `unshare --net`, so that Zed reaches nothing but loopback.")
    subprocess.run([program("ip"), "link", "set", "lo", "up"], check=True)


class Zed:
    def __init__(self, folder, display):
        self.folder, self.display = folder, display
        self._turn_start, self._box_colour = 0, None

    def _lines(self, name):
        path = self.folder / name
        return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]] if path.exists() else []

    @property
    def said(self):
        return self._lines("zed.jsonl")

    @property
    def heard(self):
        return Transcript(self._lines("galley.jsonl"))

    def requests(self, method):
        return [message for message in self.said if message.get("method") == method]

    def replies(self, method):
        asked = [request["id"] for request in self.requests(method)]
        return [message for message in self.heard.messages if "method" not in message and message["id"] in asked]

    def run(self, name, *arguments):
        command = [program(name), *map(str, arguments)]
        return subprocess.run(command, env={"DISPLAY": self.display}, capture_output=True, text=True).stdout

    def press(self, *keys):
        self.run("xdotool", "key", *keys)

    def click(self, x, y):
        self.run("xdotool", "mousemove", x, y, "click", 1)

    def screenshot(self, name):
        self.run("import", "-window", "root", self.folder / f"{name}.png")

    def colour(self, x, y):
        return self.run("import", "-window", "root", "-crop", f"1x1+{x}+{y}", "txt:-")

    def until(self, condition, pressing=None):
        """A key is pressed again and again, because nothing says when Zed has drawn what the key acts on."""
        deadline = time.monotonic() + PATIENCE
        while not (found := condition()):
            if time.monotonic() > deadline:
                self.screenshot("stuck")
                pytest.fail(f"Zed is stuck. Its screen, its log and the wire are in {self.folder}.")
            if pressing:
                self.press(pressing)
            time.sleep(0.5 if pressing else 0.1)
        return found

    def open_thread(self):
        self.until(lambda: self.run("xdotool", "getactivewindow"))
        self.until(lambda: (self.folder / "zed.jsonl").exists(), pressing=NEW_THREAD)
        self.until(lambda: self.heard.updates("available_commands_update"))
        self.until(lambda: self.colour(*MESSAGE_BOX) != self.colour(*THREAD))
        self._box_colour = self.colour(*MESSAGE_BOX)

    def pick(self, picker, *keys):
        before = len(self.replies("session/set_config_option"))
        self.click(*picker)
        self.until(lambda: self.colour(*UNDER_LISTS) != self._box_colour)
        self.press(*keys, "Return")
        self.until(lambda: len(self.replies("session/set_config_option")) > before)
        self.until(lambda: self.colour(*UNDER_LISTS) == self._box_colour)

    def send(self, prompt):
        self._turn_start, before = len(self.heard.messages), len(self.requests("session/prompt"))
        self.click(*MESSAGE_BOX)
        self.press("ctrl+a", "BackSpace")
        self.run("xdotool", "type", f"{prompt} ")  # The space closes the list of commands.
        self.until(lambda: len(self.requests("session/prompt")) > before, pressing="Return")

    @property
    def turn(self):
        return Transcript(self.heard.messages[self._turn_start :])

    def finish(self, pressing=None):
        self.until(lambda: len(self.replies("session/prompt")) == len(self.requests("session/prompt")), pressing)
        return Transcript(self.turn.messages, self.replies("session/prompt")[-1]["result"])

    def check_wire(self):
        asked = {message["id"]: message["method"] for message in self.said if {"id", "method"} <= message.keys()}
        for message in self.heard.messages:
            schema.check(message, asked)


@contextmanager
def _process(*command, **options):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)


def _configure(folder, connect, settings):
    """The entry is the one that `galley setup` writes, with a recorder around its command."""
    setup = [GALLEY, "setup", "zed", "--write", *(["--connect", connect] if connect else [])]
    subprocess.run(setup, env={"HOME": folder}, capture_output=True, check=True)
    config, recorded = folder / ".config/zed", folder / "galley"
    agent = json.loads((config / "settings.json").read_text())["agent_servers"]["Galley"]
    recorded.write_text(RECORDER.format(agent["command"]))
    recorded.chmod(0o755)
    agent["command"] = str(recorded)
    if not connect:
        agent["env"] |= {name: os.environ[name] for name in PASSED_ON if name in os.environ}
    (config / "settings.json").write_text(json.dumps(SETTINGS | settings | {"agent_servers": {"Galley": agent}}))
    (config / "keymap.json").write_text(json.dumps([{"bindings": {key.lower(): it for key, it in KEYS.items()}}]))


@contextmanager
def running_zed(folder, *paths, connect=None, **settings):
    """Zed with `paths` open and a new Galley thread. `folder` becomes its home, and takes the records."""
    folder.mkdir(mode=0o700)
    _configure(folder, connect, settings)
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log.txt").open("w"))
        screen = (program("Xvfb"), "-displayfd", "1", "-screen", "0", "1280x800x24", "-nolisten", "tcp", "-noreset")
        number = stack.enter_context(_process(*screen, stdout=subprocess.PIPE, stderr=log)).stdout.readline()
        zed = Zed(folder, f":{int(number)}")
        environment = {
            "PATH": "/usr/bin:/bin",
            "SHELL": "/bin/sh",
            "LANG": "C.UTF-8",
            "HOME": folder,
            "XDG_RUNTIME_DIR": folder,
            "DISPLAY": zed.display,
            "ZED_ALLOW_ROOT": "true",
            "ZED_ALLOW_EMULATED_GPU": "1",
            "VK_ICD_FILENAMES": next(Path(os.environ["GALLEY_TESTS_LAVAPIPE"]).glob("share/vulkan/icd.d/lvp_*.json")),
        }
        options = {"env": environment, "cwd": folder, "stdout": log, "stderr": log}
        stack.enter_context(_process(program("openbox"), **options))
        zed.until(lambda: zed.run("xdotool", "get_num_desktops"))
        stack.enter_context(_process(Path(os.environ["GALLEY_TESTS_ZED"], "lib/zed/zed-editor"), *paths, **options))
        zed.open_thread()
        yield zed
        zed.check_wire()
