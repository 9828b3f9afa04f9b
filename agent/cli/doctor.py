"""Runs the checks of `agent/doctor.py`, and adds those that contact the model and the MCP servers."""

import asyncio
from contextlib import aclosing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from cyclopts import Parameter

from ...providers.base import ModelRequest, Remark
from ...providers.errors import ModelError
from ...providers.messages import UserMessage
from ...providers.model import Model
from ..config.settings import Settings
from ..core.options import SessionOptions
from ..core.retry import retrying
from ..doctor import CheckStatus, Checkup
from ..features.import_setup.plan import make_plan
from ..wiring import Wiring
from . import ExitCode
from .flags import SessionFlags, absolute_folder
from .terminal.streams import print_out

FIRST_TOKEN_TIMEOUT = 120  # Seconds. It is long because a local model has to load first.
POLL_INTERVAL = 0.05  # Seconds.


def doctor(*, model: Annotated[str | None, Parameter(alias="-m")] = None, no_request: bool = False) -> int:
    """Check the set-up for the current folder.

    Args:
        model: The model to check, if not the default one.
        no_request: Skip the one tiny request that shows whether the model answers.
    """
    checkup = Checkup(Wiring(SessionFlags(model=model).layer()), absolute_folder(None), _print_finding)
    config, usable_model = checkup.check_settings()
    if usable_model and not no_request:
        with checkup.checking("model"):
            asyncio.run(_check_model(checkup, usable_model))
    else:
        reason = f"{usable_model.id} was not asked." if usable_model else "Fix the above first."
        checkup.report("skipped", "model", reason)
    checkup.check_machine()
    if config:
        with checkup.checking("import", "warning"):
            _check_other_agents(checkup)
    if config and config.settings.mcp_servers:
        with checkup.checking("mcp", "warning"):
            asyncio.run(_check_mcp_servers(checkup, config.settings))
    return ExitCode.FAILED if checkup.failed else ExitCode.DONE


def _check_other_agents(checkup: Checkup) -> None:
    """The user may count on restrictions that they have written for another agent."""
    for summary in make_plan().summaries:
        if any(item.kind in ("deny", "ask") and item.status == "new" for item in summary.items):
            advice = f"`galley import {summary.agent}` shows them."
            checkup.report(
                "warning", "import", f"You have deny or ask rules for {summary.title} that Galley lacks. {advice}"
            )


def _print_finding(status: CheckStatus, subject: str, text: str) -> None:
    print_out(f"{status:8} {subject:8} {text}")


async def _check_model(checkup: Checkup, model: Model) -> None:
    async def wait_for_first_token() -> None:
        provider = await checkup.wiring.pool.provider(model)
        async with aclosing(provider.stream(ModelRequest(model, "Be brief.", [UserMessage.of("Say OK.")]))) as events:
            async for event in events:
                if not isinstance(event, Remark):
                    return
                checkup.report("", "model", event.text)

    checkup.report("", "model", f"Sending {model.id} one tiny request, which --no-request skips.")
    try:
        async with asyncio.timeout(FIRST_TOKEN_TIMEOUT):
            await retrying(lambda text: checkup.report("", "model", text), waits_if_busy=False)(wait_for_first_token)
    except TimeoutError:
        raise ModelError(f"{model.id} did not answer in {FIRST_TOKEN_TIMEOUT} s. Check its server.") from None
    finally:
        await checkup.wiring.pool.close()
    checkup.report("ok", "model", f"{model.id} answers.")


async def _check_mcp_servers(checkup: Checkup, settings: Settings) -> None:
    """Start the servers in a temporary session, so that they start just as they do in a real one."""
    from ..features.mcp.servers import McpServers

    checkup.report("", "mcp", f"Connecting to {', '.join(settings.mcp_servers)}.")
    settings = settings.model_copy(update={"model": "demo/echo", "fallback": []})
    with TemporaryDirectory(prefix="galley-") as data:
        manager = Wiring(settings=settings, data=Path(data), secrets=checkup.wiring.secrets).manager()
        try:
            servers = manager.create(SessionOptions(checkup.cwd)).find(McpServers)
            while any(server.status == "connecting" for server in servers.states()):  # Each has its own timeout.
                await asyncio.sleep(POLL_INTERVAL)
            states = servers.states()
        finally:
            await manager.close()
    for server in states:
        if server.problems:
            last_output = f" Its last output: {server.stderr.splitlines()[-1]}" if server.stderr else ""
            advice = f"See [mcp_servers.{server.name}] in the config.{last_output}"
            checkup.report("warning", "mcp", f"{server.name}: {' '.join(server.problems)} {advice}")
        else:
            checkup.report("ok", "mcp", f"{server.name} is connected (tools: {len(server.tools)}).")
