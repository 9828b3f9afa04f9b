"""What holds in a session that runs with nobody to ask, on terms that the user has set earlier."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ..base.errors import UsageError
from ..config.load import Layer, SessionConfig
from ..config.project import Decisions
from ..config.settings import Permissions, Sandbox

if TYPE_CHECKING:
    from .context import Feature


@dataclass(frozen=True)
class Grants:
    """What the config files and the lasting answers allow beyond the mode."""

    allow: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()
    network: bool = False
    checks: tuple[str, ...] = ()  # These commands run without asking.
    trusted: tuple[str, ...] = ()  # The project's trusted files, whose hooks may guard the run.

    @classmethod
    def of(cls, config: SessionConfig, decisions: Decisions | None) -> Self:
        sources = [config.settings.permissions, *(rules for _, rules in config.project_rules), decisions]
        allow = dict.fromkeys(rule for source in sources if source for rule in source.allow)
        sandbox, checks = config.settings.sandbox, tuple(config.settings.check.commands)
        return cls(tuple(allow), tuple(sandbox.writable), sandbox.network, checks, tuple(map(str, config.trusted)))


@dataclass(frozen=True)
class Unattended:
    """No attached client is asked anything, and none lends the session its buffers or terminals."""

    settings: Layer  # These take the place of the process's flags.
    grants: Grants  # Any other grant of the config files or of a lasting answer does not count.
    features: Sequence["Feature"] = ()  # They are set up after the usual ones.

    def flags(self, of_process: Layer) -> Layer:
        """Of the process's own flags, only the deny rules and the default model are kept."""
        rules = self.settings.get("permissions", {})
        deny = [*rules.get("deny", ()), *of_process.get("permissions", {}).get("deny", ())]
        model = {"model": of_process["model"]} if "model" in of_process else {}
        return model | self.settings | {"permissions": rules | {"deny": deny}}

    def restrict(self, config: SessionConfig, decisions: Decisions | None) -> tuple[SessionConfig, Decisions | None]:
        """Take out what has been granted since the terms were set. Raises a UsageError if a guard has gone since."""
        config.require_rules()
        if lapsed := [path for path in self.grants.trusted if Path(path) not in config.trusted]:
            raise UsageError(
                f"{' and '.join(lapsed)} changed and is no longer trusted, so its hooks would not guard the run. "
                "Run `galley trust` there, or give the schedule its recipe again to go on without."
            )
        allowed = {*self.grants.allow, *Permissions.model_validate(self.settings.get("permissions", {})).allow}

        def granted(source: Permissions | Decisions) -> dict[str, list[str]]:
            return {"allow": [rule for rule in source.allow if rule in allowed]}

        sandbox, own = config.settings.sandbox, config.settings.permissions
        writable = [path for path in sandbox.writable if path in self.grants.writable]
        sandbox = Sandbox(writable=writable, network=sandbox.network and self.grants.network)
        agreed = {*self.grants.checks, *self.settings.get("check", {}).get("commands", ())}
        check = config.settings.check
        check = check.model_copy(update={"commands": [it for it in check.commands if it in agreed]})
        changes = {"permissions": own.model_copy(update=granted(own)), "sandbox": sandbox, "check": check}
        project_rules = tuple((folder, it.model_copy(update=granted(it))) for folder, it in config.project_rules)
        config = replace(config, settings=config.settings.model_copy(update=changes), project_rules=project_rules)
        return config, decisions and decisions.model_copy(update=granted(decisions))
