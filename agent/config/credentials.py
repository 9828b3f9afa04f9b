"""The keys and tokens that `galley login` stores: in the system keyring or, where there is none, in a private file."""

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
from ...providers.token_source import TokenSource
from ...system.stamp import stamp_from
from ...tools.secrets import Secrets
from ..base.errors import StoreError
from .places import data_folder, locked, replace_file
from .sign_in.records import ServerSignIn, SignIn, Tokens, secrets_in
from .sign_in.tokens import StoredTokens

SERVICE = "galley"
READ_TIMEOUT = 3  # Seconds. It is short because reading the keyring blocks every session of the process.
WRITE_TIMEOUT = 30  # Seconds, enough for the user to type the keyring's password.
TOKEN_LOCK_TIMEOUT = 120  # Seconds. The lock's holder may be waiting for a server, and then for the keyring.
MAX_ENTRY = 1200  # Characters. An entry of the Windows keyring holds 1280, which is less than the tokens of a sign-in.

T = TypeVar("T")


class Credentials(BaseModel):
    model_config = ConfigDict(defer_build=True, extra="allow")

    version: Literal[1] = 1
    keys: dict[str, str] = {}
    keyring: dict[str, str] = {}  # Each provider's account. Every login makes a new one, so no cached key is stale.
    sign_ins: dict[str, SignIn] = {}
    mcp_servers: dict[str, ServerSignIn] = {}  # By the server's exact URL, so that no other server gets its tokens.

    @property
    def providers(self) -> list[str]:
        return sorted(self.keys | self.keyring)


class Keys:
    """The stored keys, including other processes' changes, and the providers that the ACP client set or disabled."""

    def __init__(self, data: Path | None = None) -> None:
        self.path = (data or data_folder()) / "credentials.json"
        self.client_endpoints: dict[str, Endpoint] = {}  # They replace the configured providers of the same names.
        self.disabled: set[str] = set()
        self.sign_in_refusal: str | None = None  # If set, this process gives out no tokens, and this says why.
        self.secrets = Secrets()  # It is told every token. `Wiring` replaces it with that of the process.
        self._token_sources: dict[str, TokenSource] = {}
        self._lookups: dict[str, _KeyringCall[str | None]] = {}
        self._last_read: tuple[tuple[int, ...], Credentials] | None = None

    def stored(self) -> Credentials:
        """The file is read again only if it has changed, because every step calls this several times."""
        try:
            stamp = stamp_from(self.path.stat())
        except FileNotFoundError:
            stamp = ()
        except OSError:
            return self.read()
        last = self._last_read  # Another thread may reset it.
        if not last or last[0] != stamp:
            last = self._last_read = stamp, self.read()
        return last[1]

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
        in_keyring = not in_file and _KeyringCall(lambda ring: _save(ring, {account: key}), WRITE_TIMEOUT).result()
        with self.edit() as stored:
            stored.keys.pop(provider, None)
            replaced = stored.keyring.pop(provider, None)
            if in_keyring:
                stored.keyring[provider] = account
            else:
                stored.keys[provider] = key
        if replaced:
            delete_unused(replaced)
        return in_keyring

    def forget(self, provider: str | None = None) -> list[str]:
        """Delete one provider's key, or with None all keys and MCP sign-ins. Returns the providers that had a key."""
        found = self.stored()
        for url in () if provider else found.mcp_servers:
            self.forget_server(url)
        names = [name for name in found.providers if provider in (None, name)]
        for name in names:
            if account := found.keyring.get(name):
                _delete_from_keyring(account)
            with self.edit() as stored:
                stored.keys.pop(name, None)
                stored.keyring.pop(name, None)
        return names

    def forget_server(self, url: str) -> None:
        if url in self.stored().mcp_servers:
            with self.edit() as stored:
                dropped = stored.mcp_servers.pop(url, ServerSignIn())
            delete_unused(*dropped.keyring)

    def signed_in(self) -> list[str]:
        """The providers that have tokens in place of a key. This does not open the keyring."""
        sign_ins = {} if self.sign_in_refusal else self.stored().sign_ins
        return [provider for provider, sign_in in sign_ins.items() if sign_in.has_tokens]

    def token_source(self, provider: str) -> TokenSource | None:
        """None unless the provider is signed in. It is the same object each time, since an endpoint is a dict's key."""
        if not (sign_in := self.stored().sign_ins.get(provider)) or not sign_in.has_tokens:
            return None
        return self._token_sources.setdefault(provider, StoredTokens(self, provider))

    def sign_in(self, provider: str) -> SignIn:
        return self.stored().sign_ins.get(provider) or SignIn()

    @contextmanager
    def edit_sign_in(self, provider: str) -> Generator[SignIn]:
        with self.edit() as stored:
            yield stored.sign_ins.setdefault(provider, SignIn())

    @contextmanager
    def token_lock(self) -> Generator[None]:
        """Hold this to read or change tokens, so that no two processes use the same refresh token."""
        from filelock import FileLock

        try:
            lock = FileLock(self.path.with_suffix(".tokens.lock")).acquire(TOKEN_LOCK_TIMEOUT)
        except OSError as error:
            raise StoreError(f"Cannot lock the sign-in: {str(error).rstrip('.')}. Try again.") from None
        with lock:
            yield

    def read_tokens(self, provider: str) -> Tokens | None:
        self._last_read = None  # A file that is replaced twice within one tick of the clock can look unchanged.
        sign_in = self.sign_in(provider)
        if not sign_in.keyring:
            return sign_in.tokens
        try:
            tokens = Tokens.model_validate_json(read_entries(sign_in.keyring) or "")
        except ValueError:  # The user has deleted an entry.
            return None
        self.hide(tokens.access, tokens.refresh)
        return tokens

    def write_tokens(self, provider: str, tokens: Tokens, account: str, *, in_file: bool) -> bool:
        """Returns True if the tokens were stored in the keyring, and False if in the file."""
        entries = [] if in_file else write_entries(provider, tokens.model_dump_json())
        with self.edit_sign_in(provider) as sign_in:
            replaced, sign_in.active, sign_in.in_file = sign_in.keyring, account, in_file
            sign_in.tokens, sign_in.keyring = None if entries else tokens, entries
        delete_unused(*replaced)
        return bool(entries)

    def drop_tokens(self, provider: str) -> None:
        with self.edit_sign_in(provider) as sign_in:
            dropped, sign_in.tokens, sign_in.keyring = sign_in.keyring, None, []
        delete_unused(*dropped)

    def hide(self, *values: str) -> None:
        for value in values:
            self.secrets.add(None, value)

    def read(self) -> Credentials:
        """Unlike `stored`, this always reads the file."""
        try:
            stored = Credentials.model_validate(json.loads(self.path.read_bytes()))
        except (FileNotFoundError, NotADirectoryError):
            return Credentials.model_construct(keys={}, keyring={}, sign_ins={}, mcp_servers={})
        except (OSError, ValueError):
            raise StoreError(
                f"{self.path} holds your keys, but it cannot be read: it is damaged, or from a newer Galley. "
                "Repair the file, upgrade Galley, or delete the file and run `galley login` again."
            ) from None
        for sign_in in stored.sign_ins.values():
            if sign_in.tokens:
                self.hide(sign_in.tokens.access, sign_in.tokens.refresh)
        for server in stored.mcp_servers.values():
            self.hide(*secrets_in(server.tokens))
        return stored

    @contextmanager
    def edit(self) -> Generator[Credentials]:
        with locked(self.path):
            yield (stored := self.read())
            replace_file(self.path, json.dumps(stored.model_dump(), indent=2) + "\n")
            self._last_read = None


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


def read_entries(accounts: list[str]) -> str | None:
    """The text that `write_entries` stored, or None if one of its entries is gone."""
    pieces = _KeyringCall(lambda ring: [ring.get_password(SERVICE, it) for it in accounts], READ_TIMEOUT).result()
    return "".join(pieces) if all(pieces) else None


def write_entries(prefix: str, text: str) -> list[str]:
    """Stores a long text in new entries of the keyring. Returns their accounts, or none if there is no keyring."""
    name = f"{prefix}-{uuid.uuid4().hex[:8]}"
    entries = {f"{name}-{start}": text[start : start + MAX_ENTRY] for start in range(0, len(text), MAX_ENTRY)}
    return [*entries] if _KeyringCall(lambda ring: _save(ring, entries), WRITE_TIMEOUT).result() else []


def _save(keyring: ModuleType, entries: dict[str, str]) -> bool:
    if keyring.get_keyring().priority < 1:  # There is no real keyring, or it would store the key as plain text.
        return False
    for account, value in entries.items():
        keyring.set_password(SERVICE, account, value)
    return True


def delete_unused(*accounts: str) -> None:
    with suppress(StoreError):  # The file no longer names these, so a broken keyring must not fail the change.
        for account in accounts:
            _delete_from_keyring(account)


def _delete_from_keyring(account: str) -> None:
    def delete(keyring: ModuleType) -> None:
        if keyring.get_password(SERVICE, account) is not None:
            keyring.delete_password(SERVICE, account)

    _KeyringCall(delete, WRITE_TIMEOUT).result()
