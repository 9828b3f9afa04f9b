"""The diagnostic log: a private file of warnings and tracebacks, with keys hidden. GALLEY_LOG adds more detail."""

import logging
import os
import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, cast
from weakref import WeakSet

from ..tools.secrets import HIDDEN, Secrets
from .base.errors import StoreError, suggest

WIRE = logging.DEBUG - 1
LEVELS = {"debug": logging.DEBUG, "wire": WIRE}
MAX_FILE = 10 << 20  # Bytes. One older file is kept as well.
MAX_RECORD = 1 << 20  # Characters.
SECRET_FIELD = re.compile(r"(^env|^headers|key|token|secret|password|authorization)$", re.IGNORECASE)

logger = logging.getLogger("galley")
_from_clients = Secrets()  # Values from ACP messages that look like keys. Only this log hides them.
_secrets = WeakSet([_from_clients])  # Held weakly, so that a session's secrets are freed with it.
_secrets_lock = threading.Lock()  # Any thread may log.


def start_logging(tell: Callable[[str], None]) -> None:
    """The file is not created until something is logged. `tell` is given one line for each warning or error."""
    # Libraries log only warnings and errors, because their debug messages include request headers.
    logging.basicConfig(handlers=[_Handler(tell)], format="%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s")
    logging.addLevelName(WIRE, "WIRE")
    threading.excepthook = lambda failure: logger.error("A thread failed", exc_info=failure.exc_value)
    if (level := os.environ.get("GALLEY_LOG", "").strip().lower()) in LEVELS:
        logger.setLevel(LEVELS[level])
    elif level:
        tell(f'galley: GALLEY_LOG is ignored, because "{level}" is not known. {suggest(level, LEVELS)}')


def keep_out_of_log(secrets: Secrets) -> None:
    with _secrets_lock:
        _secrets.add(secrets)


def log_message(direction: Literal["received", "sent"], message: dict[str, Any]) -> None:
    """Transports call this with each ACP message."""
    if logger.isEnabledFor(WIRE):
        from .base.jsonl import to_text

        try:
            logger.log(WIRE, "%s %s", direction, to_text(_without_keys(message)))
        except RecursionError:
            logger.log(WIRE, "%s a message that is nested too deeply to log", direction)
    elif logger.isEnabledFor(logging.DEBUG) and "id" in message:
        logger.debug("%s #%s %s", direction, message["id"], message.get("method") or message.get("error") or "result")


def _without_keys(value: object, field: str = "", secret: bool = False, in_server: bool = False) -> object:
    """`secret` and `in_server` say that the value is inside a secret field, or inside an MCP server's settings."""
    secret = secret or bool(SECRET_FIELD.search(field))
    in_server = in_server or field == "mcpServers"
    match value:
        case dict():
            items = cast(dict[str, object], value).items()
            return {name: _without_keys(item, name, secret, in_server) for name, item in items}
        case list() | tuple():
            return [_without_keys(item, field, secret, in_server) for item in cast(list[object], value)]
        case str() if secret and field != "name":  # ACP lists variables and headers as {"name": ..., "value": ...}.
            for key in (value, value.split(" ", 1)[-1]):  # A server may quote it later, with or without a "Bearer".
                _from_clients.add(None, key)
            return HIDDEN
        case str() if in_server and field == "args":
            return HIDDEN
        case str() if field == "baseUrl" or (in_server and field == "url"):
            return re.sub(r"(?s)^(\w+://)?(?:.*@)?([^/?#]*).*", r"\1\2/…", value)  # Keep only scheme and host.
        case str():
            return _hide(value)
        case _:
            return value


def _hide(text: str) -> str:
    with _secrets_lock:
        known = list(_secrets)
    for secrets in known:
        text = secrets.hide(text)
    return text


class _Handler(logging.Handler):
    def __init__(self, tell: Callable[[str], None]) -> None:
        super().__init__()
        self._tell = tell

    def emit(self, record: logging.LogRecord) -> None:
        from .config.places import log_file

        try:
            _append(log_file(), _hide(self.format(record))[:MAX_RECORD])
            where = f"The traceback is in {log_file()}."
        except StoreError as error:
            where = str(error)
        if record.levelno >= logging.WARNING:
            line = _first_line(record.getMessage())
            if record.exc_info and (cause := record.exc_info[1]):
                line += f": {type(cause).__name__}: {_first_line(str(cause)).rstrip('.')}. {where}"
            self._tell(f"galley: {line}")


def _first_line(text: str) -> str:
    return _hide(text).partition("\n")[0]


def _append(path: Path, text: str) -> None:
    from .config.places import locked

    line = f"{text}\n".encode(errors="replace")
    with locked(path):  # The file is opened for each record, because another process may have rotated it.
        if path.exists() and path.stat().st_size + len(line) > MAX_FILE:
            path.replace(path.with_suffix(".old.log"))
        with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(line)
