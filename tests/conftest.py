import os

import pytest

from support.galley import KEY, Home, in_process
from support.model import ModelServer


@pytest.fixture(autouse=True, scope="session")
def no_login_shell():
    """With SHELL set, each Galley would run this machine's profile to read PATH."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("SHELL", raising=False)
        yield


@pytest.fixture(autouse=True)
def no_settings_of_the_user(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.endswith("_API_KEY") or name in ("GALLEY_MODEL", "GALLEY_MODE"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    monkeypatch.setenv("GALLEY_HOME", str(tmp_path / "home"))


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
def home(model, monkeypatch, tmp_path):
    """A home folder whose config names `model`."""
    monkeypatch.setenv("MOCK_KEY", KEY)
    return Home(tmp_path / "home", model.url)


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    return (tmp_path / "project").resolve()


@pytest.fixture
async def editor(home, project):
    async with in_process(project) as editor:
        await editor.initialize()
        yield editor
