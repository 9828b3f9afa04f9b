"""Servers on the loopback of the user's machine. A command reaches one only if a rule names its port."""

import re
import sys
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import replace

from ....tools.base import Action, ToolResult
from ....tools.text import with_note
from ....tools.workspace.sandbox import SandboxedCommand
from ...core.feature import AccessRules, Hook, Phase, Turn
from ...permissions.network import LOCALHOST, Destination
from ...permissions.rules import Rulebook
from .approvals import Approvals, how_to_allow

MAX_HINTS = 3  # on one command
# As in a URL, in curl's "127.0.0.1 port 80", and in Python's "host='localhost', port=80".
LOCAL_PORT = r"(?:localhost|127\.0\.0\.1)(?::| port |', port=)([0-9]{1,5})\b"
FAILED_TO_CONNECT = r"(?i)connection refused|ECONNREFUSED|connect EPERM|(failed to|could not|couldn't) connect"


def forwarded_ports(rules: Rulebook, approvals: Approvals) -> dict[tuple[str, int], Destination]:
    """For each address to listen on in the sandbox, where it leads. Programs go to these without the proxy."""
    return {
        (it.host if it.host.startswith("127.") else "127.0.0.1", it.port): it
        for it in _named_servers(rules)
        if sys.platform == "linux" and approvals.verdict(it).effect != "deny"
    }


def allowed_ports(rules: Rulebook, approvals: Approvals) -> set[int]:
    """Those to open on macOS. Galley does not see a connection to one there, so it cannot ask about it."""
    return {it.port for it in _named_servers(rules) if approvals.verdict(it).effect == "allow"}


def _named_servers(rules: Rulebook) -> list[Destination]:
    patterns = [rule.host_pattern for effect in ("allow", "ask") for rule in rules.of(effect, "network")]
    named = [Destination(it.host, it.port) for it in patterns if it.port and "*" not in it.host]
    return [it for it in named if it.is_loopback and (it.host in LOCALHOST or not it.host.endswith("localhost"))]


class LocalhostHint(Hook):
    """Galley cannot see a connection to a port that it does not forward, so it goes by what the command printed."""

    phase = Phase.CONTEXT

    def __init__(self, access: AccessRules, approvals: Approvals) -> None:
        self._access, self._approvals = access, approvals
        self._last: SandboxedCommand | None = None

    def around_sandboxed(self, command: SandboxedCommand) -> AbstractAsyncContextManager[None]:
        self._last = command if command.confinement.writable else self._last
        return nullcontext()

    async def after_tool(self, turn: Turn, action: Action, result: ToolResult) -> ToolResult:
        script = next((it.target for it in action.accesses if it.kind == "shell" and it.sandbox == "inside"), None)
        if not (script and self._last and self._access.mode == "auto") or self._access.policy.sandbox_network:
            return result
        if re.search(FAILED_TO_CONNECT, result.text):
            script += f"\n{result.text}"
        elif not result.is_error:
            return result
        ports = {int(port) for port in re.findall(LOCAL_PORT, script)}
        ports -= {port for _, port in forwarded_ports(self._access.policy.rules, self._approvals)}
        ports -= self._last.open_ports
        for port in sorted(ports and ports.intersection(await self._last.sandbox.host_ports()))[:MAX_HINTS]:
            hint, notice = self._hints(Destination("localhost", port))
            self._approvals.tell_user(notice)
            result = replace(result, text=with_note(result.text, hint))
        return result

    def _hints(self, destination: Destination) -> tuple[str, str]:
        """One for the model, and one for the user."""
        problem = f"The sandbox has a localhost of its own, so commands do not reach this machine's {destination}."
        if sys.platform == "darwin":
            problem = f"The sandbox keeps commands from this machine's {destination}."
        for rule in self._access.policy.rules.of("deny", "network"):
            if rule.host_pattern.covers(destination):
                return f"{problem} The user has the deny rule {rule}.", f"{problem} One of your deny rules covers it."
        return f"{problem} The rule {destination.rule} would allow it.", f"{problem} {how_to_allow(destination)}"
