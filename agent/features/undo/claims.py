"""Claims say which session changed which files, so that a command is not taken to have made another session's change.

Each is a file, named after the time until which the change may have been going on. All roots share one folder of them,
since one session's root may be inside another's.
"""

import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .storage import to_json, validated

MAX_WRITE_SECONDS = 60  # A write that has begun is taken to last this long, unless its claim is withdrawn before.


@dataclass(frozen=True)
class _Claim:
    session: str
    paths: list[str]


class Claims:
    """A claim that cannot be written or read is skipped. The trash then has whatever an undo takes by mistake."""

    def __init__(self, folder: Path, session: str) -> None:
        self._folder, self._session = folder, session
        self._announced: dict[str, Path] = {}

    def will_change(self, paths: Iterable[Path], name: str) -> None:
        self._announced[name] = self._write(paths, name, time.time() + MAX_WRITE_SECONDS)

    def has_changed(self, paths: Iterable[Path], name: str) -> None:
        """This replaces what `will_change` has claimed under the same name."""
        self._write(paths, name, time.time())
        with suppress(KeyError, OSError):
            self._announced.pop(name).unlink()

    def of_other_sessions(self, since: float) -> set[str]:
        paths: set[str] = set()
        for name in os.listdir(self._folder) if self._folder.is_dir() else ():  # noqa: PTH208 (there may be thousands)
            with suppress(OSError, ValueError):
                if float(name.partition("-")[0]) >= since:
                    claim = validated(_Claim, json.loads((self._folder / name).read_bytes()))
                    paths.update(claim.paths if claim.session != self._session else ())
        return paths

    def _write(self, paths: Iterable[Path], name: str, until: float) -> Path:
        file = self._folder / f"{until:.6f}-{name}"
        if names := [str(path) for path in paths]:
            with suppress(OSError):
                self._folder.mkdir(exist_ok=True)
                file.write_bytes(to_json(_Claim(self._session, names)))
        return file
