"""Saves and deletes a file of the user's for a client. What was there goes to the trash."""

from contextlib import suppress
from pathlib import Path

from ...tools.approved import ApprovedWrites
from ...tools.base import ToolError
from ...tools.durable import write_whole
from ...tools.secrets import HIDDEN
from ...tools.syncing import sync
from ...tools.text import TextFile
from ...tools.trash import Trash
from ...tools.workspace import disk
from ..base.errors import StoreError, UsageError
from .user_files import reason_of


def refuse_hidden_keys(text: str) -> None:
    if HIDDEN in text:
        raise UsageError(f"The text holds {HIDDEN}, which would replace a key. Take that out, or edit the file itself.")


def save_file(path: Path, text: str, root: Path, data: Path, new_mode: int = 0o666) -> tuple[bytes, str | None]:
    """Replace the file atomically. Returns its new content, and the id of the trash entry with its old one, if any.

    `path` must have no link in it, and be inside `root`. A file that was there keeps its permissions.
    """
    batch, content = Trash(data).batch("save"), text.encode()
    try:
        if old := disk.read(path) if path.exists() else None:
            with suppress(ToolError):  # A file that was not text has no BOM or line endings to keep.
                content = TextFile(path.name, old.data).rewrite(text)
            if content == old.data:
                return content, None
            batch.copy(root, path)
        ApprovedWrites(data).announce([path])
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, content, 0o600 if old else new_mode)
        if old and old.mode is not None:
            path.chmod(old.mode)
        sync(*path.parents)
    except OSError as error:
        raise StoreError(f"Cannot save {path}: {reason_of(error)}.") from error
    return content, old and batch.id


def delete_file(path: Path, root: Path, data: Path) -> str:
    """Move the file, folder or link to the trash, and return the entry's id."""
    batch = Trash(data).batch("delete")
    try:
        batch.take(root, path)
    except OSError as error:
        raise StoreError(f"Cannot delete {path}: {reason_of(error)}.") from error
    return batch.id
