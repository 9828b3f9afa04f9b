"""Saves and deletes sources, in Galley's own folders only.

A change to a trusted .galley keeps it trusted. The new digest is computed from the content that was trusted and from
that one change, so trust never comes to cover a file that something else has written.
"""

import os
import re
from itertools import islice
from pathlib import Path

from ....tools.base import ToolError
from ....tools.durable import is_behind_link
from ....tools.paths import is_within
from ....tools.spelling import is_windows_device, real_path
from ...base.errors import UsageError
from ...config.places import config_file
from ...config.project import FOLDER, MAX_BYTES, MAX_FILES, Project
from ...config.project_setup import ProjectSetup
from ...config.saved_files import delete_file, refuse_hidden_keys, save_file
from ...config.user_files import find_file, read_text, reason_of
from .kinds import Kind
from .scope import Scope

MAX_NEW_NAME = 64  # Characters.
_PART = re.compile(r"[^\W_]([\w.-]*[^\W_])?")


def save(scope: Scope, kind: Kind, name: str, text: str) -> str | None:
    """Returns the id of the trash entry with the text that was replaced, if there was one."""
    refuse_hidden_keys(text)
    if scope.problem:
        raise UsageError(scope.problem)
    folder, existing = scope.own_folder(kind), scope.find(kind, name)
    path = existing.path if existing and is_within(existing.path, folder) else _new_path(folder, kind, name)
    try:
        parsed = kind.parse(name, path, read_text(path, text.encode()), scope.search)
    except ToolError as error:
        raise UsageError(f"The {kind.name} is not saved: {reason_of(error)}.") from None
    if parsed.casefold() != name.casefold():
        raise UsageError(f'The text would make a {kind.name} "{parsed}". Put `name: {name}` in its front matter.')
    root, real = _real_place(scope, kind, path)
    if real.is_symlink():
        raise UsageError(f"{path} is a link, and Galley writes through none. Delete it first, or use an editor.")
    if scope.project:
        _require_room(scope.project, path, text)
    content, trash_id = save_file(real, text, root, scope.data)
    if scope.project:
        top, files = root / FOLDER, scope.project.files
        names = [path.relative_to(top).as_posix(), *(it for it in files if real_path(top / it) == real)]
        _keep_trust(scope, files | dict.fromkeys(names, content))  # A link to the file has the new content too.
    return trash_id


def delete(scope: Scope, kind: Kind, name: str) -> str:
    """Returns the id of the trash entry. A skill goes there with all its files."""
    source = scope.require(kind, name)
    if not is_within(source.path, folder := scope.own_folder(kind)):
        advice = "To delete one of the user's own, give no cwd." if scope.project else "Delete it by hand."
        raise UsageError(f"{source.path} is not in {folder}, so it is not deleted. {advice}")
    root, real = _real_place(scope, kind, path := source.path.parent if kind.name == "skill" else source.path)
    trash_id = delete_file(real, root, scope.data)
    if scope.project:
        files = scope.project.files.items()
        _keep_trust(scope, {name: data for name, data in files if not is_within(root / FOLDER / name, path)})
    return trash_id


def _new_path(folder: Path, kind: Kind, name: str) -> Path:
    """It is in lower case, so that no two names share a file where letter case does not count."""
    parts = name.lower().split(":") if kind.name == "command" else [name.lower()]  # git:commit is git/commit.md.
    if len(name) > MAX_NEW_NAME or not all(map(_PART.fullmatch, parts)):
        raise UsageError(f"A name has up to {MAX_NEW_NAME} letters and digits, with `-`, `_` or `.` between them.")
    if any(map(is_windows_device, parts)):
        raise UsageError(f'"{name}" names a device on Windows, where no file can have that name. Choose another.')
    path = folder
    for part in kind.file.format("/".join(parts)).split("/"):
        path = find_file(path, part) or path / part
    if os.path.lexists(path):
        raise UsageError(
            f"{path} holds a {kind.name} that is listed under another name, or not at all. Use another name."
        )
    return path


def _real_place(scope: Scope, kind: Kind, path: Path) -> tuple[Path, Path]:
    """The folder that the trash lists the change under, and the path with no link among its folders."""
    folder = scope.own_folder(kind)
    if scope.project and scope.project.root / FOLDER == real_path(config_file().parent):
        raise UsageError(f"{folder.parent} is the user's own folder, and no project's. Give no cwd.")
    # The user may have made their folder a link. A project's links may be a stranger's.
    real_folder = folder if scope.project else real_path(folder)
    if is_behind_link(real := real_folder / path.relative_to(folder)):
        raise UsageError(f"A folder of {path} is a link, and Galley changes nothing through one. Use an editor.")
    return scope.project.root if scope.project else real_folder, real


def _require_room(project: Project, path: Path, text: str) -> None:
    """A .galley that is over its limits is ignored, with its deny rules."""
    top = project.root / FOLDER
    new = sum(not it.exists() for it in (path, *path.parents) if top in it.parents)
    size = sum(len(data) for name, data in project.files.items() if top / name != path) + 2 * len(text.encode())
    if len([*islice(top.rglob("*"), MAX_FILES + 1)]) + new > MAX_FILES or size > MAX_BYTES:
        raise UsageError(f"{top} would be over the limit of {MAX_FILES} files or {MAX_BYTES >> 20} MB.")


def _keep_trust(scope: Scope, files: dict[str, bytes]) -> None:
    """A .galley that had no files has no other content, so it is trusted too."""
    if (project := scope.project) and (scope.is_trusted or not project.files):
        ProjectSetup(Project(project.root, files), (), ()).trust(scope.data)
