"""The extension methods for schedules."""

import asyncio
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from ...base.errors import UsageError
from ...sessions.backend import Backend
from ...sessions.methods import Host, Params, Reply
from . import jobs
from .jobs import Line, PathText, Terms
from .listing import RunInfo, ScheduleInfo, Schedules, info, list_schedules
from .service import start_now
from .store import MAX_NAME, Store, check_name
from .times import now


class Named(Params):
    name: Annotated[str, Field(max_length=MAX_NAME)]


class Create(Terms, Named):
    cron: Line
    recipe: PathText


class Update(Terms, Named):
    cron: Line | None = None
    recipe: PathText | None = None


class OfRecipe(Terms, Named):
    cron: Line | None = None


class Saved(Reply):
    schedule: ScheduleInfo
    notices: list[str]


class RecipeSchedule(Reply):
    schedule: ScheduleInfo | None
    notices: list[str]


class Runs(Reply):
    sessions: list[RunInfo]


async def list_all(host: Host, request: Params) -> Schedules:
    """Lists the schedules, each with its next time and its last run. `unreadable` names any damaged file."""
    return await asyncio.to_thread(list_schedules, Store(host.backend.data))


async def create(host: Host, request: Create) -> Saved:
    """Schedules the recipe at an absolute path. The mode and the limits default to those that the config has now."""
    notices = await asyncio.to_thread(jobs.add, host.backend, request.name, request.cron, request.recipe, request)
    return await asyncio.to_thread(_saved, host.backend, request.name, notices)


async def update(host: Host, request: Update) -> Saved:
    """Changes the fields that are given, and null clears `model` or `maxCost`. Giving `recipe` accepts that file as it
    is now, even if it has changed."""
    notices = await asyncio.to_thread(jobs.change, host.backend, request.name, request.cron, request.recipe, request)
    return await asyncio.to_thread(_saved, host.backend, request.name, notices)


async def delete(host: Host, request: Named) -> Reply:
    """Removes a schedule. Its sessions are kept, and a run that has begun goes on."""
    await asyncio.to_thread(Store(host.backend.data).remove, request.name)
    return Reply()


async def pause(host: Host, request: Named) -> Reply:
    """Keeps a schedule from starting runs. A run that has begun goes on."""
    await asyncio.to_thread(Store(host.backend.data).set_paused, request.name, True, now())
    return Reply()


async def unpause(host: Host, request: Named) -> Reply:
    """Lets a paused schedule start runs again, from its next time on."""
    await asyncio.to_thread(Store(host.backend.data).set_paused, request.name, False, now())
    return Reply()


async def run_now(host: Host, request: Named) -> RunInfo:
    """Starts a run, even of a paused schedule, and answers without waiting for its end.

    Load `sessionId` to follow it. If the run could not start, there is no `sessionId`, and `error` says why.
    """
    return RunInfo.of(await start_now(host.backend, request.name))


async def list_runs(host: Host, request: Named) -> Runs:
    """Lists a schedule's last 50 runs, the latest first, each with its session, result, cost and failure."""
    schedule = await asyncio.to_thread(Store(host.backend.data).current, request.name)
    return Runs(sessions=[*map(RunInfo.of, schedule.runs)])


async def schedule_recipe(host: Host, request: OfRecipe) -> RecipeSchedule:
    """Creates or updates the schedule of one of the user's own recipes, which has the recipe's name.

    Given only `name`, it removes that schedule. Only `schedules/update` accepts a recipe that has changed.
    """
    return await asyncio.to_thread(_schedule_recipe, host.backend, request)


def _schedule_recipe(backend: Backend, request: OfRecipe) -> RecipeSchedule:
    store, name = Store(backend.data), check_name(request.name)
    path, exists = str(jobs.recipes_of(backend).find_own(name)), name in store.names()
    if exists and (other := store.read(name).job.recipe) != path:
        raise UsageError(f'The schedule "{name}" runs another recipe, {other}. Remove that schedule first.')
    if request.cron is None and not request.given():
        if exists:
            store.remove(name)
        return RecipeSchedule(schedule=None, notices=[])
    if exists:
        notices = jobs.change(backend, name, request.cron, None, request)
    elif request.cron is None:
        raise UsageError(f'The recipe "{name}" has no schedule yet. Give a cron.')
    else:
        notices = jobs.add(backend, name, request.cron, path, request)
    return RecipeSchedule(schedule=info(store, name), notices=[*notices])


def _saved(backend: Backend, name: str, notices: Sequence[str]) -> Saved:
    return Saved(schedule=info(Store(backend.data), name), notices=[*notices])
