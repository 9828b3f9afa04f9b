import pytest

from galley.tools.workspace import sandbox
from support.files import put
from support.outside import missing, program
from support.undo import shell


@pytest.fixture(autouse=True)
def repository(project, tmp_path, monkeypatch):
    """The project is a repository with one commit, of a user with a git configuration of their own."""
    program("git")
    if problem := sandbox.problem():
        missing(problem)
    put(
        tmp_path / "user/.gitconfig", "[user]\nname = A User\nemail = user@example.test\n[init]\ndefaultBranch = main\n"
    )
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setenv("GALLEY_MODE", "auto")
    shell(project, "git init; mkdir src; echo a > src/a; echo b > b; git add .; git commit -m First")
