"""One headless turn: all that it needs, and the running of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...providers.base import Provider
from ..api import Event, Result, open_session
from ..base.signals import on_stop_signal
from .output import print_event
from .plain import Plain


@dataclass(frozen=True)
class Job:
    cwd: Path
    prompt: str
    settings: dict[str, Any] = field(default_factory=dict[str, Any])
    files: Sequence[Path] = ()
    schema: dict[str, Any] | None = None
    instructions: str | None = None
    resume: str | None = None
    provider: Provider | None = None

    async def run(self, display: Plain, print_events: bool = False) -> Result:
        def on_event(event: Event) -> None:
            display.show(event)
            if print_events:
                print_event(event)

        opening = open_session(
            self.cwd,
            settings=self.settings,
            approve=display.approve,
            instructions=self.instructions,
            resume=self.resume,
            provider=self.provider,
        )
        try:
            async with opening as session:
                on_event({"type": "session", "sessionId": session.id})
                with on_stop_signal(session.cancel):
                    return await session.run(self.prompt, files=self.files, schema=self.schema, on_event=on_event)
        finally:
            display.stop()
