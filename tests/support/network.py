"""Servers on loopback that stand for the user's own proxy and services, so that no name is ever looked up."""

import socket
import threading
from collections import namedtuple
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_Request = namedtuple("_Request", "path headers body")


class _ProxyHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(_Request(self.path, self.headers, body))
        self.send_response(200)
        self.send_header("Content-Length", "11")
        self.end_headers()
        self.wfile.write(b"the-package")

    def do_POST(self):
        self.do_GET()

    def do_CONNECT(self):
        """Open the tunnel, and be the server at its end too."""
        self.server.requests.append(_Request(self.path, self.headers, b""))
        self.send_response(self.server.tunnel_status)
        self.end_headers()

    def log_message(self, *_):
        pass


class _UserProxy(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _ProxyHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.tunnel_status = 200

    @property
    def targets(self):
        return [request.path for request in self.requests]


@contextmanager
def user_proxy(rig):
    with _UserProxy() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        rig.env |= dict.fromkeys(("http_proxy", "https_proxy"), server.url)
        try:
            yield server
        finally:
            server.shutdown()


def was_reached(listener):
    listener.setblocking(False)
    try:
        listener.accept()[0].close()
    except BlockingIOError:
        return False
    return True


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
