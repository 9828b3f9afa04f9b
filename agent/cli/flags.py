"""The flags that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from ...tools.secrets import Secrets
from ...tools.spelling import real_path
from ..base.errors import UsageError
from ..config.load import Layer, validate_layer
from ..config.places import data_folder
from ..permissions.verdict import MODES
from ..sessions.stored import StoredSessions

if TYPE_CHECKING:
    from ..sessions.backend import Backend


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class SessionFlags:
    model: Annotated[str | None, Parameter(alias="-m", help="The model, like ollama/qwen3-coder or demo/echo.")] = None
    mode: Annotated[str | None, Parameter(help=f"How much may run without asking: {', '.join(MODES)}.")] = None
    allow: Annotated[list[str] | None, Parameter(help="An allow rule, like 'shell(pytest *)'. Repeatable.")] = None
    deny: Annotated[list[str] | None, Parameter(help="A deny rule, like 'read(.env)'. Repeatable.")] = None

    def layer(self, **more: object) -> Layer:
        """These flags and any `more` settings, validated, as the layer that overrides the config files."""
        rules = {"allow": self.allow, "deny": self.deny}
        values = {"model": self.model, "mode": self.mode, "permissions": rules, **more}
        return validate_layer("On the command line", values)


NO_FLAGS = SessionFlags()


def absolute_folder(given: Path | None) -> Path:
    try:
        return real_path(given or ".")
    except FileNotFoundError:
        raise UsageError("The current folder no longer exists. Change to another folder.") from None


def stored_sessions() -> StoredSessions:
    """This needs no `Wiring`, which takes longer to load than a search takes to run."""
    return StoredSessions(data_folder(), Secrets())


def new_backend(flags: Layer | None = None) -> "Backend":
    """What a command needs in order to do the same as an extension method."""
    from ..wiring import Wiring  # It is slow to load.

    wiring = Wiring(flags or {})
    return wiring.backend(wiring.manager())
