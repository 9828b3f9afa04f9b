"""An authorization server on a loopback port, with the rules that OpenAI and OpenRouter publish, and a browser."""

import asyncio
import base64
import hashlib
import json
import os
import secrets
import subprocess
import threading
import time
from contextlib import asynccontextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx
from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey

from galley.agent.config.sign_in import addresses, chatgpt

from .galley import GALLEY
from .processes import until
from .serving import Serving

PLAN_SCOPE = "chatgpt.tokens.use.direct"
SCOPES = {"openid", "profile", "email", "offline_access", "resource.invoke", PLAN_SCOPE}
# Galley has no setting for these addresses, so its processes get them from a start-up hook of Python's. It also
# keeps them on loopback and, with ANNOUNCE_LOCK set, says when one first asks for the lock on the tokens.
START_UP = """
import os, sys

def watch(event, arguments):
    if event == "open" and str(arguments[0]).endswith("tokens.lock") and os.environ.pop("ANNOUNCE_LOCK", None):
        print("Locking.", flush=True)
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1"):
        raise OSError(f"A test tried to reach {{arguments[0]}}")

sys.addaudithook(watch)
from galley.agent.config.sign_in import addresses
vars(addresses).update({!r})
"""


@cache
def signing_key(owner):
    return RSAKey.generate_key(2048, {"kid": "first"})


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


class OAuthError(Exception):
    pass


def require(condition, code):
    if not condition:
        raise OAuthError(code)


class OAuthServer(Serving, ThreadingHTTPServer):
    def __init__(self, resource):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.resource = f"http://127.0.0.1:{self.server_port}", resource
        # What the user does in the browser, and what the server gets wrong.
        self.user, self.allows, self.scopes = "ada", True, SCOPES
        self.claims, self.signer, self.lifetime = {}, "server", 3600
        self.failures = []  # The status and body of the next answers to a POST.
        self.answering = threading.Event()  # While it is clear, a refresh takes effect but is not answered.
        self.answering.set()
        self.authorizations, self.clients, self.codes = [], set(), {}
        self.access_tokens, self.refresh_tokens, self.keys = [], {}, []
        self.refreshes, self.secrets = 0, []

    def __exit__(self, *exception):
        self.answering.set()
        super().__exit__(*exception)

    def receive_sign_ins(self, monkeypatch, folder):
        """Point this process and its children at this server."""
        here = {"OPENAI_ISSUER": self.url, "OPENAI_API": self.resource, "OPENROUTER": self.url}
        for name, value in here.items():
            monkeypatch.setattr(addresses, name, value)
        folder.mkdir()
        (folder / "sitecustomize.py").write_text(START_UP.format(here))
        monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)

    def answer(self, path, given):
        """A dictionary to send as JSON, or an address to redirect to."""
        metadata = {"issuer": self.url, "jwks_uri": f"{self.url}/keys", "revocation_endpoint": f"{self.url}/revoke"}
        return {
            "/.well-known/openid-configuration": lambda _: metadata,
            "/keys": lambda _: KeySet([signing_key("server")]).as_dict(private=False),
            "/api/accounts/authorize": self._authorize,
            "/api/accounts/oauth/token": self._exchange if "code" in given else self._refresh,
            "/revoke": self._revoke,
            "/auth": self._authorize_key,
            "/api/v1/auth/keys": self._exchange_for_key,
        }[path](given)

    def _authorize(self, given):
        self.authorizations.append(given)
        is_new, redirect = given["client_id"] == "dynamic_agent_client", urlsplit(given["redirect_uri"])
        require(is_new or given["client_id"] in self.clients, "invalid_client")
        require((redirect.hostname, redirect.path) == ("127.0.0.1", "/auth/callback"), "invalid_redirect_uri")
        require(given["response_type"] == "code" and set(given["scope"].split()) == SCOPES, "invalid_scope")
        require(given["resource"] == self.resource, "invalid_target")
        require(given["ext_agent_host_id"].startswith("urn:uuid:") and given["nonce"], "invalid_request")
        require(given.get("agent_name_hint") == ("Galley" if is_new else None), "invalid_request")
        answer = {"error": "access_denied"}
        if self.allows:
            self.clients.add(client := f"oaiapp_{len(self.clients)}" if is_new else given["client_id"])
            answer = {"code": self._code(given | {"client_id": client})} | ({"client_id": client} if is_new else {})
        return f"{given['redirect_uri']}?{urlencode(answer | {'state': given['state']})}"

    def _exchange(self, given):
        asked = self._redeem(given)
        require(given["grant_type"] == "authorization_code", "unsupported_grant_type")
        require(all(given[name] == asked[name] for name in ("client_id", "redirect_uri", "resource")), "invalid_grant")
        now = int(time.time())
        claims = {"iss": self.url, "aud": asked["client_id"], "nonce": asked["nonce"], "iat": now, "exp": now + 3600}
        claims |= {"sub": self.user, "email": f"{self.user}@example.test"} | self.claims
        self.secrets.append(id_token := jwt.encode({"alg": "RS256", "kid": "first"}, claims, signing_key(self.signer)))
        return self._tokens(asked["client_id"]) | {"id_token": id_token}

    def _refresh(self, given):
        self.refreshes += 1
        require(given["grant_type"] == "refresh_token" and "scope" not in given, "invalid_request")
        require(given["resource"] == self.resource, "invalid_target")
        require(given["client_id"] in self.clients, "invalid_client")
        require(self.refresh_tokens.pop(given["refresh_token"], None) == given["client_id"], "invalid_grant")
        tokens = self._tokens(given["client_id"])
        self.answering.wait()
        return tokens

    def _revoke(self, given):
        require(given["token_type_hint"] == "refresh_token", "invalid_request")
        require(self.refresh_tokens.pop(given["token"], given["client_id"]) == given["client_id"], "invalid_client")

    def _authorize_key(self, given):
        if "callback_url" not in given:
            return {"code": self._code(given)}
        return given["callback_url"] + (f"?code={self._code(given)}" if self.allows else "")

    def _exchange_for_key(self, given):
        self._redeem(given)
        require(given["code_challenge_method"] == "S256", "invalid_request")
        self.keys.append(self._secret("sk-or-"))
        return {"key": self.keys[-1]}

    def _code(self, asked):
        require(asked["code_challenge_method"] == "S256", "invalid_request")
        self.codes[code := self._secret("code-")] = asked
        return code

    def _redeem(self, given):
        require(asked := self.codes.pop(given["code"], None), "invalid_grant")
        self.secrets.append(verifier := given["code_verifier"])
        challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=").decode()
        require(43 <= len(verifier) <= 128 and challenge == asked["code_challenge"], "invalid_grant")
        return asked

    def _tokens(self, client):
        access, refresh = self._secret("access-", 1500), self._secret("refresh-")
        self.access_tokens.append(access)
        self.refresh_tokens[refresh] = client
        rest = {"token_type": "Bearer", "expires_in": self.lifetime, "scope": " ".join(self.scopes)}
        return {"access_token": access, "refresh_token": refresh} | rest

    def _secret(self, prefix, size=24):
        self.secrets.append(prefix + secrets.token_urlsafe(size))
        return self.secrets[-1]

    def leaks_in(self, text):
        return [secret[:12] for secret in self.secrets if secret in text]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._answer(query_of(self.path))

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        if self.server.failures:
            return self._send(*self.server.failures.pop(0))
        is_form = self.headers["content-type"].startswith("application/x-www-form-urlencoded")
        return self._answer(dict(parse_qsl(body)) if is_form else json.loads(body))

    def _answer(self, given):
        try:
            answer = self.server.answer(urlsplit(self.path).path, given)
        except OAuthError as error:
            return self._send(400, {"error": str(error), "error_description": f"Not accepted: {given.get('code')}"})
        return self._send(302, location=answer) if isinstance(answer, str) else self._send(200, answer)

    def _send(self, status, body=None, location=None):
        self.send_response(status)
        location and self.send_header("Location", location)
        self.end_headers()
        self.wfile.write((json.dumps(body) if isinstance(body, dict) else body or "").encode())

    def log_message(self, *arguments):
        pass


class Browser:
    """The program that BROWSER names only notes what it was given. The test then visits the address."""

    def __init__(self, monkeypatch, folder):
        folder.mkdir()
        self.environment, self._opened, program = folder / "environment", folder / "opened", folder / "browser"
        noting = f'env > {self.environment}; echo "$1" > {folder}/new; mv {folder}/new {self._opened}'
        program.write_text(f"#!/bin/sh\necho Opening.; echo Opening. >&2; {noting}\n")
        program.chmod(0o700)
        monkeypatch.setenv("BROWSER", str(program))
        for name in ("DISPLAY", "WAYLAND_DISPLAY"):
            monkeypatch.delenv(name, raising=False)

    @property
    def is_open(self):
        return self._opened.exists()

    async def opened(self):
        await until(lambda: self.is_open)
        url = self._opened.read_text().strip()
        self._opened.unlink()
        return url

    async def sign_in(self):
        return await visit(await ends_on(await self.opened()))


async def visit(url):
    async with httpx.AsyncClient(trust_env=False, verify=False) as client:
        return await client.get(url.replace("//localhost:", "//127.0.0.1:"))


async def ends_on(url):
    response = await visit(url)
    assert response.is_redirect, response.text
    return response.headers["location"]


class Visitor:
    """A user who finishes each sign-in at once, for tests that run one in their own process."""

    def __init__(self, change=lambda address: address):
        self._change = change

    async def visit(self, url, callback, code_url):
        assert callback.paste(self._change(await ends_on(url)))
        await asyncio.Event().wait()


async def sign_in(keys, **options):
    return await chatgpt.sign_in(keys, Visitor(), **options)


@asynccontextmanager
async def started(*arguments, **options):
    """The real command, with stdin open. `ending()` gives its exit code and all that it printed."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    process = await asyncio.create_subprocess_exec(GALLEY, *arguments, **pipes | options)

    async def ending():
        output = (await process.stdout.read()).decode()
        assert "Traceback" not in output
        return await process.wait(), output

    process.ending = ending
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
