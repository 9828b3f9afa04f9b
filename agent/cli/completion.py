from typing import Literal

from .main import application
from .terminal.streams import print_out


def completion(shell: Literal["bash", "zsh", "fish"], /) -> None:
    print_out(application().generate_completion(prog_name="galley", shell=shell))
