"""The flags that `galley run` and `galley chat` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from ..base.errors import UsageError
from ..config.load import Layer
from .starting_point import StartFlags, StartingPoint


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class TurnFlags(StartFlags):
    file: Annotated[list[Path] | None, Parameter(help="Attach a file, an image or a folder. Repeatable.")] = None
    check: Annotated[list[str] | None, Parameter(help="A command that must succeed at the end. Repeatable.")] = None
    max_steps: Annotated[int | None, Parameter(help="Stop after this many model calls.")] = None
    max_cost: Annotated[float | None, Parameter(help="Stop once the turn has cost this many USD.")] = None
    max_time: Annotated[float | None, Parameter(help="Stop after this many seconds.")] = None

    def settings(self) -> Layer:
        limits = {"max_steps": self.max_steps, "max_cost": self.max_cost, "max_time": self.max_time}
        return self.layer(limits=limits, check={"commands": self.check})

    def attachments(self, start: StartingPoint) -> list[Path]:
        return [_find_attachment(path, start.folder) for path in self.file or ()]


def _find_attachment(path: Path, cwd: Path) -> Path:
    if found := next((place for place in (path, cwd / path) if place.exists()), None):
        return found.absolute()
    raise UsageError(f"--file: {path} does not exist. Check the path.")
