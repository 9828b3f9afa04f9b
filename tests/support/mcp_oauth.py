"""An MCP server that needs a sign-in, and is its own authorization server. A refresh token works only once."""

import base64
import hashlib
import json
import secrets
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from .mcp_server import answer
from .oauth import ends_on, started, visit
from .serving import Serving

CLIENT_SECRET = "the-clients-own-secret"


class ProtectedServer(Serving, ThreadingHTTPServer):
    """The tool `grow` needs the scope `write`, and everything else the scope `read`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/mcp"
        paths = {"authorization": "authorize", "token": "token", "registration": "register", "revocation": "revoke"}
        self.metadata = {f"{name}_endpoint": f"{self.origin}/{path}" for name, path in paths.items()}
        self.metadata |= {"issuer": self.origin, "code_challenge_methods_supported": ["S256"]}
        self.issuer, self.lifetime, self.next_token, self.denies = self.origin, 3600, None, False
        self.codes, self.access, self.refresh = {}, {}, {}  # The last two give the scopes of each valid token.
        self.issued, self.token_requests, self.authorizations, self.sent_tokens = [], [], [], []
        self.before_token = lambda: None

    @property
    def grants(self):
        return [request["grant_type"] for request in self.token_requests]

    def leaks_in(self, text):
        return [secret for secret in [*self.issued, CLIENT_SECRET] if secret in text]

    def authorize(self, query):
        self.authorizations.append(query)
        self.codes[code := secrets.token_hex()] = query
        result = {"error": "access_denied"} if self.denies else {"code": code}
        return f"{query['redirect_uri']}?{urlencode(result | {'state': query['state']})}"

    def token(self, form):
        self.token_requests.append(form)
        self.before_token()
        if form.get("client_id") != "registered" and form.get("client_secret") != CLIENT_SECRET:
            return 401, {"error": "invalid_client"}
        if form["grant_type"] == "authorization_code":
            asked = self.codes.pop(form["code"])
            challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
            assert (challenge.decode().rstrip("="), form["redirect_uri"]) == (
                asked["code_challenge"],
                asked["redirect_uri"],
            )
            scope = asked.get("scope", "")
        elif form["grant_type"] == "client_credentials":
            scope = form["scope"]
        elif (scope := self.refresh.pop(form["refresh_token"], None)) is None:
            return 400, {"error": "invalid_grant"}
        access, refresh = self.next_token or secrets.token_hex(), secrets.token_hex()
        self.access[access] = self.refresh[refresh] = scope
        self.issued += [access, refresh]
        return 200, {"access_token": access, "refresh_token": refresh, "expires_in": self.lifetime, "scope": scope}

    def mcp(self, message, token):
        self.sent_tokens.append(token)
        needed = "write" if message.get("params", {}).get("name") == "grow" else "read"
        if token not in self.access:
            return 401, {}, {"WWW-Authenticate": 'Bearer scope="read"'}
        if needed not in self.access[token].split():
            return 403, {}, {"WWW-Authenticate": f'Bearer error="insufficient_scope", scope="{needed}"'}
        if "id" not in message:
            return 202, {}
        is_grow = needed == "write"
        result = {"content": []} if is_grow else answer(message["method"], message.get("params", {}))
        return 200, {"jsonrpc": "2.0", "id": message["id"], "result": result}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, format, *arguments):
        pass

    def reply(self, status, body, headers=None):
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        server, address = self.server, urlsplit(self.path)
        match address.path:
            case "/.well-known/oauth-protected-resource":
                self.reply(200, {"resource": server.url, "authorization_servers": [server.issuer]})
            case "/.well-known/oauth-authorization-server":
                self.reply(200, server.metadata)
            case "/authorize":
                self.reply(302, {}, {"Location": server.authorize(dict(parse_qsl(address.query)))})
            case _:
                self.reply(405, {})

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["Content-Length"])).decode()
        match self.path:
            case "/register":
                self.reply(201, {"client_id": "registered", "token_endpoint_auth_method": "none"})
            case "/token":
                self.reply(*server.token(dict(parse_qsl(body))))
            case "/revoke":
                form = dict(parse_qsl(body))
                if is_known := form.get("client_id") == "registered" or form.get("client_secret") == CLIENT_SECRET:
                    server.refresh.pop(form["token"], None)
                self.reply(200 if is_known else 401, {})
            case "/forbidden":
                self.reply(403, {})
            case _:
                token = self.headers.get("Authorization", "").removeprefix("Bearer ")
                self.reply(*server.mcp(json.loads(body), token))


async def log_in(*arguments, paste=False, **options):
    """The real `galley mcp login`, with a user who opens the address that it prints. Gives its code and output."""
    async with started("mcp", "login", *arguments, **options) as login:
        printed = ""
        while line := (await login.stdout.readline()).decode():
            printed += line
            if line.startswith("http"):
                address = await ends_on(line.strip().replace("//localhost:", "//127.0.0.1:"))
                if paste:
                    login.stdin.write(f"{address}\n".encode())
                else:
                    await visit(address)
                break
        code, rest = await login.ending()
    assert "Traceback" not in printed
    return code, printed + rest
