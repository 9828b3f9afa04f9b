"""The sandbox on macOS. Paths are passed as parameters, so that no file name can inject rules into the profile."""

import os
import shutil
import socket
import sys
import threading
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from ...spelling import real_path
from . import seatbelt_rules as rules
from .layout import ConfinedProgram, Launch, Layout, Network, PathAccess, Scratch, unmovable_folders
from .ports import listening_ports

SANDBOX_EXEC, APPLES_MKTEMP = "/usr/bin/sandbox-exec", "/usr/bin/mktemp"
# Without a template, Apple's mktemp prefers the user's folder in /var/folders to TMPDIR. So it is given one.
MKTEMP = f"""#!/bin/sh
flags= prefix=tmp
while getopts :dqut: option; do
  case $option in
    d | q | u) flags="$flags -$option" ;;
    t) prefix=$OPTARG ;;
    *) exec {APPLES_MKTEMP} "$@" ;;
  esac
done
[ "$OPTIND" -gt $# ] && [ "$TMPDIR" ] || exec {APPLES_MKTEMP} "$@"
exec {APPLES_MKTEMP} $flags -- "${{TMPDIR%/}}/$prefix.XXXXXXXXXX"
"""


class Seatbelt:
    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch
        self._programs = scratch.folder / "bin"
        self._programs.mkdir()
        (self._programs / "mktemp").write_text(MKTEMP, encoding="utf-8")
        (self._programs / "mktemp").chmod(0o700)
        self._host_ports = _HostPorts()

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """zsh, Java and the shims of Apple's developer tools, such as /usr/bin/git, do not go by TMPDIR."""
        temp, path = self._scratch.temp, inherited.get("PATH", os.defpath)
        # Java reaches 127.0.0.1 as ::ffff:127.0.0.1 by default, which the profile does not take for localhost.
        java = f"-Djava.io.tmpdir={temp} -Djava.net.preferIPv4Stack=true {inherited.get('JAVA_TOOL_OPTIONS', '')}"
        variables = {"TMPPREFIX": f"{temp}/zsh", "xcrun_db": f"{temp}/xcrun_db", "JAVA_TOOL_OPTIONS": java.strip()}
        if (mktemp := shutil.which("mktemp", path=path)) and os.path.realpath(mktemp) == APPLES_MKTEMP:
            variables["PATH"] = f"{self._programs}{os.pathsep}{path}"
        return variables

    def launch(self, program: ConfinedProgram, stack: ExitStack) -> Launch:
        parameters = {self._scratch.temp: "TEMP"}
        profile = [rules.BASE, rules.FOR_NETWORK[program.network]]
        if program.network is Network.SESSION:
            closed_ports = self._host_ports.for_command(stack).difference(program.open_ports)
            profile += map(rules.CLOSE_PORT.format, sorted(closed_ports))
        profile += [*self._rules_for_paths(program.layout, parameters), rules.LAST]
        definitions = [f"-D{name}={path}" for path, name in parameters.items()]
        return Launch(
            [SANDBOX_EXEC, "-p", "\n".join(profile), *definitions, "--", *program.arguments], program.descriptors
        )

    def loopback_socket(self) -> socket.socket:
        return socket.socket()

    def host_ports(self) -> Collection[int]:
        return self._host_ports.known

    def overlaid_caches(self, layout: Layout) -> Sequence[Path]:
        return ()

    def failed_overlays(self) -> Sequence[Path]:
        return ()

    def _rules_for_paths(self, layout: Layout, parameters: dict[Path, str]) -> list[str]:
        """Each path is added to `parameters`, with the name under which the rules refer to it."""

        def rule(template: str, extent: str, path: Path) -> str:
            name = parameters.setdefault(path, f"P{len(parameters)}")
            return template.format(f'({extent} (param "{name}"))')

        # Galley's Python runs the relay for git, also outside the sandbox, so it must not change.
        layout = dict.fromkeys([real_path(sys.base_prefix), self._programs], PathAccess.READ) | layout
        # A folder comes before what is in it. The other sessions' folders stay hidden even if /tmp is writable.
        entries = {path: rule(rules.FOR_ACCESS[access], "subpath", path) for path, access in sorted(layout.items())}
        own = [entries.pop(path) for path in list(entries) if path.is_relative_to(self._scratch.folder)]
        # A rule belongs to a name, so a command must not put something else in the place of a folder that has one.
        fixed = unmovable_folders(layout) | {path for path, access in layout.items() if access is PathAccess.WRITE}
        # Maven does not start if its settings exist and cannot be read.
        missing = [it for it, access in layout.items() if access is PathAccess.HIDDEN and it.name == "settings.xml"]
        return [
            *entries.values(),
            rules.FOR_ACCESS[PathAccess.HIDDEN].format(rules.EVERY_SCRATCH),
            *own,
            *(rule(rules.FORBID_RENAME, "literal", path) for path in sorted(fixed)),
            *(rule(rules.LOOK_MISSING, "literal", path) for path in missing),
        ]


class _HostPorts:
    """Tells the ports of the user's own servers from those of the session's, which are on the same loopback."""

    def __init__(self) -> None:
        self.known: frozenset[int] = frozenset()
        self._running = 0
        self._lock = threading.Lock()

    def for_command(self, stack: ExitStack) -> frozenset[int]:
        """A port that was opened while one of the session's commands ran may be that command's, so it is left out."""
        with self._lock:
            listening = frozenset(listening_ports())
            self.known = listening & self.known if self._running else listening
            self._running += 1
            stack.callback(self._command_ended)
            return self.known

    def _command_ended(self) -> None:
        with self._lock:
            self._running -= 1
