"""The git worktrees of `--worktree NAME`. Galley creates them, and never removes or resets one."""

import os
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from ...tools.programs import find_program, plain_environment
from ...tools.repository import Repository
from ...tools.spelling import real_path
from ..base.errors import GalleyError, UsageError
from ..sessions.worktree_rules import SUFFIX, original_checkout

LOCK = "galley-worktree.lock"
# The variables that tell git where the user's own configuration is.
_CONFIG_VARIABLES = ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "USERPROFILE")
_FILTER_SETTING = re.compile(r"filter\.(.+)\.(?:clean|smudge|process|required)", re.DOTALL)
_HOOK_SETTING = re.compile(r"hook\..+\.command", re.DOTALL)


@dataclass(frozen=True)
class Worktree:
    name: str
    path: Path  # It may not exist yet.
    origin: Repository  # The checkout that the user has started from.

    @classmethod
    def named(cls, name: str, folder: Path) -> "Worktree":
        """Checks that the repository around `folder` has this worktree, or can get it. Nothing is changed."""
        if not (origin := Repository.around(folder)):
            raise UsageError(f"--worktree needs a git repository that belongs to you, and {folder} is not in one.")
        git = _Git(origin.top)
        if name.startswith("-") or name in ("HEAD", "@") or not git.succeeds("check-ref-format", f"refs/heads/{name}"):
            raise UsageError(f'--worktree: "{name}" is not a valid name for a branch. Use one like fix-login.')
        if not git.succeeds("rev-parse", "--verify", "--quiet", "HEAD"):
            raise UsageError(f"--worktree needs a commit to start from, and {origin.top} has none. Make one first.")
        return cls(name, real_path(_folder_of_worktrees(origin)) / name, origin)

    def counterpart(self, path: Path) -> Path | None:
        """Where a path of the original checkout is in this worktree. None if the path is outside that checkout."""
        return self.path / path.relative_to(self.origin.top) if path.is_relative_to(self.origin.top) else None

    def prepare(self) -> list[str]:
        """Creates the worktree unless it exists, and returns what to tell the user."""
        # Git fails if it reads the list of worktrees while another git is adding one.
        with FileLock(self.origin.common / LOCK):
            repository = self._existing() or self._add()
            # The index is written last. Without one, the worktree is new, or an earlier run was stopped half way.
            notices = [] if (repository.git_dir / "index").exists() else self._check_out()
        branch = _Git(self.path).output("branch", "--show-current").strip()
        return [f"Working in {self.path}, {f'on the branch {branch}' if branch else 'on no branch'}.", *notices]

    def make_folder(self, original: Path) -> Path:
        """The counterpart of a folder. It is created if no commit has it."""
        folder = self.path / original.relative_to(self.origin.top)
        if os.path.realpath(folder) != str(folder):  # A command may have made the link, to get a run outside.
            raise UsageError(f"--worktree: {folder} is reached through a link. Start from the top of the repository.")
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _existing(self) -> Repository | None:
        found = Repository.around(self.path)
        return found if found and (found.top, found.common) == (self.path, self.origin.common) else None

    def _add(self) -> Repository:
        git = _Git(self.origin.top)
        if os.path.lexists(self.path) or os.path.realpath(self.path) != str(self.path):
            raise UsageError(
                f"--worktree: {self.path} exists, but is no worktree of this repository. Use another name."
            )
        if git.succeeds("show-ref", "--verify", "--quiet", f"refs/heads/{self.name}"):
            command = shlex.join(["git", "worktree", "add", str(self.path), self.name])
            raise UsageError(
                f"--worktree: the branch {self.name} exists already. Use another name, or, to work on that branch, "
                f"first run: {command}"
            )
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)  # Git would find this out only after making the branch.
        except OSError as error:
            raise UsageError(f"--worktree: cannot create {error.filename}: {error.strerror}.") from None
        git.output("worktree", "add", "--quiet", "--no-checkout", "--no-track", "-b", self.name, str(self.path), "HEAD")
        if not (repository := self._existing()):
            raise GalleyError(f"--worktree: git has not created {self.path}. `git worktree list` shows what it has.")
        return repository

    def _check_out(self) -> list[str]:
        """This is a step of its own, since git's configuration may name other filters for the new branch."""
        git, notices = _Git(self.path), list[str]()
        git.output("read-tree", "-m", "-u", "--no-recurse-submodules", "HEAD")  # It overwrites no file.
        if _Git(self.origin.top).output("status", "--porcelain", "--ignore-submodules", "--untracked-files=normal"):
            notices.append(f"It starts from the last commit, without the uncommitted changes in {self.origin.top}.")
        for name in git.filters:
            if re.fullmatch(r"[\w-]+", name) and git.output("ls-files", "--", f":(attr:filter={name})"):
                notices.append(f"Galley has not run git's filter {name}, so its files are as the commit stores them.")
        return notices


def _folder_of_worktrees(origin: Repository) -> Path:
    """It is beside the checkout. Inside it, the project's own tools would find every file twice."""
    top = original_checkout(origin) or origin.top
    return top.parent / f"{top.name}{SUFFIX}"


class _Git:
    """Runs git in a checkout. Nobody has been asked, so git may start no hook, filter, monitor or transport."""

    def __init__(self, top: Path) -> None:
        if not (program := find_program("git", top)):
            raise UsageError("--worktree needs git, which is not installed.")
        self._top = top
        self._command = [program, "--no-optional-locks", "-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor="]
        keys = self.output("config", "--list", "--name-only", "--null").split("\0")
        self.filters = sorted({found[1] for key in keys if (found := _FILTER_SETTING.fullmatch(key))})
        # Unlike -c, this option takes a key with = in it. An empty value is no command, and also counts as false.
        switched_off = (key for key in keys if _FILTER_SETTING.fullmatch(key) or _HOOK_SETTING.fullmatch(key))
        self._command += [f"--config-env={key}=GALLEY_EMPTY" for key in switched_off]

    def succeeds(self, *arguments: str) -> bool:
        return self._run(arguments).returncode == 0

    def output(self, *arguments: str) -> str:
        if (done := self._run(arguments)).returncode:
            raise GalleyError(f"--worktree: git failed in {self._top}: {os.fsdecode(done.stderr).strip()[-500:]}")
        return os.fsdecode(done.stdout)

    def _run(self, arguments: tuple[str, ...]) -> subprocess.CompletedProcess[bytes]:
        variables = plain_environment() | {name: os.environ[name] for name in _CONFIG_VARIABLES if name in os.environ}
        variables |= {"GIT_ALLOW_PROTOCOL": "none", "GALLEY_EMPTY": ""}
        # The folders are named, since the configuration could otherwise point git at another work tree.
        command = [*self._command, f"--git-dir={self._top / '.git'}", f"--work-tree={self._top}", *arguments]
        return subprocess.run(command, cwd=self._top, env=variables, input=b"", capture_output=True)
