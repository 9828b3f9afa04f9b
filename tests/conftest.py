import gc
import os
from pathlib import Path

import pytest

from galley.tools.workspace import sandbox
from support.files import put
from support.galley import KEY, Home, in_process
from support.model import ModelServer
from support.outside import missing, program
from support.slow import is_slow

USERS_VARIABLES = ("GALLEY_MODEL", "GALLEY_MODE", "ANTHROPIC_BASE_URL", "OPENAI_BASE_URL")
NOT_SLOW = "not slow"


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="Run the slow tests too. A path or -m also lets them run.")


def pytest_configure(config):
    if not (config.option.slow or config.option.file_or_dir or config.option.markexpr):
        config.option.markexpr = NOT_SLOW


def pytest_itemcollected(item):
    if is_slow(item.path):
        item.add_marker("slow")


def pytest_terminal_summary(terminalreporter, config):
    if config.option.markexpr == NOT_SLOW:
        terminalreporter.write_line("The slow tests were left out. Add --slow to run them too.")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Nearly all that the imports create stays in use, so a search for garbage during them is wasted."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(autouse=True, scope="module")
def short_garbage_collections():
    """Galley collects garbage after it closes a session. That takes a second if it must search every imported SDK."""
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def no_login_shell():
    """With SHELL set, each Galley would run this machine's profile to read PATH."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("SHELL", raising=False)
        yield


@pytest.fixture(autouse=True)
def no_settings_of_the_user(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.endswith("_API_KEY") or name in USERS_VARIABLES:
            monkeypatch.delenv(name)
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    monkeypatch.setenv("GALLEY_HOME", str(tmp_path / "home"))
    if (Path.home() / ".agents/skills").exists():  # Otherwise HOME stays, since uv and npm have their settings there.
        monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GALLEY_LSP", "off")
    # A login would fetch the model lists of real vendors. A test of that turns it on, with addresses on loopback.
    monkeypatch.setenv("GALLEY_LOGIN_REFRESH", "off")
    monkeypatch.setenv("MODELS_DEV_URL", "off")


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


@pytest.fixture
def auto_user(tmp_path, monkeypatch):
    """The home folder of a user who has a git configuration, and works in `auto`."""
    program("git")
    if problem := sandbox.problem():
        missing(problem)
    put(
        tmp_path / "user/.gitconfig", "[user]\nname = A User\nemail = user@example.test\n[init]\ndefaultBranch = main\n"
    )
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setenv("GALLEY_MODE", "auto")
    return tmp_path / "user"
