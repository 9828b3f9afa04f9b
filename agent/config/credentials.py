"""The keys that `galley login` stores: in the system keyring or, where there is none, in a private file."""

import json
import threading
import time
import uuid
from collections.abc import Callable, Generator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict

from ...providers.model import Endpoint
from ..base.errors import StoreError
from .places import data_folder, locked, replace_file

SERVICE = "galley"
READ_TIMEOUT = 3  # Seconds. It is short because reading the keyring blocks every session of the process.
WRITE_TIMEOUT = 30  # Seconds, enough for the user to type the keyring's password.

T = TypeVar("T")


class Credentials(BaseModel):
    model_config = ConfigDict(defer_build=True, extra="allow")

    version: Literal[1] = 1
    keys: dict[str, str] = {}
    keyring: dict[str, str] = {}  # Each provider's account. Every login makes a new one, so no cached key is stale.

    @property
    def providers(self) -> list[str]:
        return sorted(self.keys | self.keyring)


class Keys:
    """The stored keys, including other processes' changes, and the providers that the ACP client set or disabled."""

    def __init__(self, data: Path | None = None) -> None:
        self.path = (data or data_folder()) / "credentials.json"
        self.client_endpoints: dict[str, Endpoint] = {}  # They replace the configured providers of the same names.
        self.disabled: set[str] = set()
        self._lookups: dict[str, _KeyringCall[str | None]] = {}
        self._last_read: tuple[tuple[int, ...], Credentials] | None = None

    def stored(self) -> Credentials:
        """The file is read again only if it has changed, because every step calls this several times."""
        try:
            status = self.path.stat()
            stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        except FileNotFoundError:
            stamp = ()
        except OSError:
            return self._read()
        if not self._last_read or self._last_read[0] != stamp:
            self._last_read = stamp, self._read()
        return self._last_read[1]

    def get(self, provider: str) -> str | None:
        stored = self.stored()
        if not (account := stored.keyring.get(provider)):
            return stored.keys.get(provider)
        if account not in self._lookups or self._lookups[account].found_nothing:
            self._lookups[account] = _KeyringCall(lambda ring: ring.get_password(SERVICE, account), READ_TIMEOUT)
        return self._lookups[account].result()

    def store(self, provider: str, key: str, *, in_file: bool = False) -> bool:
        """Returns True if the key was stored in the keyring, and False if in the file."""
        account = f"{provider}-{uuid.uuid4().hex[:8]}"
        in_keyring = not in_file and _KeyringCall(lambda ring: _save(ring, account, key), WRITE_TIMEOUT).result()
        with self._edit() as stored:
            stored.keys.pop(provider, None)
            replaced = stored.keyring.pop(provider, None)
            if in_keyring:
                stored.keyring[provider] = account
            else:
                stored.keys[provider] = key
        if replaced:
            with suppress(StoreError):  # A broken keyring must not fail a login that stored its key in the file.
                _delete_from_keyring(replaced)
        return in_keyring

    def forget(self, provider: str | None = None) -> list[str]:
        """Delete one provider's key, or with None every key. Returns the providers that had one."""
        found = self.stored()
        names = [name for name in found.providers if provider in (None, name)]
        for name in names:
            if account := found.keyring.get(name):
                _delete_from_keyring(account)
            with self._edit() as stored:
                stored.keys.pop(name, None)
                stored.keyring.pop(name, None)
        return names

    def _read(self) -> Credentials:
        try:
            return Credentials.model_validate(json.loads(self.path.read_bytes()))
        except (FileNotFoundError, NotADirectoryError):
            return Credentials.model_construct(keys={}, keyring={})
        except (OSError, ValueError):
            raise StoreError(
                f"{self.path} holds your keys, but it cannot be read: it is damaged, or from a newer Galley. "
                "Repair the file, upgrade Galley, or delete the file and run `galley login` again."
            ) from None

    @contextmanager
    def _edit(self) -> Generator[Credentials]:
        with locked(self.path):
            self._last_read = None
            yield (stored := self._read())
            replace_file(self.path, json.dumps(stored.model_dump(), indent=2) + "\n")


class _KeyringCall(Generic[T]):
    """Calls the keyring in a thread of its own, because a keyring may wait for ever on a dialog that nobody sees."""

    def __init__(self, call: Callable[[ModuleType], T], timeout: float) -> None:
        import keyring

        self._future: Future[T] = Future()
        self._deadline = time.monotonic() + timeout
        threading.Thread(target=self._run, args=(call, keyring), daemon=True).start()

    @property
    def found_nothing(self) -> bool:
        return self._future.done() and bool(self._future.exception() or not self._future.result())

    def result(self) -> T:
        """Waits only until the deadline. A result that arrives after it is still returned to later callers."""
        if not wait([self._future], max(0, self._deadline - time.monotonic())).done:
            problem = "does not answer"
        elif error := self._future.exception():
            problem = f"failed ({str(error) or type(error).__name__})"
        else:
            return self._future.result()
        raise StoreError(f"The system keyring {problem}. Unlock it and try again, or use `galley login --file`.")

    def _run(self, call: Callable[[ModuleType], T], keyring: ModuleType) -> None:
        try:
            self._future.set_result(call(keyring))
        except Exception as error:  # Each backend has errors of its own.
            self._future.set_exception(error)


def _save(keyring: ModuleType, account: str, key: str) -> bool:
    if keyring.get_keyring().priority < 1:  # There is no real keyring, or it would store the key as plain text.
        return False
    keyring.set_password(SERVICE, account, key)
    return True


def _delete_from_keyring(account: str) -> None:
    def delete(keyring: ModuleType) -> None:
        if keyring.get_password(SERVICE, account) is not None:
            keyring.delete_password(SERVICE, account)

    _KeyringCall(delete, WRITE_TIMEOUT).result()
