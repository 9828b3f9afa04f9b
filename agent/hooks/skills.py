"""Skills are listed in the system prompt, and read through a tool that exists only where there are any."""

import asyncio
import os
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pydantic import BaseModel, Field

from ...prompts.builder import render
from ...tools.base import Access, Action, ToolContext, ToolError, ToolResult
from ...tools.output import Output
from ...tools.paths import display_path
from ...tools.typed import TypedTool
from ..config.places import config_file
from ..config.project import FOLDER, folders_to
from ..errors import suggest
from ..events import Notice
from ..markdown import bullets
from ..permissions.policy import Policy
from ..permissions.verdict import ALLOW
from ..turn import Kit, Turn
from .briefing import Briefer
from .guidance import children, find, follow, left_out, require_readable, split_front_matter, text_of

MAIN_FILE = "SKILL.md"
IN_PROJECTS = (".claude/skills", ".agents/skills")
MAX_SKILLS = 200
MAX_NAME, MAX_DESCRIPTION = 64, 1024  # characters, as the convention has them
MAX_LISTED_FILES = 100


@dataclass(frozen=True)
class Skill:
    main: Path
    project: Path | None = None  # which its links must not leave
    trusted: dict[Path, bytes] | None = None  # for one in .galley, the files as the user trusted them

    def read(self, path: Path) -> str:
        if self.trusted is None:
            return text_of(follow(path, self.project))
        if path not in self.trusted:
            raise ToolError(f"{path} is not among the files that the user has trusted. Use one that the skill lists.")
        return text_of(path, self.trusted[path])

    def other_files(self, policy: Policy) -> list[str]:
        folder = self.main.parent
        paths = self.trusted or filter(os.path.isfile, folder.rglob("*"))
        others = (path for path in paths if path.is_relative_to(folder) and path != self.main)
        shown = (display_path(folder, path) for path in others if policy.objection("read", path) == ALLOW)
        return sorted(islice((name for name in shown if not name.startswith(".")), MAX_LISTED_FILES))


class Args(BaseModel):
    name: str
    file: str | None = Field(None, description="Another of its files, relative to its folder")


class Skills(Briefer):
    def __init__(self, kit: Kit) -> None:
        self._policy = kit.policy
        self._skills: dict[str, Skill] = {}
        self._descriptions: dict[str, str] = {}
        self._problems: list[str] = []
        # Looked up while the user types.
        self._search = asyncio.create_task(asyncio.to_thread(self._discover, kit))

    async def before_turn(self, turn: Turn) -> None:
        await asyncio.shield(self._search)
        while self._problems:
            turn.kit.emit(Notice(self._problems.pop(0)))
        if self._skills and "skill" not in turn.kit.tools:
            turn.kit.add(TypedTool("skill", "read", Args, self._prepare, render("skill_tool")))

    async def brief(self, kit: Kit) -> str:
        listing = bullets([f"{name}: {description}" for name, description in sorted(self._descriptions.items())])
        return listing and render("skills", skills=kit.secrets.hide(listing))

    def _discover(self, kit: Kit) -> None:
        candidates = _candidates(kit)
        if len(candidates) > MAX_SKILLS:
            self._problems.append(f"Of {len(candidates)} skills, only the nearest {MAX_SKILLS} are used.")
        for skill in candidates[-MAX_SKILLS:]:
            try:
                require_readable(self._policy, skill.main, follow(skill.main, skill.project))
                fields, _ = split_front_matter(skill.read(skill.main))
                if not fields.get("description"):
                    raise ToolError("its front matter needs a `description` that says when to use the skill")
            except (ToolError, OSError) as error:
                self._problems.append(left_out(skill.main, error))
            else:
                name = (fields.get("name") or display_path(skill.main.parents[1], skill.main.parent))[:MAX_NAME]
                self._skills[name], self._descriptions[name] = skill, fields["description"][:MAX_DESCRIPTION]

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
            return render("skill_files", text=text, folder=folder, files=bullets(others)) if others else text

        async def run(_: Output) -> ToolResult:
            return ToolResult(await asyncio.to_thread(read))

        # A skill may lie outside the roots and still needs no question, unless a rule names the file.
        names = {path, follow(path, skill.project)}
        ruled = tuple(Access("read", str(name)) for name in names if self._policy.objection("read", name) != ALLOW)
        return Action(f"Read {display_path(folder, path)} of the skill {args.name}", ruled, run)


def _candidates(kit: Kit) -> list[Skill]:
    """The nearest come last, and replace others of their name."""
    folders, project = folders_to(kit.cwd), kit.setup.project
    shelves = [(folder / name, folders[0]) for folder in folders for name in IN_PROJECTS]
    on_disk = [
        Skill(main, top)
        for shelf, top in [(config_file().parent / "skills", None), *shelves]
        for folder in children(shelf)
        if (main := find(folder, MAIN_FILE))
    ]
    trusted = {project.root / FOLDER / name: data for name, data in sorted(project.files.items())}
    shelf = project.root / FOLDER / "skills"
    mains = (path for path in trusted if path.parents[1] == shelf and path.name.lower() == MAIN_FILE.lower())
    return [*on_disk, *(Skill(main, trusted=trusted) for main in mains)]
