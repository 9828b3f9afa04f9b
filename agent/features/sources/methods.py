"""The `sources/` methods."""

import asyncio
from collections.abc import Callable
from typing import Literal, TypeVar

from pydantic import Field

from ....tools.paths import MAX_PATH_CHARACTERS, is_within
from ....tools.text import replace_surrogates
from ...base.errors import GalleyError, UsageError
from ...config.places import locked
from ...core.options import existing_folder
from ...core.sources.skills import MAX_CHARACTERS
from ...sessions.backend import Backend
from ...sessions.methods import ExactParams, Host, Reply
from . import changes
from .kinds import KINDS, Kind, KindName, Source
from .scope import Scope

T = TypeVar("T")


class InScope(ExactParams):
    cwd: str | None = Field(None, max_length=MAX_PATH_CHARACTERS)


class ListSources(InScope):
    kind: KindName | None = None


class NamedSource(InScope):
    kind: KindName
    name: str = Field(min_length=1, max_length=MAX_PATH_CHARACTERS)


class SaveSource(NamedSource):
    text: str = Field(max_length=MAX_CHARACTERS, repr=False)


class SourceInfo(Reply):
    kind: KindName
    name: str
    description: str
    path: str
    writable: bool = Field(description="Whether it is in the folder that `save` and `delete` change with this `cwd`.")
    error: str | None = Field(description="Why a session leaves it out.")


class SourceText(SourceInfo):
    text: str


class WithTrust(Reply):
    trust: Literal["trusted", "untrusted"] | None = Field(
        description="The state of the project's .galley folder now. It is null if that has no files, or with no `cwd`."
    )


class SourceList(WithTrust):
    sources: list[SourceInfo]
    warnings: list[str]


class ChangedSource(WithTrust):
    trash_id: str | None = Field(description="The entry of the trash that holds what was replaced or deleted.")


class SavedSource(ChangedSource, SourceInfo):
    pass


async def list_sources(host: Host, request: ListSources) -> SourceList:
    """Lists the user's skills, agents and commands, and with `cwd` all that a new session there would find.

    A file that a session would leave out has an `error`.
    """

    def work(scope: Scope) -> SourceList:
        listings = [(kind, scope.listing(kind)) for kind in KINDS.values() if request.kind in (None, kind.name)]
        sources = [_info(scope, kind, it) for kind, listing in listings for it in listing.sources]
        warnings = filter(None, [scope.problem, *(it for _, listing in listings for it in listing.warnings)])
        return SourceList(trust=_trust(scope), sources=sources, warnings=[_shown(scope, it) for it in warnings])

    return await asyncio.to_thread(_in_scope, host.backend, request, work)


async def read(host: Host, request: NamedSource) -> SourceText:
    """Returns the whole text of a listed source, with keys hidden. For a skill, that is its SKILL.md."""

    def work(scope: Scope) -> SourceText:
        source = scope.require(kind := KINDS[request.kind], request.name)
        return SourceText(**dict(_info(scope, kind, source)), text=_shown(scope, scope.read(kind, source)))

    return await asyncio.to_thread(_in_scope, host.backend, request, work)


async def save(host: Host, request: SaveSource) -> SavedSource:
    """Checks a source's text, and writes it to the user's folder, or with `cwd` to the project's .galley.

    The text that it replaces goes to the trash. Sessions that are opened afterwards use it.
    """
    kind = KINDS[request.kind]

    def work(scope: Scope) -> SavedSource:
        trash_id = changes.save(scope, kind, request.name, request.text)
        now = _load(host.backend, request)
        if not (source := now.find(kind, request.name)):
            limits = " ".join(now.listing(kind).warnings)
            raise GalleyError(f"The {kind.name} is saved in {now.own_folder(kind)}, but not used. {limits}")
        return SavedSource(**dict(_info(now, kind, source)), trust=_trust(now), trash_id=trash_id)

    return await asyncio.to_thread(_changing, host.backend, request, work)


async def delete(host: Host, request: NamedSource) -> ChangedSource:
    """Moves a source of the user's folder, or with `cwd` of the project's .galley, to the trash.

    A skill goes with all its files.
    """

    def work(scope: Scope) -> ChangedSource:
        trash_id = changes.delete(scope, KINDS[request.kind], request.name)
        return ChangedSource(trust=_trust(_load(host.backend, request)), trash_id=trash_id)

    return await asyncio.to_thread(_changing, host.backend, request, work)


def _changing(backend: Backend, request: InScope, work: Callable[[Scope], T]) -> T:
    with locked(backend.data / "projects" / "sources"):  # Of two changes at once, each would end the other's trust.
        return _in_scope(backend, request, work)


def _in_scope(backend: Backend, request: InScope, work: Callable[[Scope], T]) -> T:
    scope = _load(backend, request)
    try:
        return work(scope)
    except UsageError as error:
        raise UsageError(_shown(scope, str(error))) from None


def _load(backend: Backend, request: InScope) -> Scope:
    return Scope.load(backend, None if request.cwd is None else existing_folder("cwd", request.cwd))


def _info(scope: Scope, kind: Kind, source: Source) -> SourceInfo:
    return SourceInfo(
        kind=kind.name,
        name=_shown(scope, source.name),
        description=_shown(scope, source.description),
        path=_shown(scope, str(source.path)),
        writable=is_within(source.path, scope.own_folder(kind)),
        error=source.error and _shown(scope, f"It is left out: {source.error}."),
    )


def _trust(scope: Scope) -> Literal["trusted", "untrusted"] | None:
    return ("trusted" if scope.is_trusted else "untrusted") if scope.project and scope.project.files else None


def _shown(scope: Scope, text: str) -> str:
    return replace_surrogates(scope.search.secrets.hide(text))
