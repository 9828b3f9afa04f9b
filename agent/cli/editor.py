"""The two ways in which `galley acp` serves an editor. Each imports only what it needs."""

import gc
from typing import TYPE_CHECKING

from .terminal.streams import print_err, take_over_stdio

if TYPE_CHECKING:
    from ..config.load import Layer


def serve_editor(flags: "Layer") -> None:
    # The imported objects are never freed, so the garbage collector need not look at them, now or later.
    gc.disable()
    import asyncio

    from ..protocol.transports.stdio import serve_stdio
    from ..wiring import Wiring

    wiring = Wiring(flags, may_open_browser=True)
    gc.freeze()
    gc.enable()
    asyncio.run(serve_stdio(wiring, *take_over_stdio()))


def relay_editor(url: str) -> None:
    from ..protocol.relay.run import relay_stdio

    relay_stdio(url, *take_over_stdio(), lambda text: print_err(f"galley: {text}"))
