from typing import Annotated

from cyclopts import App, Parameter

from ...tools.trash import Trash
from ..config.places import data_folder
from ..features.trash import details, find, outcome, row
from . import ExitCode
from .terminal.streams import print_err, print_out

trash = App("trash")


@trash.command(name="list")
def list_(entry_id: Annotated[str | None, Parameter(name="ID")] = None, /) -> None:
    """List the entries from every folder, the latest first.

    Args:
        entry_id: List the files of this entry instead. Any unique start of its id will do.
    """
    store = Trash(data_folder())
    if entry_id is not None:
        print_out("\n".join(details(find(store, entry_id))))
        return
    if warning := store.check_size():
        print_err(warning)
    if entries := store.entries():
        print_out("\n".join(map(row, entries)))
    else:
        print_err("The trash is empty.")


@trash.command
def restore(entry_id: Annotated[str, Parameter(name="ID")], /) -> int:
    """Put an entry's files back where they were. A file that is in the way goes to the trash.

    Args:
        entry_id: The entry's id, as `galley trash list` shows it, or any unique start of it.
    """
    store = Trash(data_folder())
    result = store.restore(find(store, entry_id))
    print_out("\n".join(outcome(result)))
    return ExitCode.FAILED if result.left else ExitCode.DONE
