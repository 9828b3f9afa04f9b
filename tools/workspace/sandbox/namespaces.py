"""The Linux namespaces that a session's commands share: a private network, and an overlay on each of the caches."""

import os
import stat
import subprocess
import tempfile
from collections.abc import Generator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

PRINT_PID_AND_WAIT = ["/bin/sh", "-c", "echo $$; read _"]


@dataclass(frozen=True, slots=True)
class Overlay:
    """A view of a cache that has all of its files, and keeps every change in the session's scratch folder."""

    cache: Path
    view: Path  # where it is mounted in the session's mount namespace
    descriptor: int  # the view, opened so that Galley can look into it from outside that namespace

    def file_type(self, path: Path) -> int | None:
        """The type that a path below the cache has in the view, or None if it is missing. No link is followed.

        If a command has put a link or a file in place of a folder above the path, that counts as a link.
        """
        place, kind = Path(f"/proc/self/fd/{self.descriptor}"), stat.S_IFDIR
        for name in path.relative_to(self.cache).parts:
            if kind != stat.S_IFDIR:
                return stat.S_IFLNK
            try:
                kind = stat.S_IFMT((place := place / name).lstat().st_mode)
            except OSError:
                return None
        return kind


class Namespaces:
    """Open descriptors keep the namespaces alive, so no process has to stay in them between commands."""

    def __init__(self, bwrap: str, nsenter: str, caches: Sequence[Path], scratch: Path, session: ExitStack) -> None:
        self._bwrap, self._nsenter, self._scratch = bwrap, nsenter, scratch
        self._options: dict[str, str] = {}
        self.overlays: list[Overlay] = []
        self.without_overlay: list[Path] = []
        try:
            self._create(caches, session)
        except OSError:
            self.without_overlay = [cache for cache in caches if not self._can_overlay(cache)]
            self._create([cache for cache in caches if cache not in self.without_overlay], session)

    def enter(self, *kinds: str) -> list[str]:
        """The start of a command line that runs in the session's namespaces of these kinds, "mount" or "net"."""
        return [self._nsenter, "--preserve-credentials", *(self._options[kind] for kind in ("user", *kinds))]

    def _create(self, caches: Sequence[Path], session: ExitStack) -> None:
        with self._process_with_overlays(caches) as (process, views):
            for kind, name in (("user", "user"), ("mount", "mnt"), ("net", "net")):
                namespace = _keep_open(process / "ns" / name, session)
                self._options[kind] = f"--{kind}=/proc/{os.getpid()}/fd/{namespace}"
            self.overlays = [
                Overlay(cache, view, _keep_open(Path(f"{process}/root{view}"), session))
                for cache, view in zip(caches, views, strict=True)
            ]

    def _can_overlay(self, cache: Path) -> bool:
        try:
            with self._process_with_overlays([cache]):
                return True
        except OSError:
            return False

    @contextmanager
    def _process_with_overlays(self, caches: Sequence[Path]) -> Generator[tuple[Path, list[Path]]]:
        """Yield the folder in /proc of a process in new namespaces, and where it has the view of each cache."""
        arguments = [self._bwrap, "--unshare-user", "--unshare-net", "--dev-bind", "/", "/"]
        views: list[Path] = []
        for cache in caches:
            if self._scratch.is_relative_to(cache):
                raise OSError(f"The changes to {cache} cannot be kept inside it.")
            folder = Path(tempfile.mkdtemp(prefix="overlay-", dir=self._scratch))
            changes, work, view = folder / "changes", folder / "work", folder / "view"
            for part in (changes, work, view):
                part.mkdir()
            arguments += ["--overlay-src", str(cache), "--overlay", str(changes), str(work), str(view)]
            views.append(view)
        arguments += PRINT_PID_AND_WAIT
        pipe = subprocess.PIPE
        with subprocess.Popen(arguments, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, env={}, text=True) as child:
            line = child.stdout.readline().strip() if child.stdout else ""
            if not line.isdigit():
                raise OSError(f"{line}. The system must let bwrap make user namespaces.")
            yield Path("/proc", line), views


def _keep_open(path: Path, session: ExitStack) -> int:
    descriptor = os.open(path, os.O_RDONLY)
    session.callback(os.close, descriptor)
    return descriptor
