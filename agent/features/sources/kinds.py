"""What differs between skills, agents and commands: where they are, and how they are found and checked."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ....tools.base import ToolError
from ...config.user_files import reason_of
from ...core.parts import RESERVED_COMMANDS
from ...core.sources import agents, commands, skills
from ...core.sources.agent_file import parse_agent
from ...core.sources.search import Problems, Search

KindName = Literal["skill", "agent", "command"]
RESERVED = "a built-in command has its name. Give it another"


@dataclass(frozen=True)
class Source:
    name: str
    path: Path
    description: str = ""
    error: str | None = None  # Why a session leaves it out.


@dataclass(frozen=True)
class Listing:
    sources: list[Source]
    warnings: list[str]

    @classmethod
    def of(cls, usable: list[Source], *problems: Problems) -> "Listing":
        broken = [Source(it.name, it.path, error=reason_of(it.error)) for each in problems for it in each.left_out]
        return cls([*usable, *broken], [limit for each in problems for limit in each.limits])


@dataclass(frozen=True)
class Kind:
    name: KindName
    folder: str  # Beside the user's config, and in a project's .galley.
    file: str  # The path of a new source in that folder, with {} for its name.
    find: Callable[[Search], Listing]
    # Given a name, a path and a text, it returns the name that a session would give them, or raises a ToolError.
    parse: Callable[[str, Path, str, Search], str]
    shared_in_project: tuple[str, ...]  # The folders of other agents, which are only read.
    shared_in_home: tuple[str, ...] = ()


def _find_skills(search: Search) -> Listing:
    found = skills.find_skills(search)
    return Listing.of([Source(it.name, it.files.main, it.description) for it in found.skills.values()], found.problems)


def _parse_skill(name: str, path: Path, text: str, search: Search) -> str:
    return skills.parse_skill(skills.SkillFolder(path, search.project.root), text, search).name


def _find_agents(search: Search) -> Listing:
    found = agents.find_agents(search)
    return Listing.of(
        [Source(it.name, it.path, it.description) for it in found.agents.values() if it.path], found.problems
    )


def _parse_agent(name: str, path: Path, text: str, search: Search) -> str:
    if not agents.is_agent_file(path):
        raise ToolError(f"{path.name} is not read as an agent. Give it another name")
    return parse_agent(path, search.secrets.hide(text), is_trusted=True).name


def _find_commands(search: Search) -> Listing:
    own, of_claude = commands.find_own_commands(search), commands.find_claude_commands(search)
    sources = [Source(it.name, path, it.description) for path, it in own.commands.items()]
    sources = [replace(it, error=RESERVED) if it.name in RESERVED_COMMANDS else it for it in sources]
    taken = {*RESERVED_COMMANDS, *(it.name for it in sources)}
    for path, it in of_claude.commands.items():
        sources.append(Source(f"project:{it.name}" if it.name in taken else it.name, path, it.description))
    return Listing.of(sources, own.problems, of_claude.problems)


def _parse_command(name: str, path: Path, text: str, search: Search) -> str:
    if name.lower() in RESERVED_COMMANDS:
        raise ToolError(RESERVED)
    return commands.parse_own_command(name, text, False, search).name


KINDS: dict[KindName, Kind] = {
    "skill": Kind(
        "skill",
        "skills",
        f"{{}}/{skills.MAIN_FILE}",
        _find_skills,
        _parse_skill,
        skills.PROJECT_FOLDERS,
        (skills.HOME_FOLDER,),
    ),
    "agent": Kind("agent", "agents", "{}.md", _find_agents, _parse_agent, (agents.CLAUDE_FOLDER,)),
    "command": Kind("command", "commands", "{}.md", _find_commands, _parse_command, (commands.CLAUDE_FOLDER,)),
}
