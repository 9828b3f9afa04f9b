"""Makes a schedule's job from what the user asks for, and holds each run to the recipe that the user has scheduled."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from ...base.errors import GalleyError, UsageError
from ...config.load import Layer, SessionConfig
from ...config.models import Models
from ...config.project import ProjectDecisions
from ...core.options import absolute_path, existing_folder
from ...core.recipe_source import LoadedRecipe, RecipeSource
from ...core.unattended import Grants
from ...permissions.rules import MAX_LENGTH
from ...permissions.verdict import Mode
from ...sessions.backend import Backend
from ...sessions.methods import ExactParams
from .format import Job, Schedule, flags_of
from .store import Store, check_name
from .times import check_cron, check_zone, local_zone, now

DEFAULT_MAX_TIME = 1800  # Seconds.
CLEARABLE = {"model", "max_cost"}

Line = Annotated[str, Field(max_length=200)]
PathText = Annotated[str, Field(max_length=4096)]
Rules = Annotated[list[Annotated[str, Field(max_length=MAX_LENGTH)]], Field(max_length=200)]
Values = Annotated[dict[Line, Annotated[str, Field(max_length=10_000)]], Field(max_length=50)]


class Terms(ExactParams):
    """A field that is left out keeps its value, or in a new schedule gets its default. None clears a `CLEARABLE`."""

    time_zone: Line | None = None
    cwd: PathText | None = None
    parameters: Values | None = None
    model: Line | None = None
    mode: Mode | None = None
    allow: Rules | None = None
    deny: Rules | None = None
    max_steps: int | None = Field(default=None, lt=1 << 31)
    max_cost: float | None = None
    max_time: float | None = None

    def given(self) -> Layer:
        names = self.model_fields_set & (Terms.model_fields.keys() - ExactParams.model_fields.keys())
        return {name: it for name, it in self.model_dump(include=names).items() if it is not None or name in CLEARABLE}


def add(backend: Backend, name: str, cron: str, recipe: str, terms: Terms) -> Sequence[str]:
    """Returns what the user should know of the recipe."""
    check_name(name)
    defaults: Layer = {"parameters": {}, "model": None, "allow": [], "deny": []}
    defaults |= {"time_zone": terms.time_zone or local_zone(), "cwd": terms.cwd or str(Path.cwd())}
    job, notices = _complete(backend, defaults | _given(cron, recipe, terms))
    Store(backend.data).add(name, Schedule(job=job, handled_until=now()))
    return notices


def change(backend: Backend, name: str, cron: str | None, recipe: str | None, terms: Terms) -> Sequence[str]:
    """To give the `recipe` is to accept its files, and the config's grants, as they are now."""
    store, given = Store(backend.data), _given(cron, recipe, terms)
    old = store.read(name).job
    job, notices = _complete(backend, old.model_dump(exclude={"grants"} if recipe else None) | given)
    if recipe is None:
        _require_same_files(name, old, job.digests)
    with store.edit(name) as schedule:
        if schedule.job != old:
            raise GalleyError(f'Somebody else has just changed the schedule "{name}". Try again.')
        if (job.cron, job.time_zone) != (old.cron, old.time_zone):
            schedule.skip_to(now())
        schedule.job = job
    return notices


def load_unchanged(backend: Backend, name: str, job: Job) -> LoadedRecipe:
    """A model may be able to write to the recipe, whose checks and servers run without passing the gate."""
    if existing_folder("The schedule's folder", job.cwd) != Path(job.cwd):
        raise GalleyError(f"{job.cwd} now leads elsewhere through a link. To accept that, update the schedule's cwd.")
    loaded = recipes_of(backend).load(Path(job.recipe), job.parameters, Path(job.cwd), job.flags())
    _require_same_files(name, job, loaded.digests)
    return loaded


def recipes_of(backend: Backend) -> RecipeSource:
    if backend.recipes is None:
        raise GalleyError("A schedule runs a recipe, but this Galley has no recipes feature.")
    return backend.recipes()


def _require_same_files(name: str, job: Job, digests: dict[str, str]) -> None:
    if changed := sorted({path for path, _ in digests.items() ^ job.digests.items()}):
        raise UsageError(
            f"The recipe is not as it was scheduled. Look at {' and '.join(changed)}, and accept the change with: "
            f"galley schedule update {name} --recipe {shlex.quote(job.recipe)}"
        )


def _given(cron: str | None, recipe: str | None, terms: Terms) -> Layer:
    """The fields of a job that the user has given, checked."""
    given = terms.given()
    if cron is not None:
        given["cron"] = check_cron(cron)
    if recipe is not None:
        given["recipe"] = str(absolute_path("recipe", recipe))
    if terms.time_zone is not None:
        check_zone(terms.time_zone)
    if terms.cwd is not None:
        given["cwd"] = str(existing_folder("cwd", terms.cwd))
    return given


def _complete(backend: Backend, fields: Layer) -> tuple[Job, Sequence[str]]:
    """Read the recipe, and fill in the defaults, so that no later change of the config can widen them."""
    cwd, flags, parameters = Path(fields["cwd"]), flags_of(fields), fields["parameters"]
    loaded = recipes_of(backend).load(Path(fields["recipe"]), parameters, cwd, flags)
    if not loaded.prompt:
        raise UsageError(f"{fields['recipe']} has no prompt, and nobody will be there to type one. Give it a prompt.")
    settings = SessionConfig.load(cwd, backend.data, loaded.settings).settings  # A server's own flags are left out.
    models = Models(settings, backend.secrets, backend.keys)
    if settings.model:
        models.describe(settings.model)  # This raises for a mistyped provider.
    hide = backend.known_keys(settings).hide
    if any(hide(value) != value for value in parameters.values()):
        raise UsageError("A parameter holds a key, which would be stored and sent to the model. Leave it out.")
    limits = settings.limits.model_dump() | {"max_time": settings.limits.max_time or DEFAULT_MAX_TIME}
    grants = Grants.of(SessionConfig.load(cwd, backend.data, {}), ProjectDecisions(backend.data, cwd).read())
    defaults = {"mode": settings.mode, "grants": grants, **limits}
    return Job.model_validate(defaults | fields | {"digests": loaded.digests}), loaded.notices
