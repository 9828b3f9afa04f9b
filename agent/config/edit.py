"""Changes settings in the user's config file, and keeps the rest as they wrote it."""

import codecs
import json
import re
import tomllib
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, cast

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array, Table

from ...tools.secrets import HIDDEN, Secrets
from ..base.errors import UsageError
from .credentials import Keys
from .load import Layer, parse_config
from .models import Models
from .places import config_file, locked, replace_file
from .settings import Settings

MAX_KEY = 500  # Characters.
_MARKER = uuid.uuid4().hex  # Text that no key or config file contains.


def parse_key(key: str) -> list[str]:
    """Splits a dotted TOML key into its names, by letting the TOML parser assign a marker to it."""
    path: list[str] = []
    with suppress(ValueError):
        node: Any = tomllib.loads(f"{key} = '{_MARKER}'") if len(key) <= MAX_KEY else None
        while isinstance(node, dict) and len(table := cast(Layer, node)) == 1:
            [(name, node)] = table.items()
            path.append(name)
        if node == _MARKER:
            return path
    raise UsageError(f'"{key[:100]}" is not a key. Write it as in TOML: providers.work.models."qwen2.5".temperature.')


def edit_config(path: Sequence[str], value: object, check: Callable[[Layer], None]) -> None:
    """A value of None removes the setting. Nothing is written unless the new config is valid, and passes `check`."""
    _rewrite(lambda table: _set(table, path, value), check)


def change_setting(
    path: Sequence[str], value: object, keys: Keys, check: Callable[[Settings], None] = lambda settings: None
) -> None:
    """`edit_config` for a value from a client. `check` is given the settings as they would be after the change."""
    if HIDDEN in json.dumps(value):
        raise UsageError(f"The value holds {HIDDEN}, which would replace a secret. Set only the keys that change.")

    def check_models(layer: Layer) -> None:
        check(settings := Settings.model_validate(layer))
        models = Models(settings, Secrets(), keys)
        for name in filter(None, [settings.model, *settings.fallback]):
            models.describe(name)  # No session would open if this failed.

    edit_config(path, value, check_models)


def add_to_config(values: Mapping[tuple[str, ...], object]) -> None:
    """Adds them all in one step. A setting that is there stays as it is, but a list gains the items that it lacks."""

    def add_all(table: Any) -> None:
        for path, value in values.items():
            _add(table, path, value)

    _rewrite(add_all, check=lambda _: None)


def stored_config() -> Layer:
    """What the user's config file says, without the defaults and the environment."""
    file = config_file()
    return parse_config(file, file.read_bytes()) if file.exists() else {}


def _rewrite(change: Callable[[Any], None], check: Callable[[Layer], None]) -> None:
    file = config_file()
    with locked(file):
        data = file.read_bytes() if file.exists() else b""
        try:
            text = data.decode("utf-8-sig").replace("\r\n", "\n")
            # The change is made to plain data too, to check below that tomlkit's text means the same.
            document, wanted = tomlkit.parse(text), tomllib.loads(text)
            for table in (document, wanted):
                change(table)
            text = re.sub(f"(?m)^.*{_MARKER}.*\n?", "", tomlkit.dumps(document))
        except (ValueError, TOMLKitError, RecursionError) as error:
            raise UsageError(f"Cannot change {file}: {error}. The file is unchanged.") from None
        text = "\ufeff" * data.startswith(codecs.BOM_UTF8) + text.replace("\n", "\r\n" if b"\r\n" in data else "\n")
        layer = parse_config(file, text.encode(errors="replace"))
        if _without_empty_tables(layer) != _without_empty_tables(wanted):
            raise UsageError(f"Cannot make this change and keep the layout of {file}. Edit the file by hand.")
        check(layer)
        replace_file(file, text)


def _set(table: Any, path: Sequence[str], value: object) -> None:
    name, *rest = path
    if value is None and name not in table:
        return
    if rest:
        _set(_inner_table(table, name), rest, value)
    elif isinstance(table.get(name), Table) and isinstance(value, dict | None):
        # Change it key by key: tomlkit drops a table's comments with the table, even those above the next one.
        for key in dict.fromkeys([*table[name], *cast(Layer, value or {})]):
            _set(table[name], [key], cast(Layer, value or {}).get(key))
        if value is None and name in table:
            table[name].comment(_MARKER)  # `_rewrite` then removes the line of this heading.
    elif value is None:
        del table[name]
    else:
        table[name] = value


def _add(table: Any, path: Sequence[str], value: object) -> None:
    name, *rest = path
    if rest:
        _add(_inner_table(table, name), rest, value)
        return
    if name not in table:
        table[name] = value
    elif isinstance(value, list) and isinstance(table[name], list):
        present = list(table[name])
        for item in cast(list[object], value):
            if item not in present:
                table[name].append(item)
    else:
        return
    if isinstance(items := table[name], Array) and len(items) > 1:
        items.multiline(True)


def _inner_table(table: Any, name: str) -> Any:
    """It is added if it is missing."""
    if name not in table:
        table[name] = {}
    if not isinstance(table[name], dict):
        raise ValueError(f"{name} is not a table")
    return table[name]


def _without_empty_tables(layer: Layer) -> Layer:
    inner = {key: _without_empty_tables(cast(Layer, it)) if isinstance(it, dict) else it for key, it in layer.items()}
    return {key: value for key, value in inner.items() if value != {}}
