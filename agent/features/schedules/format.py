"""A schedule and its runs, as they are stored."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field

from ...config.load import Layer, validate_layer
from ...core.unattended import Grants
from ...permissions.verdict import Mode
from .times import check_cron, check_zone, times_after

VERSION = 1
EPOCH = datetime.fromtimestamp(0, UTC)
CLOCK_CORRECTION = timedelta(days=1)  # A clock that goes back further than this was wrong before.

Status = Literal["running", "done", "failed", "limit", "cancelled", "interrupted"]


class _Stored(BaseModel):
    model_config = ConfigDict(defer_build=True, extra="allow")


class Job(_Stored):
    """What runs, when, and what it may do. Only the user changes this."""

    cron: Annotated[str, AfterValidator(check_cron)]
    time_zone: Annotated[str, AfterValidator(check_zone)]
    recipe: str
    cwd: str
    parameters: dict[str, str]
    model: str | None
    mode: Mode
    allow: list[str]
    deny: list[str]
    max_steps: int
    max_cost: float | None
    max_time: float
    digests: dict[str, str]  # Of the recipe's files, as they were when the user scheduled it.
    grants: Grants  # Those of the config at that time.

    def flags(self) -> Layer:
        return flags_of(self.model_dump())


def flags_of(fields: Layer) -> Layer:
    """The settings that these fields of a job stand for. Raises a UsageError if one is not valid."""

    def pick(*names: str) -> Layer:
        return {name: fields.get(name) for name in names}

    tables = {"permissions": pick("allow", "deny"), "limits": pick("max_steps", "max_cost", "max_time"), "check": {}}
    return validate_layer("In the schedule", pick("model", "mode") | tables)


class Run(_Stored):
    started: AwareDatetime
    due: AwareDatetime | None  # None if the user has started it.
    status: Status = "running"
    session_id: str | None = None
    ended: AwareDatetime | None = None
    text: str = ""
    error: str | None = None
    cost: float | None = None
    denied: list[str] = []
    notices: list[str] = []


class Schedule(_Stored):
    version: int = VERSION
    job: Job
    paused: bool = False
    handled_until: Annotated[AwareDatetime, Field(ge=EPOCH)]  # No time up to this one starts a run any more.
    runs: list[Run] = []  # The latest comes first.

    def next_run(self, now: datetime) -> datetime | None:
        """It is in the past if a run is due."""
        if self.paused:
            return None
        start = now if self.clock_was_wrong(now) else self.handled_until
        # This matters once a clock that was far behind has been set right.
        start = max([start, *(run.started for run in self.runs if run.due and run.started <= now)])
        taken = {run.due for run in self.runs}
        return next((it for it in times_after(self.job.cron, self.job.time_zone, start) if it not in taken), None)

    def due(self, now: datetime) -> datetime | None:
        """The first time that has passed without a run."""
        return time if (time := self.next_run(now)) and time <= now else None

    def clock_was_wrong(self, now: datetime) -> bool:
        return self.handled_until > now + CLOCK_CORRECTION

    def skip_to(self, now: datetime) -> None:
        """After the clock is set back a little, the times that it passes again stay handled."""
        self.handled_until = now if self.clock_was_wrong(now) else max(self.handled_until, now)
