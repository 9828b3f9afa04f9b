"""The built-in tools for files, commands and the web."""

from ...tools.files.edit import EDIT
from ...tools.files.read import READ
from ...tools.files.write import WRITE
from ...tools.search.tools import GLOB, GREP
from ...tools.shell.runner import Jobs
from ...tools.shell.tools import job_tool, shell_tool
from ...tools.web.fetch import FETCH
from ..core.feature import Feature, Hook, Part, Phase, SessionContext


def setup(context: SessionContext) -> list[Part]:
    jobs = Jobs(context.log.journal.scratch, context.secrets)
    context.resources.push_async_callback(jobs.close)
    return [READ, WRITE, EDIT, GREP, GLOB, shell_tool(jobs), job_tool(jobs), FETCH, RunningJobs(jobs)]


class RunningJobs(Hook):
    """Keeps an idle session in memory while a background job runs in it."""

    phase = Phase.CONTEXT

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs

    def is_working(self) -> bool:
        return self._jobs.any_running


FEATURE = Feature(setup)
