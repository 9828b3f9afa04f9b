"""Finds the skills of a session, and reads their files."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from ....tools.base import ToolError
from ....tools.paths import display_path
from ...base.text import shorten
from ...config import user_files
from ...config.places import config_file
from ...config.project import FOLDER, Project
from ...config.user_files import flag_field, text_field
from ...permissions.policy import Policy
from ...permissions.verdict import ALLOW
from ..command_files.file import NAME, CommandFile, claude_variables
from .search import LeftOut, Problems, Search

MAIN_FILE = "SKILL.md"
HOME_FOLDER = "~/.agents/skills"
PROJECT_FOLDERS = (".claude/skills", ".agents/skills")
MAX_SKILLS = 200
MAX_NAME, MAX_DESCRIPTION = 64, 1024  # Characters. These are the limits of the Agent Skills convention.
MAX_CHARACTERS = 400_000  # Of a file that the model is given whole.
MAX_LISTED_FILES = 100


@dataclass(frozen=True)
class SkillFolder:
    main: Path
    owner: Path  # The folder of the project that it is for.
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


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    files: SkillFolder
    variables: Mapping[str, str]
    is_for_model: bool  # If not, the model may read it only once the user has called it.
    command: CommandFile | None  # None if the user cannot call it.


@dataclass
class Found:
    skills: dict[str, Skill] = field(default_factory=dict[str, Skill])
    problems: Problems = field(default_factory=Problems)


def find_skills(search: Search) -> Found:
    found, candidates = Found(), _candidates(search.folders, search.project)
    if len(candidates) > MAX_SKILLS:
        found.problems.limits.append(f"Of {len(candidates)} skills, only the nearest {MAX_SKILLS} are used.")
    for files in candidates[-MAX_SKILLS:]:
        try:
            user_files.require_readable(search.policy, files.main, user_files.resolve_inside(files.main, files.project))
            skill = parse_skill(files, files.read(files.main), search)
            found.skills[skill.name] = skill
        except (ToolError, OSError) as error:
            found.problems.left_out.append(LeftOut(files.main.parent.name, files.main, error))
    return found


def parse_skill(files: SkillFolder, text: str, search: Search) -> Skill:
    if len(text) > MAX_CHARACTERS:
        raise ToolError(f"it is past the limit of {MAX_CHARACTERS:,} characters. Move parts to other files")
    fields, body = user_files.parse_front_matter(search.secrets.hide(text), user_files.quote_loose_values)
    folder, folders = files.main.parent, search.folders
    name = (text_field(fields, "name") or display_path(folder.parent, folder))[:MAX_NAME]
    if not (description := text_field(fields, "description") or shorten(body.lstrip("# "))):
        raise ToolError("its front matter needs a `description` that says when to use the skill")
    description = f"{description} {text_field(fields, 'when_to_use')}".strip()[:MAX_DESCRIPTION]
    variables = claude_variables(files.owner, search.session_id) | {"CLAUDE_SKILL_DIR": str(folder)}
    command = None
    if body and flag_field(fields, "user-invocable") is not False and (words := NAME.findall(name.lower())):
        limit = folders[0] if files.project or files.trusted else None
        command = CommandFile.of("-".join(words), fields, body, limit, (folder, folders[-1], files.owner), variables)
    return Skill(name, description, files, variables, not flag_field(fields, "disable-model-invocation"), command)


def _candidates(folders: list[Path], project: Project) -> list[SkillFolder]:
    """Those nearest to the cwd come last, so that they replace others of the same name."""
    own = (Path(os.path.expanduser(HOME_FOLDER)), config_file().parent / "skills")
    parents = [
        *((parent, folders[0], None) for parent in own),
        *((folder / name, folder, folders[0]) for folder in folders for name in PROJECT_FOLDERS),
    ]
    on_disk = [
        SkillFolder(main, owner, top)
        for parent, owner, top in parents
        for folder in user_files.list_folder(parent)
        if (main := user_files.find_file(folder, MAIN_FILE))
    ]
    trusted = {project.root / FOLDER / name: data for name, data in sorted(project.files.items())}
    parent = project.root / FOLDER / "skills"
    mains = (path for path in trusted if path.parents[1] == parent and path.name.lower() == MAIN_FILE.lower())
    return [*on_disk, *(SkillFolder(main, project.root, trusted=trusted) for main in mains)]
