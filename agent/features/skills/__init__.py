"""Skills. The system prompt lists them, and the model reads one with the `skill` tool, which exists only if any do."""

import asyncio
import os
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pydantic import BaseModel, Field

from ....prompts.builder import render
from ....tools.base import Access, Action, Tool, ToolContext, ToolError, ToolResult
from ....tools.output import Output
from ....tools.paths import display_path
from ....tools.secrets import Secrets
from ....tools.typed import TypedTool
from ...base.errors import suggest
from ...base.events import Listener, Notice
from ...base.text import bullets
from ...config import user_files
from ...config.places import config_file
from ...config.project import FOLDER, Project, folders_from_repo_root
from ...core.feature import Feature, Hook, Part, Phase, SessionContext, Turn
from ...permissions.policy import Policy
from ...permissions.verdict import ALLOW

MAIN_FILE = "SKILL.md"
PROJECT_FOLDERS = (".claude/skills", ".agents/skills")
MAX_SKILLS = 200
MAX_NAME, MAX_DESCRIPTION = 64, 1024  # Characters. These are the limits of the Agent Skills convention.
MAX_LISTED_FILES = 100


def setup(context: SessionContext) -> list[Part]:
    return [Skills(context.cwd, context.config.project, context.access.policy, context.emit, context.secrets)]


@dataclass(frozen=True)
class Skill:
    main: Path
    project: Path | None = None  # Its links must not lead out of this folder.
    trusted: dict[Path, bytes] | None = None  # For a skill in .galley: the files, as they were when trusted.

    def read(self, path: Path) -> str:
        if self.trusted is None:
            return user_files.read_text(user_files.resolve_inside(path, self.project))
        if path not in self.trusted:
            raise ToolError(f"{path} is not among the files that the user has trusted. Use one that the skill lists.")
        return user_files.read_text(path, self.trusted[path])

    def other_files(self, policy: Policy) -> list[str]:
        folder = self.main.parent
        paths = self.trusted or filter(os.path.isfile, folder.rglob("*"))
        others = (path for path in paths if path.is_relative_to(folder) and path != self.main)
        shown = (display_path(folder, path) for path in others if policy.restriction("read", path) == ALLOW)
        return sorted(islice((name for name in shown if not name.startswith(".")), MAX_LISTED_FILES))


class Args(BaseModel):
    name: str
    file: str | None = Field(None, description="Another of its files, relative to its folder")


class Skills(Hook):
    phase = Phase.CONTEXT

    def __init__(self, cwd: Path, project: Project, policy: Policy, emit: Listener, secrets: Secrets) -> None:
        self._policy, self._emit, self._secrets = policy, emit, secrets
        self._skills: dict[str, Skill] = {}
        self._descriptions: dict[str, str] = {}
        self._problems: list[str] = []
        self._tool: Tool | None = None
        # They are looked for while the user types.
        self._search = asyncio.create_task(asyncio.to_thread(self._discover, cwd, project))

    async def before_turn(self, turn: Turn) -> None:
        await asyncio.shield(self._search)
        while self._problems:
            self._emit(Notice(self._problems.pop(0)))

    async def system_prompt(self) -> str:
        await asyncio.shield(self._search)
        listing = bullets([f"{name}: {description}" for name, description in sorted(self._descriptions.items())])
        return listing and render("skills", __file__, skills=self._secrets.hide(listing))

    async def offer_tools(self, tools: list[Tool]) -> list[Tool]:
        await asyncio.shield(self._search)
        return [*tools, self._tool] if self._tool and all(tool.spec.name != "skill" for tool in tools) else tools

    def _discover(self, cwd: Path, project: Project) -> None:
        candidates = _candidates(cwd, project)
        if len(candidates) > MAX_SKILLS:
            self._problems.append(f"Of {len(candidates)} skills, only the nearest {MAX_SKILLS} are used.")
        for skill in candidates[-MAX_SKILLS:]:
            try:
                user_files.require_readable(
                    self._policy, skill.main, user_files.resolve_inside(skill.main, skill.project)
                )
                fields, _ = user_files.split_front_matter(skill.read(skill.main))
                if not fields.get("description"):
                    raise ToolError("its front matter needs a `description` that says when to use the skill")
            except (ToolError, OSError) as error:
                self._problems.append(user_files.left_out_message(skill.main, error))
            else:
                name = (fields.get("name") or display_path(skill.main.parents[1], skill.main.parent))[:MAX_NAME]
                self._skills[name], self._descriptions[name] = skill, fields["description"][:MAX_DESCRIPTION]
        if self._skills:
            self._tool = TypedTool("skill", "read", Args, self._prepare)

    async def _prepare(self, args: Args, context: ToolContext) -> Action:
        if not (skill := self._skills.get(args.name)):
            raise ToolError(f'There is no skill "{args.name}". {suggest(args.name, self._skills)}')
        folder = skill.main.parent
        path = Path(os.path.normpath(folder / args.file)) if args.file else skill.main
        if not path.is_relative_to(folder):
            raise ToolError(f"{args.file} is not in this skill's folder. Use read for other files.")

        def read() -> str:
            text = skill.read(path)
            others = skill.other_files(self._policy) if path == skill.main else []
            return render("skill_files", __file__, text=text, folder=folder, files=bullets(others)) if others else text

        async def run(_: Output) -> ToolResult:
            return ToolResult(await asyncio.to_thread(read))

        # A skill is read without a question even outside the session's folders, unless an ask or deny rule names it.
        names = {path, user_files.resolve_inside(path, skill.project)}
        ruled = tuple(Access("read", str(name)) for name in names if self._policy.restriction("read", name) != ALLOW)
        return Action(f"Read {display_path(folder, path)} of the skill {args.name}", ruled, run)


def _candidates(cwd: Path, project: Project) -> list[Skill]:
    """Those nearest to the cwd come last, so that they replace others of the same name."""
    folders = folders_from_repo_root(cwd)
    in_project = [(folder / name, folders[0]) for folder in folders for name in PROJECT_FOLDERS]
    on_disk = [
        Skill(main, top)
        for parent, top in [(config_file().parent / "skills", None), *in_project]
        for folder in user_files.list_folder(parent)
        if (main := user_files.find_file(folder, MAIN_FILE))
    ]
    trusted = {project.root / FOLDER / name: data for name, data in sorted(project.files.items())}
    parent = project.root / FOLDER / "skills"
    mains = (path for path in trusted if path.parents[1] == parent and path.name.lower() == MAIN_FILE.lower())
    return [*on_disk, *(Skill(main, trusted=trusted) for main in mains)]


FEATURE = Feature(setup)
