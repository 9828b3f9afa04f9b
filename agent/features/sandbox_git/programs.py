"""The relay, and the shell scripts that lead to it. They are in a folder of the session that no command can change."""

import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from ....tools.spelling import real_path
from ....tools.workspace.sandbox import SandboxedCommand
from ....tools.workspace.sandbox.caches import existing_caches
from ....tools.workspace.sandbox.layout import Layout, PathAccess, access_at
from .forms import GLOBAL_OPTIONS, SUBCOMMANDS
from .queries import QUERY_TIMEOUT

APPLES_SHIM, XCODE_SELECT = "/usr/bin/git", "/usr/bin/xcode-select"
HOOKS = (
    *("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit", "post-rewrite", "pre-merge-commit"),
    *("post-merge", "post-checkout", "post-index-change", "reference-transaction", "pre-push"),
)
# The `git` on a command's PATH. Most calls only read, and so need not start the relay.
CALLER = """
case $1 in {relayed}) exec {relay} call {git} "$@" ;; esac
exec {git} "$@"
"""
# The `git` that git itself starts. One for a nested repository would obey that repository's configuration.
CHILD = """
[ "$GIT_DIR" = "$GALLEY_GIT_DIR" ] && exec {git} "$@"
exec {relay} back {git} "$@"
"""
HOOK = """
hook=$GALLEY_GIT_HOOKS/${{0##*/}}
[ -f "$hook" ] && [ -x "$hook" ] || exit 0
case $0 in *commit-msg) exec {relay} hook "$hook" "$@" ;; esac
exec {relay} back "$hook" "$@"
"""


@dataclass(frozen=True)
class Programs:
    folder: Path
    git: str  # The real one.

    @classmethod
    def install(cls, command: SandboxedCommand) -> "Programs | None":
        """None if there is no git that commands cannot replace."""
        git = shutil.which("git", path=safe_path(command.environment.get("PATH", ""), command.layout))
        if sys.platform == "darwin" and git and os.path.realpath(git) == APPLES_SHIM:
            git = _git_behind_shim()
        if not git or not _is_fixed(git, command.layout):
            return None
        programs = cls(Path(mkdtemp(prefix="git-", dir=command.sandbox.scratch.folder)), git)
        shutil.copy(Path(__file__).with_name("relay.py"), programs.folder)
        relayed = "|".join([*SUBCOMMANDS, *GLOBAL_OPTIONS])
        scripts = {"bin/git": CALLER, "exec/git": CHILD} | {f"hooks/{name}": HOOK for name in HOOKS}
        for name, script in scripts.items():
            (path := programs.folder / name).parent.mkdir(exist_ok=True)
            text = script.format(relay=shlex.join(programs.relay), git=shlex.quote(git), relayed=relayed)
            path.write_bytes(os.fsencode(f"#!/bin/sh{text}"))
            path.chmod(0o700)
        return programs

    @property
    def relay(self) -> list[str]:
        return [os.path.realpath(sys.executable), "-I", "-S", str(self.folder / "relay.py")]

    def relayed_line(self, line: str) -> str:
        """A command line for git's configuration that has the caller run `line`.

        Git puts file names into such a line, and passes all of it to the shell as `$0`. The shell never gets past the
        first line, so it evaluates none of those names.
        """
        return f'exec {shlex.join(self.relay)} shell "$0" "$@"\n{line}'


def safe_path(path: str, layout: Layout) -> str:
    """A PATH without the folders to which a command can add a program."""
    folders = (folder for folder in path.split(os.pathsep) if os.path.isabs(folder))
    return os.pathsep.join(folder for folder in folders if _is_fixed(folder, layout))


def _git_behind_shim() -> str | None:
    """The shim looks the real git up in a cache in the temp folder, where a command could name any program."""
    try:
        done = subprocess.run([XCODE_SELECT, "-p"], input=b"", capture_output=True, env={}, timeout=QUERY_TIMEOUT)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else shutil.which("git", path=f"{os.fsdecode(done.stdout).strip()}/usr/bin")


def _is_fixed(path: str, layout: Layout) -> bool:
    """Whether commands can read the path but not change it, not even in their own view of a cache."""
    layout = dict.fromkeys(existing_caches(), PathAccess.WRITE) | layout
    return all(access_at(Path(it), layout) is PathAccess.READ for it in (os.path.normpath(path), real_path(path)))
