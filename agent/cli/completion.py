"""galley completion"""

from typing import Literal

from .main import application
from .terminal.streams import answer


def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    """Print a script that completes Galley's commands and flags. For bash: source <(galley completion bash)"""
    answer(application().generate_completion(prog_name="galley", shell=shell))
