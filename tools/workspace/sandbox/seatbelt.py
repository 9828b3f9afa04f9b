"""The sandbox on macOS. Paths are passed as parameters, so that no file name can inject rules into the profile."""

import socket
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from .layout import Launch, Layout, Network, PathAccess, Scratch, unmovable_folders

BASE = """(version 1)
(deny default)
(allow process-exec process-fork file-read* sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow file-write-data file-ioctl
  (literal "/dev/null" "/dev/zero" "/dev/ptmx" "/dev/dtracehelper") (subpath "/dev/fd"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-outbound (subpath (param "TEMP")))"""
LOOPBACK = """(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""
NETWORK = """(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.SystemConfiguration.configd"
  "com.apple.SystemConfiguration.DNSConfiguration" "com.apple.networkd"))"""
# macOS has only the host's loopback, so a command that must be alone gets none.
NETWORK_RULES = {Network.HOST: NETWORK, Network.SESSION: LOOPBACK, Network.OWN: ""}
RULES = {
    PathAccess.HIDDEN: "(deny file-read-data file-read-xattr file-write* {0})",
    PathAccess.READ: "(allow file-read-data file-read-xattr {0}) (deny file-write* {0})",
    PathAccess.WRITE: "(allow file-read-data file-read-xattr file-write* {0})",
}
FORBID_RENAME = "(deny file-write-unlink {0})"


class Seatbelt:
    def __init__(self, scratch: Scratch) -> None:
        self._scratch = scratch

    def launch(
        self, program: Sequence[str], cwd: Path, layout: Layout, network: Network, kept: Sequence[int], stack: ExitStack
    ) -> Launch:
        # The last rule that matches decides, so a folder comes before what is in it.
        rules = [(RULES[access], "subpath", path) for path, access in sorted(layout.items())]
        rules += [(FORBID_RENAME, "literal", path) for path in sorted(unmovable_folders(layout))]
        profile, parameters = [BASE, NETWORK_RULES[network]], [f"-DTEMP={self._scratch.temp}"]
        for index, (rule, extent, path) in enumerate(rules):
            profile.append(rule.format(f'({extent} (param "P{index}"))'))
            parameters.append(f"-DP{index}={path}")
        return Launch(["/usr/bin/sandbox-exec", "-p", "\n".join(profile), *parameters, "--", *program], kept)

    def loopback_socket(self) -> socket.socket:
        return socket.socket()

    def overlaid_caches(self, layout: Layout) -> Sequence[Path]:
        return ()

    def failed_overlays(self) -> Sequence[Path]:
        return ()
