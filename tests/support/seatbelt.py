"""Reads the macOS profile on any system, and stands in for the programs of macOS.

The reader knows the forms that published profiles use, and takes the last rule that matches. It shows what the profile
says. Only tests/macos shows what macOS makes of it.
"""

import re
import socket
import sys
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from galley.tools.workspace.sandbox import ports, seatbelt

from .files import script

OPERATIONS = """
    default file-clone file-ioctl file-read* file-read-data file-read-metadata file-read-xattr file-write*
    file-write-data file-write-unlink iokit-open ipc-posix-sem ipc-posix-shm mach-lookup network-bind network-inbound
    network-outbound process-exec process-fork process-info* process-info-pidinfo pseudo-tty signal sysctl-read
    sysctl-write system-fcntl system-socket user-preference-read
""".split()  # noqa: SIM905
EXACT = ("literal", "global-name", "local-name", "sysctl-name", "iokit-registry-entry-class", "target", "socket-domain")
TRAITS = ("extension", "vnode-type", "socket-protocol")


class Profile:
    def __init__(self, arguments):
        """`arguments` are those of sandbox-exec."""
        flag, self.text, *rest = arguments
        self.program = rest[rest.index("--") + 1 :]
        self._parameters = dict(it.removeprefix("-D").split("=", 1) for it in rest[: rest.index("--")])
        version, *self._rules = _parse(self.text)
        assert (flag, version, self._rules[0]) == ("-p", ["version", "1"], ["deny", "default"])
        assert set(re.findall(r'\(param "(\w+)"\)', self.text)) == set(self._parameters)

    def allows(self, operation, subject="", *traits):
        """A subject is a path, a name, or an address such as `tcp localhost:80`. Every rule is checked on the way."""
        verdict = None
        for effect, *words in self._rules:
            names, filters = [it for it in words if isinstance(it, str)], [it for it in words if isinstance(it, list)]
            assert effect in ("allow", "deny")
            assert names
            assert set(names) <= set(OPERATIONS)
            matches = [self._matches(it, str(subject), traits) for it in filters]
            if any(it == "default" or fnmatchcase(operation, it) for it in names) and (not filters or any(matches)):
                verdict = effect == "allow"
        return verdict

    def access(self, path):
        """One of "rw", "r", "w" and ""."""
        return "r" * self.allows("file-read-data", path) + "w" * self.allows("file-write-data", path)

    def _matches(self, condition, subject, traits):
        match condition:
            case ["require-all", *parts]:
                return all([self._matches(it, subject, traits) for it in parts])  # noqa: C419
            case [kind, ["param", name]]:
                return self._matches([kind, self._parameters[name]], subject, traits)
            case ["subpath", folder]:
                return PurePosixPath(subject).is_relative_to(folder)
            case ["regex", expression]:
                return bool(re.search(expression, subject))
            case ["sysctl-name-prefix", prefix]:
                return subject.startswith(prefix)
            case ["fcntl-command", *numbers]:
                return subject in numbers
            case ["local" | "remote", "unix-socket", path]:
                return self._matches(path, subject, traits)
            case ["local" | "remote", "ip" | "tcp" as protocol, address]:
                assert re.fullmatch(r"(localhost|\*):(\d+|\*)", address)
                return fnmatchcase(subject, f"{'tcp' if protocol == 'tcp' else '???'} {address}")
            case [kind, str(value)] if kind in EXACT + TRAITS:
                return value in (traits if kind in TRAITS else [subject])
        raise AssertionError(f"Unknown filter: {condition}")


def _parse(text):
    lists = [[]]
    for token in re.findall(r';.*|#?"[^"\n]*"|[()]|[^\s()]+', text):
        if token == "(":
            lists.append([])
        elif token == ")":
            lists[-2].append(lists.pop())
        elif not token.startswith(";"):
            assert token.count('"') in (0, 2)
            lists[-1].append(token.removeprefix("#").strip('"'))
    [forms] = lists
    return forms


class PretendMac:
    """Galley takes its macOS path. Its sandbox-exec notes its arguments, and runs the program with no confinement."""

    def __init__(self, folder, monkeypatch):
        self.folder = folder
        record = f"""printf '%s\\0' "$@" > {folder}/launch-$(ls {folder} | wc -l | xargs printf %03d)"""
        run = 'while [ "$1" != -- ]; do shift; done; shift; exec "$@"'
        monkeypatch.setattr(sys, "platform", "darwin")
        monkeypatch.setattr(seatbelt, "SANDBOX_EXEC", str(script(folder / "sandbox-exec", f"{record}\n{run}")))
        monkeypatch.setattr(ports, "NETSTAT", [str(script(folder / "netstat", ""))])
        monkeypatch.setattr(ports, "LSOF", [str(script(folder / "lsof", "exit 1"))])

    @property
    def profiles(self):
        return [Profile(it.read_text().split("\0")[:-1]) for it in sorted(self.folder.glob("launch-*"))]

    def listen_on(self, *numbers):
        rows = [f"tcp4       0      0  127.0.0.1.{it}         *.*                    LISTEN     " for it in numbers]
        script(self.folder / "netstat", "\n".join(f"echo '{row}'" for row in rows))


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
