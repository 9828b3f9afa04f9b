"""Saves and deletes the user's own recipes. What was there goes to the trash."""

from pathlib import Path

from ....tools.base import ToolError
from ....tools.paths import resolve
from ....tools.spelling import is_windows_device, real_path
from ...base.errors import StoreError, UsageError
from ...config.saved_files import delete_file, refuse_hidden_keys, save_file
from ...config.user_files import reason_of
from . import own_folder, own_recipes
from .files import check_name, own_recipe, read_recipe


def save_recipe(name: str, text: str, data_folder: Path) -> tuple[Path, str | None]:
    """Returns its file, and the id of the trash entry with the text that it replaced. An invalid one is not written."""
    refuse_hidden_keys(text)
    if not (path := own_recipes().get(check_name(name))):
        if is_windows_device(name):
            raise UsageError(f'"{name}" cannot name a recipe, because Windows has a device of that name.')
        path = own_folder() / f"{check_name(name)}.yaml"
    read_recipe(path, text.encode())
    try:
        real = resolve(path.parent, str(path))  # Dotfile managers make the file a link, which has to stay one.
    except ToolError as error:
        raise StoreError(f"Cannot save {path}: {reason_of(error)}.") from None
    _, trash_id = save_file(real, text, real.parent, data_folder, new_mode=0o600)  # It may hold a server's key.
    return path, trash_id


def delete_recipe(name: str, data_folder: Path) -> str:
    """Returns the id of the trash entry."""
    folder = real_path(own_folder())
    return delete_file(folder / own_recipe(name).name, folder, data_folder)
