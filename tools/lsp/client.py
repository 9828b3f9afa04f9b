"""Shows texts to a language server, and gets their errors, whether the server pushes them or is asked for them."""

import asyncio
import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from ..base import JsonObject
from .connection import Connection
from .problems import Problem
from .servers import BIN, QUIRKS, Quirks, environments

QUIET_TIME = 0.15  # seconds without a push, after which the list counts as complete; some servers push it in parts
RETRY_PAUSE = 0.02
ASK_AGAIN = (types.LSPErrorCodes.ContentModified, types.LSPErrorCodes.ServerCancelled)
_ADVICE = re.compile(r"\n[^\S\n]*(?:info|help):")  # ty adds many such lines to a message.
TSSERVER_REQUEST = "typescript.tsserverRequest"
LANGUAGE_IDS = {
    **dict.fromkeys(["py", "pyi"], "python"),
    **dict.fromkeys(["ts", "mts", "cts"], "typescript"),
    **dict.fromkeys(["js", "mjs", "cjs"], "javascript"),
    **dict.fromkeys(["cc", "cxx", "hpp"], "cpp"),
    "tsx": "typescriptreact",
    "jsx": "javascriptreact",
    "rs": "rust",
    "rb": "ruby",
    "sh": "shellscript",
    "h": "c",
    "cs": "csharp",
    "kt": "kotlin",
    "yml": "yaml",
    "md": "markdown",
}
CAPABILITIES = {
    "workspace": {
        "configuration": True,
        "workspaceFolders": True,
        "didChangeWatchedFiles": {"dynamicRegistration": True, "relativePatternSupport": True},
    },
    "textDocument": {
        "publishDiagnostics": {"versionSupport": True},
        "diagnostic": {"dynamicRegistration": True},
    },
    "experimental": {"serverStatusNotification": True},
}


class Client:
    """Use it for one check at a time. No method has a time limit of its own."""

    def __init__(self, connection: Connection, roots: Sequence[Path], program: str) -> None:
        self._connection, self._roots = connection, roots
        self._quirks = QUIRKS.get(Path(program).stem, Quirks())
        self._open: dict[Path, str] = {}
        self._version = 0
        self._versions: dict[Path, int] = {}
        self._pushed: dict[Path, list[Problem]] = {}
        self._push = asyncio.Event()
        self._is_loaded = asyncio.Event()
        self._is_pulled = self._has_tsserver = False
        if not self._quirks.reports_status:
            self._is_loaded.set()
        connection.on(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, self._on_push)
        connection.on(types.CLIENT_REGISTER_CAPABILITY, self._on_register)
        connection.on(types.WORKSPACE_CONFIGURATION, lambda params: [*map(self._setting, params["items"])])
        connection.on(types.WORKSPACE_WORKSPACE_FOLDERS, lambda _: self._folders())
        connection.on("experimental/serverStatus", self._on_status)
        for method in (
            types.CLIENT_UNREGISTER_CAPABILITY,
            types.WINDOW_WORK_DONE_PROGRESS_CREATE,
            types.WINDOW_SHOW_MESSAGE_REQUEST,
            types.WORKSPACE_DIAGNOSTIC_REFRESH,
        ):
            connection.on(method, lambda _: None)

    @property
    def answers_requests(self) -> bool:
        """If not, only its silence says that an unchanged file has no new errors."""
        return self._is_pulled or self._has_tsserver

    async def initialize(self) -> None:
        params = {
            "processId": None,  # A server would look for this process, not find it in the sandbox, and exit.
            "clientInfo": {"name": "Galley"},
            "rootUri": self._roots[0].as_uri(),
            "workspaceFolders": self._folders(),
            "capabilities": CAPABILITIES,
            "initializationOptions": self._quirks.options,
        }
        offered = (await self._connection.request(types.INITIALIZE, params))["capabilities"]
        self._is_pulled |= offered.get("diagnosticProvider") not in (None, False)
        with suppress(LookupError, TypeError):
            self._has_tsserver = TSSERVER_REQUEST in offered["executeCommandProvider"]["commands"]
        self._connection.notify(types.INITIALIZED, {})
        await self._catch_up()

    def begin_check(self, paths: Collection[Path], changes: Mapping[Path, int]) -> None:
        """Close all documents but `paths`, and then report what has changed on the disk."""
        self._connection.expect_output()
        self._show({path: text for path, text in self._open.items() if path in paths})
        if changes:
            events = [{"uri": path.as_uri(), "type": kind} for path, kind in changes.items()]
            self._connection.notify(types.WORKSPACE_DID_CHANGE_WATCHED_FILES, {"changes": events})

    async def errors(self, texts: Mapping[Path, str], wanted: Collection[Path]) -> dict[Path, list[Problem]]:
        """The errors of the `wanted` files, if `texts` were their content and all other files are as on the disk."""
        if not self.answers_requests:
            # A server need not push a list that has stayed the same, but it does push one for a file that is opened.
            self._show({})
            await self._catch_up()
            self._pushed.clear()
        self._show(texts)
        await self._is_loaded.wait()
        while not self.answers_requests:  # A server may register for requests at any time, and then push no more.
            self._push.clear()
            try:
                await asyncio.wait_for(self._push.wait(), QUIET_TIME if self._pushed.keys() >= {*wanted} else None)
            except TimeoutError:
                return {path: self._pushed[path] for path in wanted}
        ask = self._ask_tsserver if self._has_tsserver else self._pull
        return dict(zip(wanted, await asyncio.gather(*map(ask, wanted)), strict=True))

    def _show(self, texts: Mapping[Path, str]) -> None:
        """Make these the only open documents."""
        notify = self._connection.notify
        for path in self._open.keys() - texts.keys():
            notify(types.TEXT_DOCUMENT_DID_CLOSE, {"textDocument": {"uri": path.as_uri()}})
            del self._versions[path]
        changed = {path: text for path, text in texts.items() if text != self._open.get(path)}
        for path, text in changed.items():
            self._versions[path] = self._version = self._version + 1
            document = {"uri": path.as_uri(), "version": self._version}
            if path in self._open:
                notify(types.TEXT_DOCUMENT_DID_CHANGE, {"textDocument": document, "contentChanges": [{"text": text}]})
            else:
                language = LANGUAGE_IDS.get(path.suffix[1:], path.suffix[1:])
                notify(
                    types.TEXT_DOCUMENT_DID_OPEN, {"textDocument": document | {"languageId": language, "text": text}}
                )
        self._open = dict(texts)

    async def _catch_up(self) -> None:
        """Return once the server has read all that was sent. It must refuse a request whose name starts with `$/`."""
        with suppress(JsonRpcException):
            await self._connection.request("$/galley/ping", {})

    async def _pull(self, path: Path) -> list[Problem]:
        while True:
            try:
                params = {"textDocument": {"uri": path.as_uri()}}
                report = await self._connection.request(types.TEXT_DOCUMENT_DIAGNOSTIC, params)
                return _errors_in(report and report.get("items"))
            except JsonRpcException as error:
                if error.code not in ASK_AGAIN:
                    raise
            await asyncio.sleep(RETRY_PAUSE)

    async def _ask_tsserver(self, path: Path) -> list[Problem]:
        """typescript-language-server pushes late, in parts, and with no version. Its own command is exact."""
        found: list[JsonObject] = []
        for request in ("syntacticDiagnosticsSync", "semanticDiagnosticsSync"):
            params = {"command": TSSERVER_REQUEST, "arguments": [request, {"file": path.as_uri()}]}
            found += (await self._connection.request(types.WORKSPACE_EXECUTE_COMMAND, params))["body"]
        errors = (it for it in found if it["category"] == "error")
        return [Problem(int(it["start"]["line"]), str(it["text"]), str(it["code"])) for it in errors]

    def _on_push(self, params: JsonObject) -> None:
        path = Path(url2pathname(urlsplit(str(params["uri"])).path))  # Servers differ in which characters they escape.
        if path in self._versions and params.get("version") in (None, self._versions[path]):
            self._pushed[path] = _errors_in(params["diagnostics"])
            self._push.set()

    def _on_register(self, params: JsonObject) -> None:
        if any(it["method"] == types.TEXT_DOCUMENT_DIAGNOSTIC for it in params["registrations"]):
            self._is_pulled = True
            self._push.set()

    def _on_status(self, params: JsonObject) -> None:
        if params["quiescent"]:
            self._is_loaded.set()
        else:
            self._is_loaded.clear()

    def _setting(self, item: JsonObject) -> JsonObject | None:
        section = item.get("section")
        # pyright does not look for a virtual environment by itself.
        if section == "python" and (environment := next(environments(self._roots[0]), None)):
            return {"pythonPath": os.fspath(environment / BIN / "python")}
        return QUIRKS[section].options if section in QUIRKS else None

    def _folders(self) -> list[JsonObject]:
        return [{"uri": root.as_uri(), "name": root.name} for root in self._roots]


def _errors_in(diagnostics: Any) -> list[Problem]:
    """LSP recommends that a diagnostic with no severity be taken for an error."""
    errors = [it for it in diagnostics or () if it.get("severity") in (None, types.DiagnosticSeverity.Error)]
    return [
        Problem(int(it["range"]["start"]["line"]) + 1, _without_advice(str(it["message"])), str(it.get("code") or ""))
        for it in errors
    ]


def _without_advice(message: str) -> str:
    return _ADVICE.split(message, maxsplit=1)[0].rstrip()
