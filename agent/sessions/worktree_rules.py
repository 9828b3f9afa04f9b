"""The rules that a session in a worktree of `--worktree` takes from the checkout that the worktree was made for."""

from dataclasses import replace
from pathlib import Path

from ...tools.repository import Repository
from ..config.load import SessionConfig
from ..config.project import ProjectDecisions
from ..config.settings import Permissions

SUFFIX = ".worktrees"  # The worktrees of the checkout `app` are in `app.worktrees`, beside it.


def original_checkout(repository: Repository) -> Path | None:
    """The checkout that this is a worktree of. None unless it is in that checkout's folder of worktrees."""
    for folder in repository.top.parents:
        found = Repository.around(folder.with_suffix("")) if folder.suffix == SUFFIX else None
        if found and (found.top, found.common) == (folder.with_suffix(""), repository.common):
            return found.top
    return None


def with_rules_of_original(config: SessionConfig, cwd: Path, data: Path) -> SessionConfig:
    """Adds the deny and ask rules that hold in the original checkout, which include those of uncommitted files.

    Their paths cover both checkouts, since a command in the worktree can read the original's files.
    """
    if not ((repository := Repository.around(cwd)) and (top := original_checkout(repository))):
        return config
    original = top / cwd.relative_to(repository.top)
    of_original = SessionConfig.load(original, data, {})
    sources = [(original, config.settings.permissions), *of_original.project_rules]
    if decisions := ProjectDecisions(data, original).read():
        sources.append((original, Permissions(deny=decisions.deny)))
    added = [
        (checkout / folder.relative_to(top), Permissions(ask=rules.ask, deny=rules.deny))
        for folder, rules in sources
        for checkout in (top, repository.top)
    ]
    lost_rules = (*config.lost_rules, *of_original.lost_rules)
    return replace(config, project_rules=(*config.project_rules, *added), lost_rules=lost_rules)
