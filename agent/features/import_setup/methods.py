"""The extension methods that do what `galley import` and `galley mcp list --all` do."""

import asyncio
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from pydantic import Field

from ...core.options import existing_folder
from ...sessions.methods import Host, Params, Reply
from .available import Source, Transport, available_servers
from .new_files import Status
from .plan import Kind, Plan, carry_out, make_plan

AgentNames = Annotated[list[Annotated[str, Field(max_length=100)]], Field(max_length=100)]


class InFolder(Params):
    cwd: str | None = Field(None, max_length=4096)

    @property
    def folder(self) -> Path | None:
        return None if self.cwd is None else existing_folder("cwd", self.cwd)


class Scan(InFolder):
    agents: AgentNames | None = None


class Apply(InFolder):
    agents: AgentNames


class ImportItem(Reply):
    kind: Kind
    name: str
    status: Status
    detail: str


class ImportSummary(Reply):
    agent: str
    title: str
    folder: str
    items: list[ImportItem]
    notes: list[str]
    left_out: list[str]
    warnings: list[str]
    errors: list[str]


class ImportSummaries(Reply):
    agents: list[ImportSummary]


class AvailableExtension(Reply):
    name: str
    source: Source
    agent: str | None = Field(description="The other agent that has it.")
    path: str = Field(description="The file that has it, or the other agent's folder.")
    transport: Transport
    target: str = Field(description="The program's name, or the host.")
    trusted: bool | None = Field(description="Whether the user trusts the project's file. Null for other sources.")
    used: bool = Field(description="Whether a new session in that folder would connect to it.")


class AvailableExtensions(Reply):
    extensions: list[AvailableExtension]
    problems: list[str]


async def scan(host: Host, request: Scan) -> ImportSummaries:
    """Returns what `galley import` would add, if it ran in `cwd`. It changes nothing."""
    return _summaries(await asyncio.to_thread(make_plan, request.agents, request.folder))


async def apply(host: Host, request: Apply) -> ImportSummaries:
    """Does what `galley import --write` does for these agents, if it runs in `cwd`."""
    plan = await asyncio.to_thread(make_plan, request.agents, request.folder)
    await asyncio.to_thread(carry_out, plan)
    return _summaries(plan)


def _summaries(plan: Plan) -> ImportSummaries:
    return ImportSummaries(agents=[ImportSummary(**asdict(summary)) for summary in plan.summaries])


async def available(host: Host, request: InFolder) -> AvailableExtensions:
    """Lists the MCP servers in the user's config, in the project at `cwd`, and in other agents' set-up. It starts none,
    and returns no arguments, variables or headers."""
    servers, problems = await asyncio.to_thread(available_servers, request.folder, host.backend.data)
    return AvailableExtensions(extensions=[AvailableExtension(**asdict(it)) for it in servers], problems=problems)
