"""/help and /status."""

from functools import partial

from ...tools.workspace.base import Workspace
from ..base.text import bullets, code
from ..core.feature import Choices, Command, Feature, Part, SessionContext, Turn
from ..core.parts import Parts
from ..log.log import Log


def setup(context: SessionContext) -> list[Part]:
    status = partial(_status, context.log, context.choices, context.workspace, context.parts)
    return [
        Command("help", "List the commands", partial(_help, context.parts)),
        Command("status", "Show the session's folders, model, mode and tools", status),
    ]


async def _help(parts: Parts, turn: Turn, argument: str) -> str:
    usages = {f"/{it.name} {it.hint or ''}".strip(): it.description for it in parts.commands.values()}
    return bullets([f"{code(usage)}: {description}" for usage, description in usages.items()])


async def _status(log: Log, choices: Choices, workspace: Workspace, parts: Parts, turn: Turn, argument: str) -> str:
    now = choices.current
    return bullets(
        [
            f"Session: {code(log.header.id)}",
            f"Folders: {', '.join(map(code, log.history.roots))}",
            f"Model: {code(now.model) if now.model else 'none is set up'}, with thought level {now.thought_level}",
            f"Mode: {now.mode}",
            f"Sandbox: {await workspace.sandbox_problem() or 'available'}",
            f"Tools: {', '.join(await parts.offered_tools())}",
        ]
    )


FEATURE = Feature(setup)
