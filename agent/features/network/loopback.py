"""Servers on the loopback of the user's machine. On Linux, the sandbox has another loopback, of its own."""

import re
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ....tools.base import Action, ToolResult
from ....tools.text import with_note
from ...core.feature import AccessRules, Hook, Phase, Turn
from ...permissions.network import LOCALHOST, Destination
from ...permissions.rules import Rulebook
from .approvals import Approvals

HAS_OWN_LOOPBACK = sys.platform == "linux"
MAX_HINTS = 3  # on one command
LISTENING = "0A"  # a socket's state in /proc/net/tcp
# As in a URL, in curl's "127.0.0.1 port 80", and in Python's "host='localhost', port=80".
LOCAL_PORT = r"(?:localhost|127\.0\.0\.1)(?::| port |', port=)([0-9]{1,5})\b"
FAILED_TO_CONNECT = r"(?i)connection refused|ECONNREFUSED|(failed to|could not|couldn't) connect"


def forwarded_ports(rules: Rulebook, approvals: Approvals) -> dict[tuple[str, int], Destination]:
    """For each address to listen on in the sandbox, where it leads. Programs go to these without the proxy."""
    patterns = [rule.host_pattern for effect in ("allow", "ask") for rule in rules.of(effect, "network")]
    named = [Destination(it.host, it.port) for it in patterns if it.port and "*" not in it.host]
    return {
        (it.host if it.host.startswith("127.") else "127.0.0.1", it.port): it
        for it in named
        if HAS_OWN_LOOPBACK and it.is_loopback and approvals.verdict(it).effect != "deny"
        if it.host in LOCALHOST or not it.host.endswith("localhost")
    }


class LocalhostHint(Hook):
    """Galley cannot see a connection to a port that it does not forward, so it goes by what the command printed."""

    phase = Phase.CONTEXT

    def __init__(self, access: AccessRules, approvals: Approvals) -> None:
        self._access, self._approvals = access, approvals

    async def after_tool(self, turn: Turn, action: Action, result: ToolResult) -> ToolResult:
        script = next((it.target for it in action.accesses if it.kind == "shell" and it.sandbox == "inside"), None)
        if not (script and HAS_OWN_LOOPBACK and self._access.mode == "auto") or self._access.policy.sandbox_network:
            return result
        if re.search(FAILED_TO_CONNECT, result.text):
            script += f"\n{result.text}"
        elif not result.is_error:
            return result
        ports = {int(port) for port in re.findall(LOCAL_PORT, script)}
        ports -= {port for _, port in forwarded_ports(self._access.policy.rules, self._approvals)}
        for port in sorted(ports and ports & _listening_ports())[:MAX_HINTS]:
            hint = self._hint(Destination("localhost", port))
            self._approvals.tell_user(hint)
            result = replace(result, text=with_note(result.text, hint))
        return result

    def _hint(self, destination: Destination) -> str:
        problem = f"The sandbox has a localhost of its own, so commands do not reach this machine's {destination}."
        for rule in self._access.policy.rules.of("deny", "network"):
            if rule.host_pattern.covers(destination):
                return f"{problem} The user has the deny rule {rule}."
        return f"{problem} The rule {destination.rule} would allow it."


def _listening_ports() -> set[int]:
    """The TCP ports on which something listens outside the sandbox."""
    rows: list[list[str]] = []
    for table in ("tcp", "tcp6"):
        with suppress(OSError):
            rows += map(str.split, Path("/proc/net", table).read_text().splitlines()[1:])
    return {int(address.rpartition(":")[2], 16) for _, address, _, state, *_ in rows if state == LISTENING}
