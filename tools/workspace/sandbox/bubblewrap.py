"""The sandbox on Linux. bubblewrap mounts the layout, and block_sockets.py then shuts out the host's sockets."""

import os
import shutil
import socket
import stat
import subprocess
import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from .caches import cache_locations, existing_caches
from .layout import (
    TMP,
    ConfinedProgram,
    Launch,
    Layout,
    Network,
    PathAccess,
    Scratch,
    access_at,
    is_in_any,
    needed_in_tmp,
    repositories_around,
    unmovable_folders,
)
from .namespaces import Namespaces, Overlay
from .ports import listening_ports

assert sys.platform == "linux"

SYSTEM_FOLDERS = ("/usr/bin", "/bin", "/usr/local/bin", "/run/current-system/sw/bin")
MAX_MOUNTS = 800  # Each mount takes a file descriptor, and a process is often limited to 1024.
LANDLOCK_FOR_SOCKETS = 9  # the first version of Landlock that can restrict access to socket files
BLOCK_SOCKETS = Path(__file__).with_name("block_sockets.py").read_text(encoding="utf-8")
ISOLATION = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL"]
# Otherwise the SIGTERM that is meant for the command would kill bwrap, and the command with it before it cleans up.
IGNORE_SIGTERM = ["/bin/sh", "-c", 'trap "" TERM; exec "$@"', "sh"]
SEND_SOCKET = "from socket import *; new = socket(); send_fds(socket(fileno=0), [b'.'], [new.fileno()])"


class Bubblewrap:
    def __init__(self, scratch: Scratch, session: ExitStack) -> None:
        self._scratch = scratch
        self._bwrap = _system_program("bwrap", "bubblewrap")
        nsenter = _system_program("nsenter", "util-linux")
        self._namespaces = Namespaces(self._bwrap, nsenter, existing_caches(), scratch.folder, session)
        self._empty_file = scratch.folder / "blank"
        self._empty_file.touch()
        self._empty_settings = scratch.folder / "settings.xml"
        self._empty_settings.write_text("<settings/>\n")  # Maven does not start with a blank file.

    def launch(self, program: ConfinedProgram, stack: ExitStack) -> Launch:
        mounts, descriptors = self._mounts(program.layout, stack)
        arguments = [*IGNORE_SIGTERM, *self._isolation(program.network)]
        arguments += [word for path in sorted(mounts) for word in (*mounts[path], str(path))]
        arguments += [word for path in mounts if mounts[path] == ["--tmpfs"] for word in ("--remount-ro", str(path))]
        arguments += ["--chdir", str(self._scratch.name_of(program.cwd)), "--"]
        arguments += [*self._block_sockets(program.descriptors), *program.arguments]
        return Launch(arguments, [*descriptors, *program.descriptors])

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        return {}

    def host_ports(self) -> Collection[int]:
        return listening_ports()

    def loopback_socket(self) -> socket.socket:
        """A socket stays in the network in which it was made, so a short-lived process makes it and hands it over."""
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                command = [*self._namespaces.enter("net"), *_python(SEND_SOCKET)]
                subprocess.run(command, stdin=theirs.fileno(), capture_output=True, env={})
            if not (descriptors := socket.recv_fds(ours, 1, 1)[1]):
                raise OSError("Galley could not open a port in the sandbox's network.")
        made = socket.socket(fileno=descriptors[0])
        made.set_inheritable(False)
        return made

    def overlaid_caches(self, layout: Layout) -> dict[Path, Overlay]:
        """A cache that the layout hides, protects or opens for writing stays as the layout has it."""
        overlays = self._namespaces.overlays
        return {it.cache: it for it in overlays if not is_in_any(it.cache, layout.keys())}

    def failed_overlays(self) -> Sequence[Path]:
        return self._namespaces.without_overlay

    def _isolation(self, network: Network) -> list[str]:
        namespaces = ("mount", "net") if network is Network.SESSION else ("mount",)
        own_network = ["--unshare-net"] if network is Network.OWN else []
        return [*self._namespaces.enter(*namespaces), self._bwrap, *ISOLATION, *own_network]

    def _block_sockets(self, kept: Sequence[int]) -> list[str]:
        return [*_python(BLOCK_SOCKETS), str(LANDLOCK_FOR_SOCKETS), str(self._scratch.temp), " ".join(map(str, kept))]

    def _mounts(self, layout: Layout, stack: ExitStack) -> tuple[dict[Path, list[str]], list[int]]:
        """The options of bwrap for each mount point, and the descriptors that they name."""
        overlays = self.overlaid_caches(layout)
        wanted = dict.fromkeys([*overlays, *_not_cached(layout, overlays)], PathAccess.READ) | _add_needed_paths(layout)
        layout = _mountable(wanted)
        if len(layout) > MAX_MOUNTS:
            raise OSError(
                f"The sandbox cannot protect or hide more than {MAX_MOUNTS} paths. "
                "Make the permission rules name folders instead of single files."
            )
        mounts = {Path("/"): ["--ro-bind", "/"], TMP: ["--bind", str(self._scratch.slash_tmp)]}
        descriptors: list[int] = []
        for path, access in layout.items():
            if access is PathAccess.HIDDEN:
                mounts[path] = self._hiding_mount(path, path.is_dir())
            elif path in overlays:
                mounts[path] = ["--bind", str(overlays[path].view)]  # No command can reach the view's own name.
            else:
                descriptors.append(_open_for_mount(path, stack))
                mounts[path] = ["--bind-fd" if access is PathAccess.WRITE else "--ro-bind-fd", str(descriptors[-1])]
        for overlay in overlays.values():
            self._fit_to_view(overlay, wanted, mounts)
        mounts |= {Path("/dev"): ["--dev"], Path("/proc"): ["--proc"]}
        return mounts, descriptors

    def _hiding_mount(self, path: Path, is_folder: bool) -> list[str]:
        if is_folder:
            return ["--tmpfs"]
        return ["--ro-bind", str(self._empty_settings if path.name == "settings.xml" else self._empty_file)]

    def _fit_to_view(self, overlay: Overlay, layout: Layout, mounts: dict[Path, list[str]]) -> None:
        """Correct the mounts inside a cache, where its view differs from the user's folder."""
        for path in [path for path in {*layout, *mounts} if overlay.cache in path.parents]:
            kind = overlay.file_type(path)
            if kind == stat.S_IFLNK:  # A command made it. It covers the real path, and would lead the mount elsewhere.
                mounts.pop(path, None)
            elif kind and layout.get(path) is PathAccess.HIDDEN:  # The view may still show a secret that was removed.
                mounts[path] = self._hiding_mount(path, kind == stat.S_IFDIR)


def _python(source: str) -> list[str]:
    return [os.path.realpath(sys.executable), "-I", "-S", "-c", source]


def _not_cached(layout: Layout, caches: Collection[Path]) -> list[Path]:
    """What lies in a cache and must stay read-only: Galley's own code, Go projects, and the repository of a root."""
    paths = [Path(sys.prefix).resolve(), (cache_locations()["GOPATH"] / "src").resolve(), *repositories_around(layout)]
    in_caches = [path for path in paths if any(cache in path.parents for cache in caches)]
    return [path for path in in_caches if access_at(path, layout) is PathAccess.READ]


def _add_needed_paths(layout: Layout) -> Layout:
    python = Path(sys.base_prefix).resolve()  # It runs block_sockets.py for later commands, so it must not change.
    return dict.fromkeys([*needed_in_tmp(layout), python], PathAccess.READ) | layout


def _mountable(wanted: Layout) -> Layout:
    """Convert a layout to mount points, which must exist, and which a command must not be able to move."""
    layout: Layout = {}
    for path, access in sorted(wanted.items()):
        if os.path.lexists(path):
            layout[path] = access
        elif access is PathAccess.HIDDEN and access_at(path.parent, layout) is PathAccess.WRITE:
            nearest = next(filter(os.path.lexists, path.parents))
            # The hidden path may exist in a folder that cannot be entered now, and that a command could chmod.
            if nearest.is_dir() and not os.access(nearest, os.X_OK):
                layout[nearest] = access
    layout = dict.fromkeys(unmovable_folders(layout), PathAccess.WRITE) | layout
    # A command could swap folders of the private /tmp for links, so cover those that lead to a mount point.
    tmp_folders = [
        Path(*path.parts[:3]) for path in layout if TMP in path.parents and layout.keys().isdisjoint(TMP.parents)
    ]
    return layout if TMP in layout else dict.fromkeys(tmp_folders, PathAccess.HIDDEN) | layout


def _system_program(name: str, package: str) -> str:
    """Find a program in system folders only: a confined command could plant its own elsewhere on PATH, as in .venv."""
    folders = [folder for folder in os.get_exec_path() if folder in SYSTEM_FOLDERS]
    if path := shutil.which(name, path=os.pathsep.join(folders)):
        return path
    raise OSError(f"{name} is not installed. It comes with {package}.")


def _open_for_mount(path: Path, stack: ExitStack) -> int:
    """Mounting by descriptor, not by name, keeps a running command from swapping in a link to another place."""
    descriptor = os.open(path, os.O_PATH)
    stack.callback(os.close, descriptor)
    if Path(f"/proc/self/fd/{descriptor}").readlink() != path:
        raise OSError(f"{path} moved while the sandbox was set up. Run the command again.")
    return descriptor
