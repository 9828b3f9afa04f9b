"""What the user has decided about a project. It is kept outside the project, where the project cannot change it."""

import hashlib
import json
import os
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from ..base.errors import UsageError
from .places import locked, replace_file
from .settings import RuleText


class Decisions(BaseModel):
    model_config = ConfigDict(defer_build=True, extra="allow")

    version: Literal[1] = 1
    folder: str
    allow: list[RuleText] = []
    deny: list[RuleText] = []
    trusted: str | None = None  # the digest of the .galley folder that the user has seen


class ProjectDecisions:
    def __init__(self, data: Path, folder: Path) -> None:
        self._folder = folder
        self.path = data / "projects" / f"{hashlib.sha256(os.fsencode(folder)).hexdigest()[:32]}.json"

    def read(self) -> Decisions | None:
        try:
            return Decisions.model_validate(json.loads(self.path.read_bytes()))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ValueError):
            raise UsageError(
                f"{self.path} holds your decisions about {self._folder}, but it cannot be read: it is damaged, or from "
                "a newer Galley. Mend it, upgrade, or delete it to be asked again."
            ) from None

    @contextmanager
    def edit(self) -> Generator[Decisions]:
        with locked(self.path):
            decisions = self.read() or Decisions(folder=str(self._folder))
            yield decisions
            replace_file(self.path, json.dumps(decisions.model_dump(), indent=2) + "\n")
