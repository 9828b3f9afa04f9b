from pathlib import Path

from ..base.errors import UsageError
from ..config.load import project_layer
from ..config.places import data_folder
from ..config.project import FOLDER, Project, ProjectDecisions
from .flags import absolute_folder
from .terminal.streams import print_out


def trust(folder: Path | None = None, /, *, revoke: bool = False) -> None:
    """Trust the files in a project's .galley folder, until any of them changes.

    Args:
        folder: The project's folder, if not the current one.
        revoke: Stop trusting the project.
    """
    project = Project.find(absolute_folder(folder))
    if not revoke:
        if not project.files:
            raise UsageError(f"There is nothing to trust: {project.root} has no files in {FOLDER}.")
        project_layer(project)  # Raises if the config is invalid, which would otherwise fail every session.
    for file in (ProjectDecisions(data_folder(), project.root), *(project.trusting(data_folder()) if revoke else ())):
        with file.edit() as decisions:
            decisions.trusted = None if revoke else project.digest
    if revoke:
        print_out(f"{project.root / FOLDER} is not trusted.")
    else:
        print_out(f"Trusted, until any of them changes, in {project.root / FOLDER}: {', '.join(sorted(project.files))}")
