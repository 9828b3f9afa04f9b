"""A scripted model on a loopback port. The path of a request chooses the dialect of its answer."""

import contextlib
import json
import re
import select
import threading
from collections import deque
from dataclasses import dataclass, field
from email.message import Message
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from time import perf_counter, sleep

from . import replies
from .endless import Endless
from .replies import call, cut, error, finish, no_usage, raw_call, stall, text, thought, usage
from .serving import Serving

__all__ = ["ModelServer", "call", "cut", "error", "finish", "no_usage", "raw_call", "stall", "text", "thought", "usage"]

DIALECTS = {"/v1/chat/completions": replies.chat, "/v1/responses": replies.responses, "/v1/messages": replies.messages}
GEMINI_PATH = re.compile(r"/v1(beta)?/models/[^/]+:streamGenerateContent")
STREAM_HEADERS = {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"}


def dialect_at(path):
    return replies.gemini if GEMINI_PATH.fullmatch(path) else DIALECTS.get(path)


def chunked(chunks):
    return b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks)


def text_of(content):
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content if "text" in part)


@dataclass
class Request:
    path: str
    headers: Message  # names match in any letter case
    raw: bytes = field(repr=False)
    port: int  # the caller's, which tells connections apart
    hung_up: threading.Event = field(default_factory=threading.Event)  # set when the caller leaves a stalled stream
    received: float = field(default_factory=perf_counter)
    answered: float = 0  # when the stream, already encoded, began to be sent

    @cached_property
    def body(self):
        return json.loads(self.raw)

    @property
    def history(self):
        return self.body.get("messages") or self.body.get("input") or self.body.get("contents") or []

    @property
    def system(self):
        if "systemInstruction" in self.body:
            return text_of(self.body["systemInstruction"]["parts"])
        first = [item["content"] for item in self.history[:1] if item.get("role") == "system"]
        return text_of(self.body.get("system") or self.body.get("instructions") or next(iter(first), ""))

    @property
    def user_texts(self):
        texts = [text_of(item.get("parts") or item["content"]) for item in self.history if item.get("role") == "user"]
        return list(filter(None, texts))

    @property
    def tool_results(self):
        results = []
        for item in self.history:
            if item.get("type") == "function_call_output":
                results.append(item["output"])
            elif item.get("role") == "tool":
                results.append(item["content"])
            elif "parts" in item:
                responses = [part["functionResponse"] for part in item["parts"] if "functionResponse" in part]
                results += [words for it in responses for words in it["response"].values()]
            elif isinstance(item.get("content"), list):
                results += [part.get("content", "") for part in item["content"] if part["type"] == "tool_result"]
        return [text_of(result) for result in results]

    @property
    def tool_names(self):
        tools = [it for tool in self.body.get("tools", []) for it in tool.get("functionDeclarations", [tool])]
        return [tool.get("function", tool)["name"] for tool in tools]


class ModelServer(Serving, ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.script = deque()

    def replies(self, *replies):
        """Add to the script. Each is a reply, or a function from the request to one."""
        self.script.extend(replies)

    def answer(self, request):
        self.requests.append(request)
        if not dialect_at(request.path):
            return error(404, "no such path")
        try:
            reply = self.script.popleft()
        except IndexError:
            return error(400, "unscripted")
        return reply(request) if callable(reply) else reply


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format, *arguments):
        pass

    def handle(self):
        with contextlib.suppress(OSError):  # the caller hung up
            super().handle()

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        request = Request(self.path.partition("?")[0], self.headers, raw, self.client_address[1])
        reply = self.server.answer(request)
        if isinstance(reply, Endless):
            self.repeat(request, reply)
        elif reply.error and not reply.blocks:
            self.refuse(*reply.error)
        else:
            self.stream(request, reply)

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def refuse(self, status, message, headers):
        body = json.dumps(replies.error_body(status, message)).encode()
        self.begin(status, {"Content-Type": "application/json", "Content-Length": len(body)} | headers)
        self.wfile.write(body)

    def repeat(self, request, reply):
        self.close_connection = True
        self.begin(reply.status, dict(reply.headers))
        try:
            self.wfile.write(reply.start)
            while not self.server.closed:
                self.wfile.write(reply.repeated)
                sleep(reply.pause)
        finally:
            request.hung_up.set()

    def stream(self, request, reply):
        number = len(self.server.requests)
        events, ending = (reply.events, []) if reply.events else dialect_at(request.path)(reply, number)
        if reply.error:
            ending = [replies.error_body(*reply.error[:2])]
        chunks = [replies.sse(event) for event in events]
        if not reply.fault:
            chunks += [*map(replies.sse, ending), b""]
        parts = []
        for words, released in (reply.holds or {}).items():
            at = next(at for at, chunk in enumerate(chunks) if words.encode() in chunk)
            parts.append((chunked(chunks[:at]), released))
            chunks = chunks[at:]
        body = chunked(chunks)
        request.answered = perf_counter()
        self.begin(200, STREAM_HEADERS)
        for part, released in parts:
            self.wfile.write(part)
            while not (released.wait(0.02) or self.server.closed):
                pass
        self.wfile.write(body)
        self.close_connection = bool(reply.fault)
        while reply.fault == "stall" and not self.server.closed:
            if select.select([self.connection], [], [], 0.02)[0]:
                request.hung_up.set()
                break
