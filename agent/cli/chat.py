from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

from ..base.errors import UsageError
from .interactive import Start, converse
from .prompt_argument import reject_unknown_flag
from .terminal.streams import can_converse
from .turn_flags import TurnFlags


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ChatFlags(TurnFlags):
    resume: Annotated[bool, Parameter(help="Pick one of this folder's sessions, and continue it.")] = False


NO_FLAGS = ChatFlags()


def chat(
    prompt: Annotated[str | None, Parameter(allow_leading_hyphen=True, validator=reject_unknown_flag)] = None,
    /,
    *,
    flags: ChatFlags = NO_FLAGS,
) -> int:
    """Talk to Galley in this terminal. Plain `galley` does the same.

    Args:
        prompt: The first prompt.
    """
    if not can_converse():
        raise UsageError("`galley chat` needs a terminal for its input and its output. In a script, use `galley run`.")
    if flags.resume and (flags.latest or flags.session is not None):
        raise UsageError("Give only one of --resume, --continue and --session.")
    start = flags.starting_point(may_fork=flags.resume)
    settings, files = flags.settings(), flags.attachments(start)
    cwd = start.enter(settings)
    return converse(
        Start(cwd, settings, start.resume, flags.fork, flags.resume, (prompt or "").strip(), start.copies_of(files))
    )
