"""Servers on loopback for sandboxed commands to reach: a site that serves a folder, and a proxy like the user's own."""

import select
import socket
from contextlib import suppress
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from .serving import Serving


class Site(Serving, ThreadingHTTPServer):
    """GET serves the folder, and POST echoes the body. As a proxy, it leads every CONNECT to the port `tunnels_to`."""

    def __init__(self, folder, tls=None):
        super().__init__(("127.0.0.1", 0), lambda *args: _Handler(*args, directory=folder))
        self.folder, self.port = folder, self.server_port
        self.requests = []  # The first line and the headers of each.
        self.status = self.tunnels_to = None  # With a status, every request is refused.
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    @property
    def lines(self):
        return [line.removesuffix(" HTTP/1.1") for line, _ in self.requests]


class _Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, format, *arguments):
        pass

    def parse_request(self):
        if not super().parse_request():
            return False
        self.server.requests.append((self.requestline, self.headers))
        if self.server.status:
            self.send_error(self.server.status, explain=str(self.headers))
        elif self.path.startswith("http://"):
            self.path = "/" + self.path.split("/", 3)[3]
        return not self.server.status

    def do_POST(self):
        if length := self.headers["Content-Length"]:
            body = self.rfile.read(int(length))
        else:
            body = b""
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.wfile.write(b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body))

    def do_CONNECT(self):
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", self.server.tunnels_to)) as far, suppress(OSError):
            self.send_response(200)
            self.end_headers()
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)
