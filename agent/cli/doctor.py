"""galley doctor"""

import asyncio
from contextlib import aclosing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from ...providers.base import ModelRequest, Remark
from ...providers.errors import ModelError
from ...providers.messages import UserMessage
from ...providers.model import Model
from ..config.settings import Settings
from ..core.options import SessionOptions
from ..core.retry import retrying
from ..doctor import Checkup, Verdict
from ..wiring import Wiring
from .exits import Exit
from .flags import SessionFlags, absolute_folder
from .terminal.streams import answer

if TYPE_CHECKING:
    from ..features.mcp import ServerState

PATIENCE = 120  # seconds for a model's first word; a local one has to load first
POLL_INTERVAL = 0.05  # Seconds.


def doctor(*, model: str | None = None, no_request: bool = False) -> int:
    """Check the set-up for the current folder, and say how to fix what is wrong. Exits with 1 if Galley cannot work.

    Args:
        model: The model to check, if not the default one.
        no_request: Do not send the model the one tiny request that shows whether it answers.
    """
    checkup = _Checkup(Wiring(SessionFlags(model=model).layer()), absolute_folder(None), _show)
    asyncio.run(checkup.run(ask_model=not no_request))
    return Exit.FAILED if checkup.failed else Exit.DONE


class _Checkup(Checkup):
    """Adds the checks that reach out."""

    async def run(self, ask_model: bool) -> None:
        setup, model = self.check_settings()
        if model and ask_model:
            with self._checking("model"):
                await self._model(model)
        else:
            self._say("skipped", "model", f"{model.id} was not asked." if model else "Fix the above first.")
        self.check_machine()
        if setup and setup.settings.mcp_servers:
            with self._checking("mcp", "warning"):
                await self._mcp(setup.settings)

    async def _model(self, model: Model) -> None:
        self._say("", "model", f"Sending {model.id} one tiny request, which --no-request skips.")
        try:
            async with asyncio.timeout(PATIENCE):
                await retrying(lambda text: self._say("", "model", text))(self._first_word, model)
        except TimeoutError:
            raise ModelError(f"{model.id} said nothing for {PATIENCE} s. Check its server, or try again.") from None
        finally:
            await self._wiring.pool.close()
        self._say("ok", "model", f"{model.id} answers.")

    async def _first_word(self, model: Model) -> None:
        provider = await self._wiring.pool.provider(model)
        async with aclosing(provider.stream(ModelRequest(model, "Be brief.", [UserMessage.of("Say OK.")]))) as events:
            async for event in events:
                if not isinstance(event, Remark):
                    return
                self._say("", "model", event.text)

    async def _mcp(self, settings: Settings) -> None:
        self._say("", "mcp", f"Connecting to {', '.join(settings.mcp_servers)}.")
        for server in await self._try_servers(settings):
            if server.problems:
                last_words = f" Its last output: {server.stderr.splitlines()[-1]}" if server.stderr else ""
                advice = f"See [mcp_servers.{server.name}] in the config.{last_words}"
                self._say("warning", "mcp", f"{server.name}: {' '.join(server.problems)} {advice}")
            else:
                self._say("ok", "mcp", f"{server.name} is connected (tools: {len(server.tools)}).")

    async def _try_servers(self, settings: Settings) -> "list[ServerState]":
        """Start the servers in a temporary session, so that they start just as they do in a real one."""
        from ..features.mcp import McpServers

        settings = settings.model_copy(update={"model": "demo/echo", "fallback": []})
        with TemporaryDirectory(prefix="galley-") as data:
            manager = Wiring(settings=settings, data=Path(data), secrets=self._wiring.secrets).manager()
            try:
                servers = manager.create(SessionOptions(self._cwd)).find(McpServers)
                while any(server.status == "connecting" for server in servers.states()):  # Each has a time limit.
                    await asyncio.sleep(POLL_INTERVAL)
                return servers.states()
            finally:
                await manager.close()


def _show(verdict: Verdict, subject: str, text: str) -> None:
    answer(f"{verdict:8} {subject:8} {text}")
