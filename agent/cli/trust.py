"""galley trust"""

from pathlib import Path

from ..base.errors import UsageError
from ..config.load import project_layer
from ..config.places import data_folder
from ..config.project import FOLDER, Project, ProjectDecisions
from .flags import absolute_folder
from .terminal.streams import answer


def trust(folder: Path | None = None, /, *, revoke: bool = False) -> None:
    """Let a project's .galley folder apply, as it is now. It can allow and start commands, so read it first.

    Args:
        folder: The project, if not the current folder.
        revoke: Take the trust back.
    """
    project = Project.find(absolute_folder(folder))
    if not revoke:
        if not project.files:
            raise UsageError(f"There is nothing to trust: {project.root} has no files in {FOLDER}.")
        project_layer(project)  # A mistake is better reported now than in every session.
    with ProjectDecisions(data_folder(), project.root).edit() as decisions:
        decisions.trusted = None if revoke else project.digest
    if revoke:
        answer(f"{project.root / FOLDER} is not trusted.")
    else:
        answer(f"Trusted, until any of them changes, in {project.root / FOLDER}: {', '.join(sorted(project.files))}")
