import os

import pytest

from support.files import put
from support.outside import program


@pytest.fixture
def slow_git(tmp_path, monkeypatch):
    """The `git status` of a snapshot waits for as long as the returned file exists."""
    brake = tmp_path / "brake"
    wait = f'case "$GIT_DIR $*" in /*" status "*) while [ -e {brake} ]; do sleep 0.02; done;; esac'
    put(tmp_path / "bin/git", f'#!/bin/sh\n{wait}\nexec {program("git")} "$@"\n').chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    return brake
