"""Asks git those questions about a repository that start no other program."""

import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ....tools.repository import Repository

QUERY_TIMEOUT = 30  # Seconds.


@dataclass(frozen=True)
class Queries:
    """These run outside the sandbox, so none may open the work tree's files: that would start their filters.

    They block, so call them in a thread. Paths are returned absolute.
    """

    git: str
    repository: Repository
    cwd: Path
    environment: Mapping[str, str]

    def commit(self, name: str) -> str | None:
        """The commit that `git switch NAME` would go to."""
        revision = "@{-1}" if name == "-" else name
        if found := self._object_id(revision):
            return self._object_id(f"{found}^{{commit}}")
        return self._line("for-each-ref", "--count=1", "--format=%(objectname)", f"refs/remotes/*/{name}")

    def merge_base(self, commit: str) -> str | None:
        return self._line("merge-base", "HEAD", commit)

    def differing(self, one: str | None, other: str, pathspec: Sequence[str] = ()) -> list[Path]:
        """The files that differ between two commits. With None for the first, all the files of the other."""
        one = one or self._run("hash-object", "-t", "tree", os.devnull).strip()
        options = ("-r", "-z", "--name-only", "--no-renames", "--no-ext-diff", "--no-textconv")
        return self._paths(self._run("diff-tree", *options, one, other, "--", *pathspec, check=True))

    def tracked(self, pathspec: Sequence[str]) -> dict[Path, str]:
        """The files of the index, each with the id of its content. An empty pathspec means all of them."""
        rows = self._run("ls-files", "-z", "--stage", "--full-name", "--", *(pathspec or [":/"])).split("\0")[:-1]
        return {self.repository.top / row.partition("\t")[2]: row.split(" ", 2)[1] for row in rows}

    def untracked(self, pathspec: Sequence[str], with_ignored: bool) -> list[Path]:
        options = ("-z", "--others", "--full-name", *(() if with_ignored else ("--exclude-standard",)))
        return self._paths(self._run("ls-files", *options, "--", *(pathspec or [":/"])))

    def settings_of(self, file: Path) -> list[tuple[str, str]]:
        """The key and the value of each setting in the file. The repository is not opened, as it may be broken."""
        rows = self._run("--git-dir=/", "config", f"--file={file}", "-z", "--list", check=True).split("\0")[:-1]
        return [(key, value) for key, _, value in (row.partition("\n") for row in rows)]

    def settings(self) -> Iterator[tuple[str, str, str]]:
        """The origin, the key and the value of each setting."""
        fields = self._run("config", "-z", "--show-origin", "--list", check=True).split("\0")[:-1]
        for origin, setting in zip(fields[::2], fields[1::2], strict=True):
            key, _, value = setting.partition("\n")
            yield origin, key, value

    def _object_id(self, revision: str) -> str | None:
        return self._line("rev-parse", "--quiet", "--verify", "--end-of-options", revision)

    def _line(self, *arguments: str) -> str | None:
        return self._run(*arguments).strip() or None

    def _paths(self, output: str) -> list[Path]:
        return [self.repository.top / name for name in output.split("\0")[:-1]]

    def _run(self, *arguments: str, check: bool = False) -> str:
        command = [self.git, *self.repository.options, "-c", "core.fsmonitor=", "--no-optional-locks", *arguments]
        try:
            done = subprocess.run(
                command, cwd=self.cwd, env=self.environment, input=b"", capture_output=True, timeout=QUERY_TIMEOUT
            )
        except subprocess.TimeoutExpired:
            raise OSError(f"`git {arguments[0]}` took over {QUERY_TIMEOUT} seconds.") from None
        if check and done.returncode:
            raise OSError(f"`git {arguments[0]}` failed. {done.stderr.decode(errors='replace').strip()[-300:]}")
        return "" if done.returncode else os.fsdecode(done.stdout)
