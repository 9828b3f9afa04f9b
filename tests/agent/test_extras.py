import json
import sys
import tomllib
from pathlib import Path

import pytest

from galley.agent.base.extras import missing_extra
from galley.providers.extras import EXTRAS


@pytest.fixture
def only_serve(monkeypatch):
    for extra in EXTRAS:
        monkeypatch.setitem(EXTRAS, extra, ("json",) if extra == "serve" else ("not_installed.part",))


def test_the_advice_for_a_missing_extra_keeps_the_installed_ones(only_serve):
    assert missing_extra("nostr", "Sharing").endswith("uv tool install '.[nostr,serve]'")


@pytest.mark.parametrize(
    ("origin", "source"),
    [
        ({"url": "file:///a/galley.whl", "archive_info": {}}, "file:///a/galley.whl"),
        ({"url": "file:///a/galley", "dir_info": {}}, "file:///a/galley"),
        ({"url": "https://a.test/g", "vcs_info": {"vcs": "git"}}, "git+https://a.test/g"),
        ({"url": "file:///g", "vcs_info": {"vcs": "git", "requested_revision": "v1"}}, "git+file:///g@v1"),
    ],
)
def test_the_advice_names_the_source_and_the_installer(only_serve, monkeypatch, tmp_path, origin, source):
    (record := tmp_path / "galley_acp-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: galley-acp\nVersion: 1\n")
    (record / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setattr(sys, "executable", "/a/python")
    wanted = f"'galley-acp[nostr,serve] @ {source}'"
    assert missing_extra("nostr", "Sharing").endswith(f"Run: uv pip install --python /a/python {wanted}")
    (tmp_path / "uv-receipt.toml").touch()
    assert missing_extra("nostr", "Sharing").endswith(f"Run: uv tool install {wanted}")
    (record / "INSTALLER").write_text("pip\n")
    assert missing_extra("nostr", "Sharing").endswith(f"Run: /a/python -m pip install {wanted}")


def test_every_extra_of_the_package_is_known():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert EXTRAS.keys() == project["optional-dependencies"].keys()
