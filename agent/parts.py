"""The tools, hooks and commands that every session has. A new one is listed here."""

from ..tools.files.apply_patch import APPLY_PATCH
from ..tools.files.edit import EDIT
from ..tools.files.read import READ
from ..tools.files.write import WRITE
from ..tools.search.tools import GLOB, GREP
from ..tools.shell.runner import Jobs
from ..tools.shell.tools import job_tool, shell_tool
from ..tools.web.fetch import FETCH
from .commands import builtin, custom
from .commands.context import context_commands
from .commands.recipes import library as recipes
from .commands.undo import undo_commands
from .hooks import context
from .hooks.briefing import Briefing
from .hooks.checkpoints import Checkpoints
from .hooks.compaction import Compactor
from .hooks.edit_format import EditFormat
from .hooks.fallback import Fallback
from .hooks.gaps import Gaps
from .hooks.limits import TurnLimits
from .hooks.meter import Meter
from .hooks.mode_news import ModeNews
from .hooks.repeats import RepeatGuard
from .hooks.title import Title
from .hooks.verify import Verify
from .hooks.warnings import Warnings
from .hooks.withdraw import Withdraw
from .sessions import mcp, planning, subagents
from .sessions.opening import Opening
from .turn import Hook, Kit, Part


class RunningJobs(Hook):
    """Keeps a session open while one of its background jobs runs."""

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs

    def is_working(self) -> bool:
        return self._jobs.any_running


def standard_parts(kit: Kit, opening: Opening) -> list[Part]:
    """The order is that in which hooks are called, and in which the model and the user are shown the rest."""
    settings = kit.setup.settings
    jobs = Jobs(kit.log.journal.scratch, kit.secrets)
    checkpoints, compactor = Checkpoints(kit.data / "checkpoints", kit.secrets), Compactor()
    kit.resources.push_async_callback(checkpoints.close)
    kit.resources.push_async_callback(jobs.close)
    return [
        *(READ, WRITE, EDIT, GREP, GLOB, shell_tool(jobs), job_tool(jobs), FETCH),
        *builtin.COMMANDS,
        *undo_commands(checkpoints),
        *context_commands(compactor),
        RunningJobs(jobs),
        Title(),
        Warnings(kit.setup.warnings),
        TurnLimits(settings.limits),
        RepeatGuard(),
        Briefing(kit.cwd, kit.secrets.environment()),
        *context.parts(kit),
        ModeNews(),
        EditFormat(EDIT, APPLY_PATCH),
        *planning.parts(kit),
        *subagents.parts(kit),
        *mcp.parts(kit, opening),
        *custom.parts(kit),
        *recipes.parts(kit, mcp.McpServers.of),
        checkpoints,
        compactor,
        Fallback(settings.fallback),
        Gaps(),
        Meter(),
        Verify(),
        Withdraw(),
    ]
