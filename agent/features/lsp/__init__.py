"""Tells the model of the errors that an edit has brought, from a language server or else from a syntax check."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ....system.stamp import Stamp
from ....tools.base import Action, ToolResult
from ....tools.lsp.disk import stamp
from ....tools.lsp.servers import languages
from ....tools.paths import is_within
from ...base.events import Notice
from ...core.feature import AccessRules, Feature, Hook, Part, Phase, SessionContext, Turn
from .edits import Edit, edits_of
from .launch import Launcher
from .report import report
from .server import Found, Server

MAX_OTHER_FILES = 8  # Of those that the model has read or changed, the latest are checked along with an edit.
MAX_RECENT = 40  # For all languages together.


def setup(context: SessionContext) -> list[Part]:
    enabled, mistakes = languages(context.config.settings.lsp)
    context.warnings.extend(mistakes)
    gate, emit, hide = context.command_gate(), context.emit, context.secrets.hide
    launcher = Launcher(context.cwd, context.local_workspace, context.access, gate, context.secrets)
    servers = [Server(language, launcher, lambda text: emit(Notice(hide(text)))) for language in enabled]
    for server in servers:
        context.resources.push_async_callback(server.close)
    return [gate, NewErrors(context.cwd, context.access, servers, hide)]


class NewErrors(Hook):
    phase = Phase.CHECK  # The user's formatter has run by then, and undo has recorded the change.

    def __init__(self, cwd: Path, access: AccessRules, servers: Sequence[Server], hide: Callable[[str], str]) -> None:
        self._cwd, self._access, self._servers, self._hide = cwd, access, servers, hide
        self._stamps: dict[Path, Stamp | None] = {}  # Of the files that the running call changes, from before it.
        self._recent: list[Path] = []  # The files that a server checks and the model has used, the latest first.

    async def before_tool(self, turn: Turn, action: Action) -> None:
        for change in action.changes:
            if server := self._server_for(change.path):
                await server.ask_if_needed(turn)
            self._stamps[change.path] = stamp(change.path)

    async def after_tool(self, turn: Turn, action: Action, result: ToolResult) -> ToolResult:
        stamps = {change.path: self._stamps.pop(change.path, None) for change in action.changes}
        if result.is_error:
            return result
        for path in (Path(location.path) for location in action.locations):
            if server := self._server_for(path):
                self._recent = [path, *(it for it in self._recent if it != path)][:MAX_RECENT]
                if not action.changes and self._access.mode != "plan":
                    server.warm_up(path)
        if not action.changes:
            return result
        groups: dict[Server | None, list[Edit]] = {}
        for edit in await asyncio.to_thread(edits_of, action.changes, stamps):
            groups.setdefault(self._server_for(edit.path), []).append(edit)
        answers = await asyncio.gather(*(self._check(server, edits) for server, edits in groups.items()))
        text = report(self._cwd, {path: it for found in answers for path, it in found.items()}, self._hide)
        return replace(result, text=f"{result.text}\n{text}") if text else result

    async def _check(self, server: Server | None, edits: Sequence[Edit]) -> Found:
        if server:
            edited = {it.path for it in edits}
            others = [it for it in self._recent if it not in edited and self._server_for(it) is server]
            if (found := await server.check(edits, others[:MAX_OTHER_FILES])) is not None:
                return found
        from .syntax import new_syntax_errors

        return await asyncio.to_thread(lambda: {it.path: new_syntax_errors(it) for it in edits})

    def _server_for(self, path: Path) -> Server | None:
        """No server is shown a file outside the roots, or one that a read rule covers."""
        policy = self._access.policy
        for root in (it for it in policy.rules.roots if self._servers and is_within(path, it)):
            name = path.relative_to(root).as_posix()
            server = next((it for it in self._servers if it.language.checks(name)), None)
            return server if server and policy.restriction("read", path).effect == "allow" else None
        return None


FEATURE = Feature(setup)
