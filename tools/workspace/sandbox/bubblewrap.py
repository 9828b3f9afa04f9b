"""The sandbox on Linux."""

import fcntl
import os
import shutil
import stat
import subprocess
import sys
from collections.abc import Generator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ..process import watcher
from .layout import Launch, Layout, Reach, Scratch, anchors, reach_of

assert sys.platform == "linux"

# Not PATH, which often leads through the project, where a command could leave a program of the same name.
SYSTEM_FOLDERS = ("/usr/bin", "/bin", "/usr/local/bin", "/run/current-system/sw/bin")
MAX_MOUNTS = 800  # Each takes a descriptor, of which a process often has 1024.
LANDLOCK_FOR_SOCKETS = 9
SEAL = Path(__file__).with_name("block_sockets.py").read_text(encoding="utf-8")
TMP = Path("/tmp")
ISOLATION = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL"]
# bwrap would die of the TERM that is meant for the command, and leave it no time to tidy up.
DEAF_TO_TERM = ["/bin/sh", "-c", 'trap "" TERM; exec "$@"', "sh"]
SAY_PID_AND_WAIT = ["/bin/sh", "-c", "echo $$; read _"]


class Bubblewrap:
    def __init__(self, scratch: Scratch, session: ExitStack) -> None:
        self._scratch = scratch
        self._bwrap = system_program("bwrap", "bubblewrap")
        self._enter_network = self._private_network(session)
        self._tmp, self._blank = scratch.folder / "slash-tmp", scratch.folder / "blank"
        self._tmp.mkdir()
        self._blank.touch()

    def launch(self, program: Sequence[str], cwd: Path, layout: Layout, network: bool, stack: ExitStack) -> Launch:
        python = Path(sys.executable).resolve()
        layout = _mountable(_with_context(layout), stack.enter_context(Placeholders()))
        if len(layout) > MAX_MOUNTS:
            raise OSError(f"Over {MAX_MOUNTS} paths are protected or denied. Name folders in the rules, not files.")
        mounts = {Path("/"): ["--ro-bind", "/"], TMP: ["--bind", str(self._tmp)]}
        descriptors: list[int] = []
        for path, reach in layout.items():
            if reach is Reach.HIDDEN:
                mounts[path] = ["--tmpfs"] if path.is_dir() else ["--ro-bind", str(self._blank)]
            else:
                descriptors.append(_pin(path, stack))
                mounts[path] = ["--bind-fd" if reach is Reach.WRITE else "--ro-bind-fd", str(descriptors[-1])]
        mounts |= {Path("/dev"): ["--dev"], Path("/proc"): ["--proc"]}
        arguments = [*DEAF_TO_TERM, *([] if network else self._enter_network), self._bwrap, *ISOLATION]
        arguments += [word for path in sorted(mounts) for word in (*mounts[path], str(path))]
        arguments += [word for path in mounts if mounts[path] == ["--tmpfs"] for word in ("--remount-ro", str(path))]
        seal = [str(python), "-I", "-S", "-c", SEAL, str(LANDLOCK_FOR_SOCKETS), str(self._scratch.temp)]
        return Launch([*arguments, "--chdir", str(cwd), "--", *seal, *program], descriptors)

    def _private_network(self, session: ExitStack) -> list[str]:
        """The start of a command line that joins it. Open descriptors keep it alive, so no process has to."""
        arguments = [system_program("nsenter", "util-linux"), "--preserve-credentials"]
        maker = [self._bwrap, "--unshare-user", "--unshare-net", "--ro-bind", "/", "/", *SAY_PID_AND_WAIT]
        pipe = subprocess.PIPE
        with subprocess.Popen(maker, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, env={}, text=True) as child:
            line = child.stdout.readline().strip() if child.stdout else ""
            if not line.isdigit():
                raise OSError(f"{line}. The system must let bwrap make user namespaces.")
            for kind in ("user", "net"):
                namespace = os.open(f"/proc/{line}/ns/{kind}", os.O_RDONLY)
                session.callback(os.close, namespace)
                arguments.append(f"--{kind}=/proc/{os.getpid()}/fd/{namespace}")
        return arguments


def _with_context(layout: Layout) -> Layout:
    """Keep in sight what commands need and the private /tmp would cover: programs, home, a root's repository."""
    visible = [path for path, reach in layout.items() if reach is not Reach.HIDDEN]
    parents = {parent for path in visible for parent in path.parents if TMP in parent.parents}
    repositories = [parent for parent in parents if os.path.lexists(parent / ".git")]
    programs = [Path(folder).resolve().parent for folder in os.get_exec_path() if Path(folder).name == "bin"]
    needed = [*repositories, *programs, Path.home().resolve(), Path(sys.prefix).resolve()]
    shown = [path for path in needed if TMP in path.parents and reach_of(path, layout) is Reach.READ and path.exists()]
    python = Path(sys.base_prefix).resolve()  # It seals the next command, so this one must not change it.
    return dict.fromkeys([*shown, python], Reach.READ) | layout


MODE = stat.S_ISVTX | stat.S_IRWXU  # tells a placeholder from a folder of the user's, in any process
# The pause lets the command die first.
SWEEP = 'sleep 0.5; for path; do flock -n "$path" rmdir "$path"; done'


class Placeholders(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self._held: list[Path] = []

    def fill(self, path: Path) -> Path:
        """Make a path exist. Gives what to protect: the path, or the parent in which it cannot be made."""
        for step in [*reversed(path.parents), path]:
            try:
                while step not in self._held and not self._hold(step):
                    pass
            except OSError:
                return step.parent
        return path

    def sweep_if_killed(self) -> None:
        if self._held:
            self.enter_context(watcher(SWEEP, *map(str, reversed(self._held))))

    def _hold(self, path: Path) -> bool:
        """False if its last holder removed it meanwhile."""
        with suppress(FileExistsError):
            path.mkdir(MODE)
        with suppress(FileNotFoundError):
            if path.lstat().st_mode & ~stat.S_ISGID != stat.S_IFDIR | MODE:
                return True
            if os.path.samestat(self.enter_context(_shared(path)), path.lstat()):
                self._held.append(path)
                return True
        return False


@contextmanager
def _shared(path: Path) -> Generator[os.stat_result]:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield os.fstat(descriptor)
    finally:
        with suppress(OSError):  # Another command still needs it, or the user has put something in it.
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.samestat(os.fstat(descriptor), path.lstat()):
                path.rmdir()
        os.close(descriptor)


def _mountable(wanted: Layout, placeholders: Placeholders) -> Layout:
    """The same layout, in paths that exist and cannot be moved."""
    layout: Layout = {}
    for path, reach in sorted(wanted.items()):
        around = reach_of(path.parent, layout)
        if reach is Reach.READ and around is Reach.WRITE:
            layout[placeholders.fill(path)] = reach
        elif os.path.lexists(path):
            layout[path] = reach
        elif reach is Reach.HIDDEN and around is Reach.WRITE:
            nearest = next(filter(os.path.lexists, path.parents))
            if nearest.is_dir() and not os.access(nearest, os.X_OK):  # It may be in there, for a chmod to reveal.
                layout[nearest] = reach
    placeholders.sweep_if_killed()
    layout = dict.fromkeys(anchors(layout), Reach.WRITE) | layout
    # The way to a mount must not lead through folders of the private /tmp, which a command could swap for links.
    ways = [Path(*path.parts[:3]) for path in layout if TMP in path.parents and layout.keys().isdisjoint(TMP.parents)]
    return layout if TMP in layout else dict.fromkeys(ways, Reach.HIDDEN) | layout


def system_program(name: str, package: str) -> str:
    """Not from anywhere on PATH, since a confined command could put its own in a folder such as .venv/bin."""
    folders = [folder for folder in os.get_exec_path() if folder in SYSTEM_FOLDERS]
    if path := shutil.which(name, path=os.pathsep.join(folders)):
        return path
    raise OSError(f"{name} is not installed. It comes with {package}.")


def _pin(path: Path, stack: ExitStack) -> int:
    """Mounting by descriptor keeps a running command from swapping in a link to somewhere else."""
    descriptor = os.open(path, os.O_PATH)
    stack.callback(os.close, descriptor)
    if Path(f"/proc/self/fd/{descriptor}").readlink() != path:
        raise OSError(f"{path} moved while the sandbox was set up. Run the command again.")
    return descriptor
