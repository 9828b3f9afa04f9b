"""A SOCKS 5 proxy on loopback, which leads every connection to one port of this machine."""

import select
import socket
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

from .serving import Serving


class SocksProxy(Serving, ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, leads_to):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.leads_to, self.address, self.hosts = leads_to, f"127.0.0.1:{self.server_address[1]}", []


class _Handler(BaseRequestHandler):
    def handle(self):
        client = self.request
        client.recv(257)
        client.sendall(b"\x05\x00")  # No login is needed.
        self.server.hosts.append(client.recv(262)[5:-2].decode())
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.leads_to)) as server:
            client.sendall(b"\x05\x00\x00\x01" + bytes(6))
            while data := (ready := select.select([client, server], [], [])[0][0]).recv(65536):
                (server if ready is client else client).sendall(data)
