from pathlib import Path

from ..base.errors import UsageError
from ..base.text import escape_controls
from ..config.places import data_folder
from ..config.project_setup import ProjectSetup
from ..config.trust_summary import summary
from .flags import absolute_folder
from .terminal.streams import print_err, print_out


def trust(folder: Path | None = None, /, *, show: bool = False, revoke: bool = False) -> None:
    """Trust a project's .galley folder, its settings in .claude and its .mcp.json, until they change.

    Args:
        folder: The project's folder, if not the current one.
        show: Only show what trust would turn on.
        revoke: Stop trusting the project.
    """
    if show and revoke:
        raise UsageError("Give either --show or --revoke.")
    if not ((cwd := absolute_folder(folder)).is_dir() or revoke):
        raise UsageError(f"There is no folder {cwd}. Give the project's folder.")
    setup, data = ProjectSetup.find(cwd), data_folder()
    for warning in setup.problems:
        print_err(escape_controls(warning))
    if revoke:
        setup.revoke(data)
        print_out(f"{cwd} is not trusted.")
        return
    text = summary(setup)  # It raises if the config is invalid, which would otherwise fail every session.
    if show:
        state = "It is trusted." if setup.is_trusted(data) else "To turn this on, run `galley trust`."
        print_out(f"{text}\n\n{state if setup.needs_trust else 'Nothing here needs trust.'}".lstrip())
    elif setup.needs_trust:
        setup.trust(data)
        print_out(f"Trusted, until any of this changes:\n\n{text}")
    else:
        raise UsageError(f"There is nothing to trust: no settings in {cwd} allow or run anything.")
