"""Changes one setting in the user's config file, and keeps the rest as they wrote it."""

import codecs
import re
import tomllib
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, cast

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Table

from ..base.errors import UsageError
from .load import Layer, parse_config
from .places import config_file, locked, replace_file

MAX_KEY = 500  # characters
_GONE = uuid.uuid4().hex  # marks the heading of a table that is to go


def parse_key(key: str) -> list[str]:
    """A dotted key, as TOML has it."""
    path: list[str] = []
    with suppress(ValueError):
        node: Any = tomllib.loads(f"{key} = '{_GONE}'") if len(key) <= MAX_KEY else None
        while isinstance(node, dict) and len(table := cast(Layer, node)) == 1:
            [(name, node)] = table.items()
            path.append(name)
        if node == _GONE:
            return path
    raise UsageError(f'"{key[:100]}" is not a key. Write it as in TOML: providers.work.models."qwen2.5".temperature.')


def edit_config(path: Sequence[str], value: object, check: Callable[[Layer], None]) -> None:
    """None removes the setting. Nothing is written unless the whole result is right, and passes `check`."""
    file = config_file()
    with locked(file):
        data = file.read_bytes() if file.exists() else b""
        try:
            text = data.decode("utf-8-sig").replace("\r\n", "\n")
            document, wanted = tomlkit.parse(text), tomllib.loads(text)
            for table in (document, wanted):
                _put(table, path, value)
            text = re.sub(f"(?m)^.*{_GONE}.*\n?", "", tomlkit.dumps(document))
        except (ValueError, TOMLKitError, RecursionError) as error:
            raise UsageError(f"Cannot change {file}: {error}. It is as it was.") from None
        text = "\ufeff" * data.startswith(codecs.BOM_UTF8) + text.replace("\n", "\r\n" if b"\r\n" in data else "\n")
        layer = parse_config(file, text.encode(errors="replace"))
        if _pruned(layer) != _pruned(wanted):
            raise UsageError(f"The layout of {file} does not allow this change. Make it by hand.")
        check(layer)
        replace_file(file, text)


def _put(table: Any, path: Sequence[str], value: object) -> None:
    name, *rest = path
    if value is None and name not in table:
        return
    if rest:
        if name not in table:
            table[name] = {}
        if not isinstance(table[name], dict):
            raise ValueError(f"{name} is not a table")
        _put(table[name], rest, value)
    elif isinstance(table.get(name), Table) and isinstance(value, dict | None):
        # Key by key, since tomlkit would drop a table's comments with it, even those above the next table.
        for key in dict.fromkeys([*table[name], *cast(Layer, value or {})]):
            _put(table[name], [key], cast(Layer, value or {}).get(key))
        if value is None and name in table:
            table[name].comment(_GONE)
    elif value is None:
        del table[name]
    else:
        table[name] = value


def _pruned(layer: Layer) -> Layer:
    """An empty table says the same as none."""
    inner = {key: _pruned(cast(Layer, value)) if isinstance(value, dict) else value for key, value in layer.items()}
    return {key: value for key, value in inner.items() if value != {}}
