"""A collector on loopback that decodes OTLP."""

import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def _values(attributes):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in attributes}


@dataclass
class Post:
    path: str
    headers: dict[str, str]
    body: bytes


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.posts = []
        self.status = 200
        """With 0, it closes the connection without a response."""
        self.location = ""
        self.answering = threading.Event()
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def _batches(self):
        requests = [ExportTraceServiceRequest.FromString(post.body) for post in self.posts]
        return [batch for request in requests for batch in request.resource_spans]

    @property
    def resources(self):
        return [_values(batch.resource.attributes) for batch in self._batches()]

    @property
    def spans(self):
        spans = (span for batch in self._batches() for scope in batch.scope_spans for span in scope.spans)
        return sorted(spans, key=lambda span: span.start_time_unix_nano)

    def attributes(self, name):
        return [_values(span.attributes) for span in self.spans if span.name == name]

    def tree(self, parent=b""):
        """Return each span's name, or its name and its children."""
        nodes = [(span.name, self.tree(span.span_id)) for span in self.spans if span.parent_span_id == parent]
        return [(name, children) if children else name for name, children in nodes]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.append(Post(self.path, dict(self.headers), body))
        if self.server.answering.wait(30) and self.server.status:
            self.send_response(self.server.status)
            self.send_header("Location", self.server.location)
            self.send_header("Content-Length", "0")
            self.end_headers()

    def log_message(self, *_):
        pass


def _collector():
    server = Collector()
    yield server
    server.status = 0
    server.answering.set()
    server.shutdown()
    server.server_close()


collector = pytest.fixture(_collector, name="collector")
bystander = pytest.fixture(_collector, name="bystander")
