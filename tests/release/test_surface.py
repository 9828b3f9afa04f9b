"""Every name that the release offered is still there, and is used in the same way. More may be added."""

import re

import pytest

from support.outside import ROOT
from support.release import differences

pytestmark = pytest.mark.timeout(300)  # The first test to run installs the release.

# One value for each setting of the release. Nothing here is started or contacted, since no session is opened.
EVERY_SETTING = """\
model = "NAME/NAME"
fallback = ["demo/echo"]
mode = "edit"
thought_level = "low"
permissions = { allow = ["shell(pytest *)", "mcp(add)"], ask = ["edit(src/**)"], deny = ["read(.env)"] }
sandbox = { writable = ["~/.cache"], network = true }
limits = { max_steps = 7, max_cost = 2.5, max_time = 90 }
check = { commands = ["true"], retries = 0, timeout = 5 }
editor.terminal = true
mcp_servers.local = { command = "server", args = ["--flag"], env = { A = "b" } }
mcp_servers.NAME = { url = "http://127.0.0.1:8081/mcp", headers = { X-Team = "tools" }, transport = "sse" }
[providers.NAME]
api = "openai-chat"
base_url = "http://127.0.0.1:8080/v1"
api_key_env = "WORK_KEY"
like = "ollama"
region = "eu-west-1"
project = "work"
headers = { X-Team = "tools" }
body = { seed = 1 }
idle_timeout = 10
first_token_timeout = 20
[providers.NAME.models.NAME]
context_window = 1000
max_output_tokens = 100
temperature = 0.5
images = true
audio = false
apply_patch = true
price = { input = 1, output = 2, cache_read = 0.1, cache_write = 1.25 }
"""


def test_every_python_name_keeps_its_signature_fields_and_methods(release, current):
    released = release.describe("python_names")
    assert released["galley.agent.api"]["Session"]["members"].keys() == {"id", "run", "cancel"}
    assert differences(released, current.describe("python_names"), "python") == []


def test_every_command_keeps_its_arguments_flags_choices_and_defaults(release, current):
    released = release.describe("command_line")
    assert released["commands"]["sessions"]["commands"]["import"]["flags"] == {"--cwd": {"value": "PATH"}}
    assert differences(released, current.describe("command_line"), "galley") == []


async def test_every_setting_keeps_its_default_and_takes_the_same_values(release, current, home, project):
    settings = release.describe("released_settings")
    async with release.editor(project) as old, current.editor(project) as new:
        for config in ["", EVERY_SETTING]:
            home.config.write_text(config)
            read = [await editor.request("_galley/config/read-all") for editor in (old, new)]
            assert differences(*read, "config") == []
        unset = [key for key in settings["keys"] if not re.search(rf"\b{key.split('.')[-1]} = ", EVERY_SETTING)]
        assert unset == []
        for key, choices in settings["choices"].items():
            for value in choices:
                await new.request("_galley/config/upsert", key=key, value=value)
                assert await new.request("_galley/config/read", key=key) == {"value": value}


def test_the_page_on_the_public_surface_lists_exactly_the_exported_python_names(current):
    page = (ROOT / "docs/reference/public-surface.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| `(galley\.[\w.]+)` \|(.*)", page)
    assert {module: sorted(re.findall(r"`(\w+)`", names)) for module, names in rows} == current.describe("exports")
