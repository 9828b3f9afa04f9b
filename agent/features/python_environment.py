"""Tells the model of a virtual environment in the project that its commands would not use by themselves."""

import os
import sys
from pathlib import Path

from ..core.feature import Feature, Hook, Phase

NAMES = (".venv", "venv")
PROGRAMS = "Scripts" if sys.platform == "win32" else "bin"


class PythonEnvironment(Hook):
    phase = Phase.CONTEXT

    def __init__(self, cwd: Path) -> None:
        self._cwd = cwd

    async def system_prompt(self) -> str:
        name = next((it for it in NAMES if os.path.exists(self._cwd / it / "pyvenv.cfg")), None)  # noqa: PTH110
        if not name or os.path.realpath(self._cwd / name / PROGRAMS) in map(os.path.realpath, os.get_exec_path()):
            return ""
        return f"The project's Python environment is not on PATH. Its programs are in {name}/{PROGRAMS}."


FEATURE = Feature(lambda context: [PythonEnvironment(context.cwd)])
