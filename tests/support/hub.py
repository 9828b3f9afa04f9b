"""The Hugging Face hub on loopback. Inside `with Hub() as hub`, HF_ENDPOINT names it, and there is no token.

As on the real hub, a file's address redirects to a second server, which serves ranges and must not get the token.
"""

import hashlib
import json
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from tempfile import TemporaryDirectory
from urllib.parse import parse_qs, quote, unquote, urlsplit

import pytest

TOKEN = "hf_ATokenForTheseTests0123456789"
PAGE = 3  # Entries of a list of files.


@dataclass
class Repo:
    id: str
    files: dict  # The content, by name.
    gated: bool | str = False
    downloads: int = 0
    likes: int = 0
    sizes: dict = field(default_factory=dict)  # What the listing claims, where that is not the truth.

    @property
    def commit(self):
        return hashlib.sha1(b"".join(hashlib.sha1(data).digest() for data in self.files.values())).hexdigest()

    def tree(self):
        folders = {name.rpartition("/")[0] for name in self.files} - {""}
        directories = [{"type": "directory", "oid": self.commit, "size": 0, "path": name} for name in sorted(folders)]
        return [*directories, *map(self._entry, self.files)]

    def _entry(self, name):
        size, sha256 = self.sizes.get(name, len(self.files[name])), hashlib.sha256(self.files[name]).hexdigest()
        lfs = {} if name.endswith((".md", ".json")) else {"lfs": {"oid": sha256, "size": size, "pointerSize": 134}}
        return {"type": "file", "oid": sha256[:40], "size": size, "path": name} | lfs


@dataclass
class Transfer:
    name: str
    start: int  # The first byte that the Range header asked for.
    headers: dict
    hung_up: bool = False  # Whether the client closed a stalled connection.


@dataclass
class Fault:
    """What happens to one transfer."""

    stall_at: int | None = None  # At this byte of the file, send no more until `hub.go_on` is set.
    drop_at: int | None = None  # At this byte of the file, close the connection.
    content: bytes | None = None  # Send this in place of the file.
    ignore_range: bool = False


class Hub:
    def __init__(self):
        self.repos, self.requests, self.transfers = {}, [], []
        self.faults = []  # Each transfer takes the next one.
        self.reply = None  # A status, a body and headers that answer every request.
        self.go_on = threading.Event()

    def add(self, repo, files, **facts):
        self.repos[repo.lower()] = Repo(repo, files, **facts)

    @property
    def starts(self):
        return [transfer.start for transfer in self.transfers]

    def __enter__(self):
        self._stack = ExitStack()
        self.url, self.storage_url = self._serve(Api), self._serve(Storage)
        patch = self._stack.enter_context(pytest.MonkeyPatch.context())
        home = self._stack.enter_context(TemporaryDirectory())
        patch.setattr("huggingface_hub.constants.HF_TOKEN_PATH", f"{home}/token")  # It reads HF_HOME only once.
        patch.setenv("HF_HOME", home)
        patch.setenv("HF_ENDPOINT", self.url)
        for name in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HUB_OFFLINE", "HF_HUB_DISABLE_XET"):
            patch.delenv(name, raising=False)
        return self

    def __exit__(self, *exception):
        self.go_on.set()
        self._stack.close()

    def _serve(self, handler):
        server = self._stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
        server.hub = self
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self._stack.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, format, *arguments):
        pass

    def handle(self):
        with suppress(OSError):  # The client hung up.
            super().handle()

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()


class Api(Handler):
    def do_GET(self):
        hub, url = self.server.hub, urlsplit(self.path)
        hub.requests.append((self.path, self.headers))
        status, body, headers = hub.reply or self.answer(hub, unquote(url.path), parse_qs(url.query))
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.begin(status, {"Content-Type": "application/json", "Content-Length": len(data)} | headers)
        self.wfile.write(data)

    def answer(self, hub, path, query):
        signed_in = self.headers["Authorization"] == f"Bearer {TOKEN}"
        if self.headers["Authorization"] and not signed_in:
            return refusal(401, "Invalid credentials in Authorization header")
        if path == "/api/models":
            return 200, search(hub, query), {}
        owner, name, *rest = path.removeprefix("/api/models").split("/", 5)[1:]
        if not (repo := hub.repos.get(f"{owner}/{name}".lower())):
            unknown = (404, "Repository not found", "RepoNotFound")
            return refusal(*unknown) if signed_in else refusal(401, "Invalid username or password.")
        if not rest:
            siblings = [{"rfilename": name} for name in repo.files]
            return 200, {"id": repo.id, "sha": repo.commit, "gated": repo.gated, "siblings": siblings}, {}
        if rest[0] == "tree":
            start, entries = int(query.get("cursor", [0])[0]), repo.tree()
            link = f'<{hub.storage_url}{path}?recursive=true&cursor={start + PAGE}>; rel="next"'  # As from a mirror.
            return 200, entries[start : start + PAGE], {"Link": link} if entries[start + PAGE :] else {}
        _, revision, file = rest
        if repo.gated and not signed_in:
            return refusal(401, f"Access to model {repo.id} is restricted.", "GatedRepo")
        if revision not in ("main", repo.commit):
            return refusal(404, f"Invalid rev id: {revision}", "RevisionNotFound")
        if file not in repo.files:
            return refusal(404, "Entry not found", "EntryNotFound")
        location = f"{hub.storage_url}/{quote(f'{repo.id}/{file}')}?Signature=signed"
        xet = {"X-Xet-Hash": hashlib.sha256(file.encode()).hexdigest(), "X-Linked-Size": len(repo.files[file])}
        return 302, b"", {"Location": location, "X-Repo-Commit": repo.commit} | xet


def refusal(status, message, code=None):
    return status, {"error": message}, {"X-Error-Message": message} | ({"X-Error-Code": code} if code else {})


def search(hub, query):
    words, suffix = query["search"][0].lower().split(), "." + query["filter"][0]
    tagged = (repo for repo in hub.repos.values() if any(name.endswith(suffix) for name in repo.files))
    found = [repo for repo in tagged if all(word in repo.id.lower() for word in words)]
    found.sort(key=lambda repo: -getattr(repo, query["sort"][0]))
    fields = ["id", *query["expand"]]
    return [{name: getattr(repo, name) for name in fields} for repo in found[: int(query["limit"][0])]]


class Storage(Handler):
    def do_GET(self):
        hub = self.server.hub
        owner, repo, name = unquote(urlsplit(self.path).path).split("/", 3)[1:]
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").removesuffix("-"))
        fault = hub.faults.pop(0) if hub.faults else Fault()
        hub.transfers.append(transfer := Transfer(name, start, dict(self.headers)))
        data = hub.repos[f"{owner}/{repo}".lower()].files[name] if fault.content is None else fault.content
        start = 0 if fault.ignore_range else start
        content_range = {"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"} if start else {}
        self.begin(206 if start else 200, {"Content-Length": len(data) - start} | content_range)
        stop = next(at for at in (fault.stall_at, fault.drop_at, len(data)) if at is not None)
        self.wfile.write(memoryview(data)[start:stop])
        if fault.stall_at is not None:
            transfer.hung_up = self.hangs_up_before(hub.go_on)
            self.wfile.write(data[stop:])

    def hangs_up_before(self, event):
        self.connection.settimeout(0.01)
        while not event.is_set():
            with suppress(TimeoutError):
                try:
                    return not self.connection.recv(1)
                except ConnectionError:
                    return True
        self.connection.settimeout(None)
        return False
