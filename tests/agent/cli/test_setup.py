import json
import re
import sys
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from galley.agent.base.errors import UsageError
from galley.agent.cli.setup import setup
from galley.agent.config import jsonc
from support.galley import GALLEY, run
from support.outside import ROOT

ENTRY = {"type": "custom", "command": GALLEY, "args": ["acp"], "env": {}}
COMMENTED = """\
// Zed settings, with a { and a "
{ // mine
    "theme": "Café // not a comment,}", /* "agent_servers": {} */
    "agent_servers": {
        "Other": {"command": "other", "args": [1, 2,],}, // kept
    },
}
"""


@pytest.fixture
def zed(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setattr(sys, "argv", [GALLEY])
    (tmp_path / ".config/zed").mkdir(parents=True)
    return tmp_path / ".config/zed/settings.json"


def only_added(old, new):
    start = next((at for at, character in enumerate(old) if new[at] != character), len(old))
    return new.endswith(old[start:])


def test_the_entry_is_printed_and_nothing_is_written_unasked(zed):
    done = run("setup", "zed")
    assert json.loads(done.stdout) == {"agent_servers": {"Galley": ENTRY}}
    assert (str(zed) in done.stderr, zed.exists()) == (True, False)


def test_a_missing_file_is_made_with_its_folder(zed, tmp_path):
    assert run("setup", "jetbrains", "--write").returncode == 0
    written = json.loads((tmp_path / ".jetbrains/acp.json").read_text())
    assert written == {"agent_servers": {"Galley": {"command": GALLEY, "args": ["acp"], "env": {}}}}


@pytest.mark.parametrize("text", [COMMENTED, "", "// nothing yet", "{}", '{"a":1}', '{"agent_servers": {/**/}}\n'])
@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_the_entry_is_added_once_and_every_other_byte_stays(zed, text, mark, newline):
    old = mark + text.replace("\n", newline)
    zed.write_bytes(old.encode())
    setup("zed", write=True)
    new = zed.read_bytes().decode()
    assert jsonc.parse(new)["agent_servers"]["Galley"] == ENTRY
    assert only_added(old, new)
    assert newline not in old or set(re.findall(r"\r?\n", new)) == {newline}
    setup("zed", write=True)
    assert zed.read_bytes().decode() == new


def test_an_old_entry_gets_the_new_command_and_keeps_what_the_user_added(zed):
    text = '{"agent_servers": {"Galley": {"type": "custom", "command": %s, /* why */ "args": %s, "env": {"A": "b"}}}}'
    zed.write_text(text % ('"uvx"', '["galley-acp", "acp", "--mode", "auto"]'))
    setup("zed", write=True)
    assert zed.read_text() == text % (json.dumps(GALLEY), '["acp", "--mode", "auto"]')


def test_a_link_stays_a_link_and_the_file_keeps_its_mode(zed, tmp_path):
    (real := tmp_path / "dotfile.json").write_text("{}")
    real.chmod(0o640)
    zed.symlink_to(real)
    setup("zed", write=True)
    assert (zed.is_symlink(), real.stat().st_mode & 0o777, "Galley" in real.read_text()) == (True, 0o640, True)


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        (b'// a\n{\n  "a": 1\n  "b": 2\n}', "line 4 column 3"),
        (b"{,}", "line 1 column 2"),
        (b"{} /* open", "line 1 column 4"),
        pytest.param(b"{} " + b"/* " * 200_000, "line 1 column 4", id="many open comments"),
        (b"\x0c", "line 1 column 1"),
        (b"[]", "not an object"),
        (b'{"agent_servers": null}', "agent_servers is not an object"),
        ("{}".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_understood_is_left_alone(zed, data, problem):
    zed.write_bytes(data)
    with pytest.raises(UsageError, match=problem):
        setup("zed", write=True)
    assert zed.read_bytes() == data


WORDS = st.text('a"\\/*,{}[]\n é', max_size=6)
VALUES = st.recursive(
    WORDS | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner), max_leaves=6
)


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(WORDS, VALUES, max_size=4), st.sampled_from(["\n", ' // ",}\n', "/* // */", ""]))
def test_other_settings_keep_their_values(others, gap):
    old = json.dumps(others, indent=1).replace("\n", gap)
    new = jsonc.with_value(old, ("servers", "ours"), ENTRY)
    assert jsonc.parse(new) == others | {"servers": {"ours": ENTRY}}
    assert only_added(old, new)


def test_the_registrys_entry_starts_this_version_of_the_package():
    entry = json.loads((ROOT / "registry/agent.json").read_text())
    package = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert entry["version"] == package["version"]
    assert entry["distribution"]["uvx"]["package"] == f"{package['name']}=={package['version']}"
    assert package["scripts"][package["name"]] == package["scripts"]["galley"]


def test_a_relays_entry_has_its_token_in_the_environment_and_no_other_flag(zed):
    def entry():
        return jsonc.parse(zed.read_text())["agent_servers"]["Galley"]

    setup("zed", write=True)
    zed.write_text(zed.read_text().replace('"acp"', '"acp", "--mode", "edit"').replace("{}", '{"MINE": "1"}'))
    setup("zed", connect="http://localhost:7411?token=a%2Bb", write=True)
    assert entry()["args"] == ["acp", "--connect", "ws://localhost:7411/acp"]
    assert entry()["env"] == {"MINE": "1", "GALLEY_TOKEN": "a+b"}
    setup("zed", write=True)
    assert entry()["args"] == ["acp"]
