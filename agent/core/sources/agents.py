"""Finds the agents of a session: those that are built in, the user's, and the project's."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from ....prompts.builder import render
from ....tools.base import ToolError
from ...base.errors import suggest
from ...base.text import code
from ...config.places import config_file
from ...config.project import FOLDER, Project
from ...config.user_files import read_text, require_readable, resolve_inside
from ...permissions.policy import Policy
from .agent_file import Agent, parse_agent, plain_name
from .search import LeftOut, Problems, Search
from .tool_choice import ToolChoice

CLAUDE_FOLDER = ".claude/agents"
MAX_FILES = 200  # In each folder of agents.
GENERAL = Agent("subagent", "")  # What a task gets that names no agent.
# The names that models know from Claude Code. An agent that really has one of them comes first.
ALIASES = {"general-purpose": GENERAL.name, "general": GENERAL.name, "default": GENERAL.name, "plan": "explore"}


@dataclass
class Found:
    agents: dict[str, Agent]
    problems: Problems = field(default_factory=Problems)

    def get(self, name: str) -> Agent:
        """Raises a ToolError if there is no such agent."""
        wanted = plain_name(name).removeprefix("@")
        wanted = wanted if wanted in self.agents else ALIASES.get(wanted, wanted)
        if agent := self.agents.get(wanted) or (wanted in ("", GENERAL.name) and GENERAL):
            return agent
        raise ToolError(f'There is no agent "{name[:100]}". {suggest(wanted, self.agents)} You can also leave it out.')


@dataclass(frozen=True)
class _File:
    path: Path
    trusted_content: bytes | None = None  # For a file in .galley: what it held when the user trusted it.
    project: Path | None = None  # Set for a file that may come from a stranger. Links must not lead out of this folder.

    def read(self, policy: Policy) -> str:
        if self.trusted_content is not None:
            return read_text(self.path, self.trusted_content)
        require_readable(policy, self.path, real := resolve_inside(self.path, self.project))
        return read_text(real)


def find_agents(search: Search) -> Found:
    """Of two agents with one name the nearer is kept, except that a stranger's file never replaces a trusted agent."""
    found = Found({"explore": _explorer()})
    for files in _folders(search.folders, search.project, found.problems):
        if len(files) > MAX_FILES:
            found.problems.limits.append(
                f"Only {MAX_FILES} agents of a folder are used, so {code(files[-1].path)} is left out."
            )
        for file in files[:MAX_FILES]:
            try:
                text = search.secrets.hide(file.read(search.policy))
                agent = parse_agent(file.path, text, is_trusted=file.project is None)
                _require_free_name(agent, found.agents, files)
                found.agents[agent.name] = agent
            except (ToolError, OSError) as error:
                found.problems.left_out.append(LeftOut(plain_name(file.path.stem), file.path, error))
    return found


def _require_free_name(agent: Agent, known: dict[str, Agent], same_folder: list[_File]) -> None:
    if (other := known.get(agent.name)) and (
        (other.is_trusted and not agent.is_trusted) or any(it.path == other.path for it in same_folder)
    ):
        owner = code(other.path) if other.path else "a built-in agent"
        raise ToolError(f"{owner} has the name {code(agent.name)} too. Rename one of them")
    if agent.is_trusted:
        return
    if agent.name in (GENERAL.name, *ALIASES):
        raise ToolError(f"models use the name {code(agent.name)} for a built-in agent. Give it another")
    if (other := known.get(agent.name.removeprefix("agent-"))) and other.is_trusted:
        raise ToolError(f"{code(f'@{agent.name}')} calls the agent {code(other.name)}. Give it another name")


def _explorer() -> Agent:
    tools = ToolChoice(("read", "grep", "glob"), read_only=True)
    return Agent("explore", "Searches and reads the code. Read-only.", render("explore", __file__), tools)


def _folders(folders: list[Path], project: Project, problems: Problems) -> Iterator[list[_File]]:
    """The files of each folder of agents, in the order in which they replace each other."""
    yield [_File(path) for path in _walk(config_file().parent / "agents")]
    trusted = (_File(project.root / FOLDER / name, data) for name, data in sorted(project.files.items()))
    yield [it for it in trusted if it.path.is_relative_to(project.root / FOLDER / "agents") and is_agent_file(it.path)]
    for folder in (it / CLAUDE_FOLDER for it in folders):
        try:
            resolve_inside(folder, folders[0])
            yield [_File(path, project=folders[0]) for path in _walk(folder)]
        except (ToolError, OSError) as error:
            problems.left_out += [LeftOut(folder.name, folder, error)] if os.path.isdir(folder) else []


def _walk(top: Path) -> list[Path]:
    """At most one file more than the limit."""

    def paths() -> Iterator[Path]:
        for folder, folders, names in os.walk(top):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            yield from (Path(folder, name) for name in sorted(names))

    return list(islice(filter(is_agent_file, paths()), MAX_FILES + 1))


def is_agent_file(path: Path) -> bool:
    return path.suffix.lower() == ".md" and not path.name.startswith(".") and path.stem.lower() != "readme"
