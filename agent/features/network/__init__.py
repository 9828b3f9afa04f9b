"""Lets the sandboxed commands of `auto` connect to the hosts that the rules or the user allow, through a proxy."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from ....tools.workspace.sandbox import SandboxedCommand
from ...core.feature import Feature, Hook, Part, Phase, SessionContext
from ...permissions.rules import Rulebook
from ...permissions.verdict import RESTRICTIVE
from .approvals import Approvals
from .loopback import LocalhostHint
from .note import NetworkNote

if TYPE_CHECKING:
    from .proxy import Proxy


def setup(context: SessionContext) -> list[Part]:
    rules, is_open = context.access.policy.rules, context.config.settings.sandbox.network
    if is_open and any(rules.of(effect, "network") for effect in RESTRICTIVE):
        context.warnings.append(
            "Your deny and ask rules for `network` have no effect, because `[sandbox] network = true` opens the whole "
            "network. Remove that setting to have them applied."
        )
    gate = context.command_gate()
    approvals = Approvals(gate, context.emit)
    network = Network(approvals, rules)
    context.resources.push_async_callback(network.close)
    note = NetworkNote(context.access, context.workspace, context.log)
    return [gate, approvals, network, note, LocalhostHint(context.access, approvals)]


class Network(Hook):
    phase = Phase.GUARD  # So its context is left last, and no other feature's clean-up waits for an open question.

    def __init__(self, approvals: Approvals, rules: Rulebook) -> None:
        self._approvals, self._rules = approvals, rules
        self._proxy: Proxy | None = None

    @asynccontextmanager
    async def around_sandboxed(self, command: SandboxedCommand) -> AsyncGenerator[None]:
        if command.confinement.network:  # It has the machine's own network, and needs the user's proxy as it is.
            yield
            return
        from .environment import remove_proxy_variables

        remove_proxy_variables(command.environment)
        if not command.confinement.writable:  # It has a loopback of its own, where no job's proxy can be reached.
            yield
            return
        from .proxy import Proxy

        self._proxy = self._proxy or Proxy(self._approvals, self._rules)
        async with self._proxy.serving(command):
            yield

    async def close(self) -> None:
        if self._proxy:
            await self._proxy.close()


FEATURE = Feature(setup)
