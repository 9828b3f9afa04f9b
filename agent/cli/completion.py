from typing import Annotated, Literal

from cyclopts import Parameter

from .main import application
from .terminal.streams import print_out


def completion(shell: Annotated[Literal["bash", "zsh", "fish"], Parameter(help="Your shell.")], /) -> None:
    """Print a script for shell completion. For bash: `source <(galley completion bash)`."""
    print_out(application().generate_completion(prog_name="galley", shell=shell))
