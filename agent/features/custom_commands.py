"""Slash commands from Markdown files: the user's own, and those of a project's `.galley` and `.claude` folders."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from ..base.early import EarlyResult
from ..base.events import Listener, Notice
from ..base.text import code
from ..core.command_files.runner import CommandRunner
from ..core.feature import Command, Feature, Hook, Part, Phase, SessionContext, Turn
from ..core.sources.commands import Found, find_claude_commands, find_own_commands
from ..core.sources.search import Search


def setup(context: SessionContext) -> list[Part]:
    runner, search = CommandRunner.of(context), Search.of(context)
    own = find_own_commands(search)
    context.warnings.extend(own.problems.messages())
    for file in own.commands.values():
        if not context.parts.add_users_command(runner.command(file)):
            context.warnings.append(f"{code(f'/{file.name}')} is built in. Rename your command's file to use it.")
    of_claude = partial(find_claude_commands, search)
    return [ClaudeCommands(of_claude, runner, context.parts.has_fixed_command, context.emit)]


class ClaudeCommands(Hook):
    phase = Phase.CHECK  # So a skill or an MCP server's prompt of the same name comes first.

    def __init__(
        self, find: Callable[[], Found], runner: CommandRunner, is_taken: Callable[[str], bool], emit: Listener
    ) -> None:
        self._found, self._runner, self._is_taken, self._emit = EarlyResult(find), runner, is_taken, emit

    async def before_turn(self, turn: Turn) -> None:
        for problem in (await self._found.wait()).problems.take():
            self._emit(Notice(problem))

    def offer_commands(self) -> Iterable[Command]:
        """One whose name is taken is offered as /project:NAME, so that nobody has to rename a shared file."""
        for file in self._found.now().commands.values():
            name = f"project:{file.name}" if self._is_taken(file.name) else file.name
            yield self._runner.command(replace(file, name=name))


FEATURE = Feature(setup)
