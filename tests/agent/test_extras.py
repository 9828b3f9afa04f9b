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


def test_every_extra_of_the_package_is_known():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert EXTRAS.keys() == project["optional-dependencies"].keys()
