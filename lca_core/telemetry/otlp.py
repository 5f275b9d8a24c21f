"""Spans through the OpenTelemetry SDK to a collector, as OTLP protobuf over HTTP.

The SDK gets every option here, since it takes what is left out from OTEL_* variables. Its own HTTP exporter adds
headers and certificates from them whatever it is given, so httpx carries the SDK's bytes.
"""

import ssl
from collections.abc import Sequence
from typing import Self
from urllib.parse import urlsplit

import httpx
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.metrics import NoOpMeterProvider
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, TracerProvider
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import NonRecordingSpan, SpanContext, SpanKind, StatusCode, set_span_in_context

from lca_core.config.endpoint import is_loopback
from lca_core.protocol.errors import LcaError
from lca_core.telemetry.spans import Span

_PATH = "/v1/traces"
_SECONDS = 10
_LIMIT = 128


class _Replayed(IdGenerator):
    """A child ends before its parent, so ids are made as spans begin and the SDK is only told them."""

    span: Span

    def generate_span_id(self) -> int:
        return self.span.id

    def generate_trace_id(self) -> int:
        return self.span.trace


class Sender:
    """Its provider is never made the global one: libraries would trace through it, and a program may have its own."""

    def __init__(self, address: str) -> None:
        parts = urlsplit(address)
        self._url = parts._replace(path=parts.path.removesuffix(_PATH) + _PATH).geturl()
        self._ids = _Replayed()
        self._tracer = TracerProvider(
            sampler=ALWAYS_ON,
            resource=Resource({"service.name": "lca"}),
            shutdown_on_exit=False,
            id_generator=self._ids,
            span_limits=SpanLimits(*[_LIMIT] * 8),
            meter_provider=NoOpMeterProvider(),
        ).get_tracer("lca")
        # Loading the system's certificates is slow, and plain HTTP needs none.
        verify = parts.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._client = httpx.Client(
            headers={"Content-Type": "application/x-protobuf", "User-Agent": "lca"},
            timeout=_SECONDS,
            follow_redirects=False,
            verify=verify,
            # A client with its own transport ignores the proxy variables.
            transport=httpx.HTTPTransport(verify=verify) if is_loopback(address) else None,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def send(self, spans: Sequence[Span]) -> None:
        """Raises LcaError, in words that quote neither the address nor the answer."""
        if not (made := [each for span in spans if (each := self._replayed(span))]):
            raise LcaError("OTEL_SDK_DISABLED is set")
        try:
            with self._client.stream("POST", self._url, content=encode_spans(made).SerializeToString()) as response:
                if not response.is_success:
                    raise LcaError(f"it answered with status {response.status_code}")
        except httpx.TimeoutException:
            raise LcaError("it did not answer in time") from None
        except httpx.HTTPError:
            raise LcaError("it cannot be reached") from None

    def _replayed(self, span: Span) -> ReadableSpan | None:
        self._ids.span, context = span, Context()
        if span.parent:
            context = set_span_in_context(NonRecordingSpan(SpanContext(span.trace, span.parent.id, False)), context)
        made = self._tracer.start_span(
            f"{span.operation} {span.subject}",
            context,
            SpanKind.CLIENT if span.operation == "chat" else SpanKind.INTERNAL,
            {"gen_ai.operation.name": span.operation, **span.attributes},
            start_time=span.started,
        )
        if span.error:
            made.set_attribute("error.type", span.error)
            made.set_status(StatusCode.ERROR)
        made.end(span.started + span.nanoseconds)
        return made if isinstance(made, ReadableSpan) else None
