"""Tells the model what its commands can reach, once, when it first works in `auto`."""

from ....prompts.builder import render
from ....tools.workspace.base import Workspace
from ...core.feature import AccessRules, Hook, Phase, Turn
from ...log.entries import Note
from ...log.log import Log

MAX_LISTED = 10  # hosts


class NetworkNote(Hook):
    phase = Phase.CONTEXT
    lasting_topics = ("network",)

    def __init__(self, access: AccessRules, workspace: Workspace, log: Log) -> None:
        self._access, self._workspace, self._log = access, workspace, log

    async def before_step(self, turn: Turn) -> None:
        kind = "open" if self._access.policy.sandbox_network else "proxied"
        if self._access.mode != "auto" or self._log.history.note_values.get("network") == kind:
            return
        if not await self._workspace.sandbox_problem():
            text = render(f"network_{kind}", __file__, allowed=self._allowed_hosts())
            self._log.append(Note.of(text, topic="network", value=kind))

    def _allowed_hosts(self) -> str:
        hosts = [*dict.fromkeys(rule.pattern or "*" for rule in self._access.policy.rules.of("allow", "network"))]
        more = " and more" if len(hosts) > MAX_LISTED else ""
        return f"Already allowed: {', '.join(hosts[:MAX_LISTED])}{more}." if hosts else ""
