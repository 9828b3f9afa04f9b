"""An OpenAI-compatible transcription endpoint on a loopback port, and recordings to send to it."""

import contextlib
import io
import json
import select
import threading
import wave
from base64 import b64encode
from dataclasses import dataclass, field
from email import message_from_bytes
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .serving import Serving

SPEECH_KEY = "sk-speech-0123456789abcdef"
STALL = object()  # An answer that never comes.


def wav(frames=b"\0\0" * 160, rate=16_000):
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, rate, 0, "NONE", ""))
        writer.writeframes(frames)
    return file.getvalue()


def audio(data, mime_type="audio/wav"):
    return {"type": "audio", "mimeType": mime_type, "data": b64encode(data).decode()}


def transcribe(editor, data, mime_type="audio/wav"):
    return editor.request("_galley/dictation/transcribe", audio=b64encode(data).decode(), mimeType=mime_type)


@dataclass
class Upload:
    path: str
    headers: Message
    parts: dict = field(repr=False)
    hung_up: threading.Event = field(default_factory=threading.Event)

    @property
    def fields(self):
        return {name: part.get_payload() for name, part in self.parts.items() if name != "file"}

    @property
    def file(self):
        part = self.parts["file"]
        return part.get_filename(), part.get_content_type(), part.get_payload(decode=True)


class SpeechServer(Serving, ThreadingHTTPServer):
    """Each of `answers` is the words, STALL, or a status with a body and headers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.uploads, self.answers = [], []
        self.stalled = threading.Event()

    def provider(self, name="ears", more=""):
        return f'[providers.{name}]\napi = "openai-chat"\nbase_url = "{self.url}"\napi_key_env = "SPEECH_KEY"\n{more}\n'

    def config(self, more=""):
        """`more` is added to the provider's table."""
        return f'[dictation]\nmodel = "ears/whisper"\n{self.provider(more=more)}'


class Handler(BaseHTTPRequestHandler):
    def log_message(self, format, *arguments):
        pass

    def handle(self):
        with contextlib.suppress(OSError):  # The caller hung up.
            super().handle()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        form = message_from_bytes(f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode() + body)
        parts = {part.get_param("name", header="content-disposition"): part for part in form.get_payload()}
        self.server.uploads.append(upload := Upload(self.path, self.headers, parts))
        answer = self.server.answers.pop(0) if self.server.answers else (400, "unscripted", {})
        if answer is STALL:
            self.stall(upload)
        else:
            self.answer(*((200, {"text": answer}, {}) if isinstance(answer, str) else answer))

    def answer(self, status, body, headers):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(data)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def stall(self, upload):
        self.server.stalled.set()
        while not (self.server.closed or upload.hung_up.is_set()):
            if select.select([self.connection], [], [], 0.02)[0]:
                upload.hung_up.set()
