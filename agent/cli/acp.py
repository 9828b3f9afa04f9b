"""galley acp"""

import asyncio
import gc

from ..protocol.serve import serve_stdio
from ..wiring import Wiring
from .flags import NO_FLAGS, SessionFlags
from .login import ask_and_store
from .terminal.streams import take_over_stdio


def acp(*, flags: SessionFlags = NO_FLAGS, login: bool = False) -> None:
    """Speak the Agent Client Protocol on stdin and stdout, for an editor.

    Args:
        login: Ask for an API key instead, store it, and exit. Editors add this flag to log in.
    """
    if login:
        ask_and_store(None, flags.layer())
    else:
        gc.freeze()  # What the imports made is there to stay, so no collection need look at it again.
        asyncio.run(serve_stdio(Wiring(flags.layer()), *take_over_stdio()))
