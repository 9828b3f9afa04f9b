"""The files of the schedules, which several processes use at once.

A schedule is NAME.json. Each change happens under one lock for the whole folder. A run holds NAME.running, which the
system frees if the process dies. That lock is only ever taken under the first, so to test it disturbs nobody.
"""

import json
import re
from collections.abc import Generator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import ValidationError

from ....tools.spelling import is_windows_device
from ....tools.syncing import sync
from ...base.errors import GalleyError, StoreError, UsageError, suggest
from ...config.places import locked, replace_file
from .format import VERSION, Job, Run, Schedule

MAX_SCHEDULES = 100
MAX_KEPT_RUNS = 50  # Of each schedule.
MAX_RUNNING = 8  # In all processes together.
MAX_NAME = 100
_NAME = re.compile(rf"\w[\w.-]{{0,{MAX_NAME - 1}}}")  # The name of any recipe fits.


class BusyError(GalleyError):
    """A run cannot start until another has ended."""


class NewerVersionError(StoreError):
    pass


@dataclass(frozen=True)
class Claim:
    """A run that is stored as begun. Whoever has it must call `Store.finish`."""

    name: str
    job: Job
    run: Run
    lock: BaseFileLock


def check_name(name: str) -> str:
    """The name in lower case. Raises a UsageError if it could not be that of a file."""
    if not _NAME.fullmatch(lower := name.lower()):
        advice = f"Use up to {MAX_NAME} letters, digits, dots, `-` and `_`, and begin with a letter or a digit."
        raise UsageError(f'"{name[:MAX_NAME]}" cannot name a schedule. {advice}')
    if is_windows_device(lower):
        raise UsageError(f'"{name}" cannot name a schedule, because Windows has a device of that name.')
    return lower


class Store:
    def __init__(self, data: Path) -> None:
        self._folder = data / "schedules"

    def names(self) -> list[str]:
        stems = (path.stem for path in self._folder.glob("*.json"))
        return sorted(stem for stem in stems if _NAME.fullmatch(stem) and stem == stem.lower())

    def read(self, name: str) -> Schedule:
        """A run that has been killed still counts as running here. `current` tells them apart."""
        path = self._path(name)
        try:
            match fields := json.loads(path.read_bytes()):
                case {"version": int(version)} if version > VERSION:
                    raise NewerVersionError(f"{path} is from a newer Galley. Upgrade Galley to use this schedule.")
                case _:
                    return Schedule.model_validate(fields)
        except FileNotFoundError:
            advice = suggest(name, names) if (names := self.names()) else "Add one with `galley schedule add`."
            raise UsageError(f'There is no schedule "{name}". {advice}') from None
        except OSError as error:
            raise StoreError(f"Cannot read {path}: {error.strerror}.") from None
        except (ValueError, RecursionError, UsageError) as error:
            cause = describe(error) if isinstance(error, ValidationError) else str(error).rstrip(".")
            raise StoreError(f"{path} is damaged: {cause}. Repair it, or remove the schedule.") from None

    def current(self, name: str) -> Schedule:
        """Where the lock cannot be taken, as in a read-only folder, this is the schedule as it is stored."""
        with suppress(StoreError), self.edit(name) as schedule:
            return schedule
        return self.read(name)

    @contextmanager
    def edit(self, name: str) -> Generator[Schedule]:
        """Nothing is stored if the block raises."""
        with self._locked():
            before = (schedule := self.read(name)).model_copy(deep=True)
            if schedule.runs and schedule.runs[0].status == "running" and not self._is_running(name):
                schedule.runs[0].status = "interrupted"
                schedule.runs[0].error = "Galley was killed, or the machine went down, before the run ended."
            yield schedule
            if schedule != before:
                self._write(name, schedule)

    def add(self, name: str, schedule: Schedule) -> None:
        with self._locked():
            if self._path(name).exists():
                raise UsageError(f'There is already a schedule "{name}". Update it, or choose another name.')
            if len(self.names()) >= MAX_SCHEDULES:
                raise UsageError(f"There are {MAX_SCHEDULES} schedules, which is the limit. Remove one first.")
            self._write(name, schedule)

    def remove(self, name: str) -> bool:
        """Returns whether a run of it is still going on."""
        with self._locked():
            try:
                self.read(name)
            except NewerVersionError:
                raise
            except StoreError:
                pass  # A damaged one can be removed.
            self._path(name).unlink()
            sync(self._folder)
            if not (is_running := self._is_running(name)):
                self._path(name, ".running").unlink(missing_ok=True)
            return is_running

    def set_paused(self, name: str, paused: bool, now: datetime) -> None:
        with self.edit(name) as schedule:
            if schedule.paused and not paused:
                schedule.skip_to(now)
            schedule.paused = paused

    def due(self, now: datetime) -> tuple[list[str], list[str]]:
        """The names of the schedules that are due, the longest overdue first, and why some could not be read."""
        overdue: dict[str, datetime] = {}
        problems: list[str] = []
        for name in self.names():
            try:
                if (schedule := self.read(name)).clock_was_wrong(now):
                    with self.edit(name) as schedule:
                        schedule.skip_to(now)
                if due := schedule.due(now):
                    overdue[name] = due
            except StoreError as error:
                problems.append(str(error))
            except UsageError:
                pass  # It has just been removed.
        return sorted(overdue, key=overdue.__getitem__), problems

    def claim_due(self, name: str, now: datetime) -> Claim | None:
        """One run stands for all the times that have passed. None if none has, or if the run has to wait."""
        with suppress(BusyError), self.edit(name) as schedule:
            if due := schedule.due(now):
                schedule.skip_to(now)
                return self._claim(name, schedule, Run(started=now, due=due))
        return None

    def claim_now(self, name: str, now: datetime) -> Claim:
        with self.edit(name) as schedule:
            return self._claim(name, schedule, Run(started=now, due=None))

    def record(self, claim: Claim) -> None:
        """Store the run as it is now, unless its schedule has been removed."""
        with suppress(UsageError), self.edit(claim.name) as schedule:
            if schedule.runs and schedule.runs[0].started == claim.run.started:
                schedule.runs[0] = claim.run

    def finish(self, claim: Claim) -> None:
        try:
            self.record(claim)
        finally:
            claim.lock.release()

    def _claim(self, name: str, schedule: Schedule, run: Run) -> Claim:
        running = [path.stem for path in self._folder.glob("*.running") if self._is_running(path.stem)]
        if check_name(name) in running:
            raise BusyError(f'A run of "{name}" is still going on. Wait for it to end.')
        if len(running) >= MAX_RUNNING:
            raise BusyError(f"{MAX_RUNNING} runs are going on, which is the limit. Wait for one to end.")
        schedule.runs = [run, *schedule.runs][:MAX_KEPT_RUNS]
        (lock := self._run_lock(name)).acquire()  # If the claim cannot be stored, dropping the lock frees it.
        return Claim(check_name(name), schedule.job, run, lock)

    def _is_running(self, name: str) -> bool:
        try:
            with self._run_lock(name):
                return False
        except Timeout:
            return True

    def _run_lock(self, name: str) -> BaseFileLock:
        return FileLock(self._path(name, ".running"), blocking=False, mode=0o600, thread_local=False)

    def _locked(self) -> AbstractContextManager[None]:
        return locked(self._folder / "all")

    def _write(self, name: str, schedule: Schedule) -> None:
        replace_file(self._path(name), json.dumps(schedule.model_dump(mode="json"), indent=2) + "\n")

    def _path(self, name: str, suffix: str = ".json") -> Path:
        return self._folder / (check_name(name) + suffix)


def describe(error: ValidationError) -> str:
    problem = error.errors()[0]
    return ": ".join(filter(None, [".".join(map(str, problem["loc"])), problem["msg"]]))
