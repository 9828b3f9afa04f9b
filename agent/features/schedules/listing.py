"""Schedules and their runs, as clients and `galley schedule list --json` get them."""

from contextlib import suppress
from datetime import datetime
from typing import Self

from ...base.errors import StoreError, UsageError
from ...permissions.verdict import Mode
from ...sessions.methods import Reply
from .format import Run, Status
from .store import Store, check_name
from .times import now


class RunInfo(Reply):
    session_id: str | None
    status: Status
    due: datetime | None
    started: datetime
    ended: datetime | None
    text: str
    error: str | None
    cost: float | None
    denied: list[str]
    notices: list[str]

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls.model_validate(run, from_attributes=True)


class ScheduleInfo(Reply):
    name: str
    cron: str
    time_zone: str
    paused: bool
    next_run: datetime | None
    last_run: RunInfo | None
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


class Unreadable(Reply):
    name: str
    error: str


class Schedules(Reply):
    schedules: list[ScheduleInfo]
    unreadable: list[Unreadable]


def info(store: Store, name: str) -> ScheduleInfo:
    schedule = store.current(name)
    last_run = RunInfo.of(schedule.runs[0]) if schedule.runs else None
    state = {"name": check_name(name), "paused": schedule.paused, "next_run": schedule.next_run(now())}
    job = schedule.job.model_dump(include={*ScheduleInfo.model_fields})
    return ScheduleInfo.model_validate(job | state | {"last_run": last_run})


def list_schedules(store: Store) -> Schedules:
    found = Schedules(schedules=[], unreadable=[])
    for name in store.names():
        try:
            with suppress(UsageError):  # It has just been removed.
                found.schedules.append(info(store, name))
        except StoreError as error:
            found.unreadable.append(Unreadable(name=name, error=str(error)))
    return found
