"""The system's timer calls `due` every minute, so all that only a run or a change needs is imported late."""

import asyncio
import json
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal
from zoneinfo import ZoneInfo

from cyclopts import App, Parameter
from pydantic import ValidationError

from ..base.errors import GalleyError, UsageError
from ..base.signals import on_stop_signal
from ..base.text import shorten
from ..config.places import data_folder
from ..features.schedules.store import MAX_RUNNING, Store, describe
from ..features.schedules.times import now
from . import ExitCode
from .flags import SessionFlags, absolute_folder, new_backend
from .terminal.streams import print_err, print_out

if TYPE_CHECKING:
    from ..features.schedules.format import Run
    from ..features.schedules.jobs import Terms
    from ..features.schedules.listing import RunInfo, ScheduleInfo
    from ..sessions.backend import Backend

Name = Annotated[str, Parameter(help="The schedule's name.")]
AsJson = Annotated[bool, Parameter(name="--json", help="Print JSON.")]
CRON = Parameter(help="When to run, like '30 9 * * mon-fri' or @daily.")
Unsettable = Literal["param", "allow", "deny", "model", "max-cost"]

schedule = App("schedule")


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class TermFlags(SessionFlags):
    cwd: Annotated[Path | None, Parameter(help="The project's folder, if not the current one.")] = None
    time_zone: Annotated[str | None, Parameter(help="A zone like Europe/Berlin, if not this machine's.")] = None
    param: Annotated[list[str] | None, Parameter(help="A recipe's parameter, as KEY=VALUE. Repeatable.")] = None
    max_steps: Annotated[int | None, Parameter(help="Stop a run after this many model calls.")] = None
    max_cost: Annotated[float | None, Parameter(help="Stop a run once it has cost this many USD.")] = None
    max_time: Annotated[
        float | None, Parameter(help="Stop a run after this many seconds. There is always a limit.")
    ] = None

    def terms(self, default_cwd: Path | None = None, unset: Sequence[Unsettable] = ()) -> "Terms":
        from ..features.schedules.jobs import Terms

        self.layer()  # Its errors suggest what was meant.
        if (wrong := next((pair for pair in self.param or () if "=" not in pair), None)) is not None:
            raise UsageError(f'"{wrong}" is not of the form KEY=VALUE. Put a value that has spaces in quotes.')
        fields = {name: value for name, value in vars(self).items() if name != "param"}
        fields["parameters"] = self.param and dict(pair.split("=", 1) for pair in self.param)
        fields["cwd"] = (cwd := self.cwd or default_cwd) and str(absolute_folder(cwd))
        given = {name: it for name, it in fields.items() if it is not None}
        empty: dict[str, object] = {"parameters": {}, "allow": [], "deny": []}
        for flag in set(unset):
            if (name := "parameters" if flag == "param" else flag.replace("-", "_")) in given:
                raise UsageError(f"Give either --{flag} or --unset {flag}.")
            given[name] = empty.get(name)
        try:
            return Terms.model_validate(given, by_name=True)
        except ValidationError as error:
            raise UsageError(f"On the command line: {describe(error)}.") from None


NO_FLAGS = TermFlags()


@schedule.command
def add(name: Name, /, *, cron: Annotated[str, CRON], recipe: Path, flags: TermFlags = NO_FLAGS) -> None:
    """Schedule a recipe. It runs while `galley serve` does, or when the system's timer calls `galley schedule due`.

    Args:
        recipe: A YAML or JSON recipe. Other flags override it.
    """
    from ..features.schedules import jobs

    terms = flags.terms(default_cwd=Path())
    _show_saved(name, jobs.add(new_backend(), name, cron, str(recipe.absolute()), terms))


@schedule.command
def update(
    name: Name,
    /,
    *,
    cron: Annotated[str | None, CRON] = None,
    recipe: Path | None = None,
    unset: list[Unsettable] | None = None,
    flags: TermFlags = NO_FLAGS,
) -> None:
    """Change what the flags name, and keep the rest. --allow, --deny and --param replace the whole list.

    Args:
        recipe: Accept this recipe as it is now. A recipe that has changed does not run until you do.
        unset: Remove what this flag has stored. Repeatable.
    """
    from ..features.schedules import jobs

    terms = flags.terms(unset=unset or ())
    _show_saved(name, jobs.change(new_backend(), name, cron, recipe and str(recipe.absolute()), terms))


@schedule.command(name="list")
def list_(*, as_json: AsJson = False) -> int:
    """List the schedules, each with its next time and how its last run went."""
    from ..features.schedules.listing import list_schedules

    found = list_schedules(_store())
    if as_json:
        print_out(json.dumps([it.model_dump(mode="json") for it in found.schedules]))
    elif found.schedules:
        print_out("\n\n".join(map(_describe, found.schedules)))
    elif not found.unreadable:
        print_err("There are no schedules. Add one with `galley schedule add`.")
    return _report([it.error for it in found.unreadable])


@schedule.command
def run(name: Name, /, *, as_json: AsJson = False) -> int:
    """Run a schedule now, even if it is paused, and print the answer. Nobody is asked anything, as in any run."""
    from ..features.schedules.listing import RunInfo
    from ..features.schedules.service import run_now

    async def work(backend: "Backend") -> int:
        ended = await run_now(backend, name, lambda started: print_err(f"Session {started.session_id}"))
        if as_json or ended.text:
            print_out(json.dumps(RunInfo.of(ended).model_dump(mode="json")) if as_json else ended.text)
        for remark in _remarks(ended):
            print_err(remark)
        return _report([ended.error] if ended.error else [])

    return asyncio.run(_until_stopped(work))


@schedule.command
def due() -> int:
    """Run what is due, and exit. It prints only failures, and then exits with 1."""
    names, problems = _store().due(now())
    if not names:
        return _report(problems)
    from ..features.schedules.service import run_if_due

    async def run_one(backend: "Backend", name: str, room: asyncio.Semaphore) -> int:
        try:
            async with room:
                ended = await run_if_due(backend, name)
        except GalleyError as error:
            return _report([str(error)])
        return _report([" ".join([f"{name}: {ended.error}", *_remarks(ended)])] if ended and ended.error else [])

    async def work(backend: "Backend") -> int:
        room = asyncio.Semaphore(MAX_RUNNING)
        async with asyncio.TaskGroup() as tasks:
            runs = [tasks.create_task(run_one(backend, name, room)) for name in names]
        return max(task.result() for task in runs)

    return max(_report(problems), asyncio.run(_until_stopped(work)))


@schedule.command
def pause(name: Name, /) -> None:
    """Keep a schedule from starting runs."""
    _store().set_paused(name, True, now())
    print_out(f"Paused {name}.")


@schedule.command
def resume(name: Name, /) -> None:
    """Let a paused schedule start runs again. The times that it has missed are not made up."""
    _store().set_paused(name, False, now())
    _show_saved(name)


@schedule.command
def remove(name: Name, /) -> None:
    """Remove a schedule. The sessions of its runs are kept."""
    is_running = _store().remove(name)
    print_out(f"Removed {name}.{' The run that has begun goes on to its end.' * is_running}")


def _store() -> Store:
    return Store(data_folder())


async def _until_stopped(work: Callable[["Backend"], Coroutine[Any, Any, int]]) -> int:
    task = asyncio.create_task(work(backend := new_backend()))

    def stop() -> None:
        task.cancel()

    with on_stop_signal(stop):
        await asyncio.wait([task])
        await backend.manager.close()
    return ExitCode.INTERRUPTED if task.cancelled() else task.result()


def _report(problems: Sequence[str]) -> int:
    for problem in problems:
        print_err(f"galley: {problem}")
    return ExitCode.FAILED if problems else ExitCode.DONE


def _show_saved(name: str, notices: Sequence[str] = ()) -> None:
    from ..features.schedules.listing import info

    for notice in notices:
        print_err(notice)
    print_out(_describe(info(_store(), name).model_copy(update={"last_run": None})))  # Its error may be out of date.


def _describe(it: "ScheduleInfo") -> str:
    def local(time: datetime) -> str:
        return f"{time.astimezone(ZoneInfo(it.time_zone)):%a %Y-%m-%d %H:%M %Z}"

    terms = [
        f"Mode {it.mode}",
        it.model,
        *(f"allow {rule}" for rule in it.allow),
        *(f"deny {rule}" for rule in it.deny),
    ]
    limits = [f"{it.max_steps} steps", f"${it.max_cost:g}" if it.max_cost else None, f"{it.max_time:g} s"]
    lines = [
        f"Runs {it.recipe} in {it.cwd}",
        f"{', '.join(filter(None, terms))}. At most {', '.join(filter(None, limits))}",
        "Paused" if it.paused else f"Next: {local(it.next_run) if it.next_run else 'never'}",
    ]
    if last := it.last_run:
        cost = None if last.cost is None else f"${last.cost:.4f}"
        facts = [local(last.started), last.status, cost, last.session_id and f"session {last.session_id}"]
        lines += [f"Last: {', '.join(filter(None, facts))}", last.error or shorten(last.text), *_remarks(last)]
    return "\n  ".join(
        [f"{it.name}  {it.cron}  {it.time_zone}", *(" ".join(line.split("\n")) for line in lines if line)]
    )


def _remarks(run: "Run | RunInfo") -> list[str]:
    return [*run.notices, *(f"Refused: {title}" for title in run.denied)]
