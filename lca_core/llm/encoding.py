"""A request as bytes, for a model that may take no images or tools. What the last one held is not encoded again."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from lca_core.config.endpoint import Endpoint
from lca_core.llm import text_calls
from lca_core.llm.growth import Fold
from lca_core.llm.wire import Body, Request, Wire
from lca_core.protocol.messages import Json, Message, UserMessage

_JSON = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


@dataclass(frozen=True, slots=True)
class Form:
    """How requests to one model are written."""

    wire: Wire
    endpoint: Endpoint
    refused: frozenset[str]
    images: bool
    native_tools: bool


class Encoder:
    def __init__(self) -> None:
        self._earlier = Fold(b"")
        self._lists: dict[str, tuple[list[object], bytes]] = {}

    def body(self, request: Request, form: Form) -> Body:
        native, extra = form.native_tools and bool(request.tools), form.endpoint.options.extra_body
        if request.tools and not native:
            request = replace(request, system=request.system + text_calls.described(request.tools), tools=())

        def part(messages: Sequence[Message], continued: bool) -> Request:
            messages = messages if form.images else [_without_images(message) for message in messages]
            return replace(
                request, messages=messages if native else text_calls.flattened(messages), continued=continued
            )

        def add(earlier: bytes, messages: Sequence[Message]) -> bytes:
            written = form.wire.messages(part(messages, bool(earlier)), form.endpoint, form.refused)
            return b"".join([earlier, _encoded(written)[1:-1], b","])

        earlier, last = self._earlier.split(request.messages, add, (form, native, request.system))
        fields = _merged(form.wire.body(part(last, bool(earlier)), form.endpoint, form.refused), extra)
        sent, shown = list[bytes](), list[bytes]()
        for name, value in fields.items():
            start, (data, same) = b"%s%s:" % (b"," if sent else b"{", _encoded(name)), self._field(name, value)
            if name == "messages" and earlier and name not in extra:
                sent += [start, b"[", earlier, data[1:]]
                shown += [start, b'["(%d earlier messages)",' % (len(request.messages) - len(last)), data[1:]]
            else:
                sent += [start, data]
                shown += [start, b'"(as before)"' if same and earlier else data]
        return Body(fields, b"".join([*sent, b"}"]), b"".join([*shown, b"}"]).decode())

    def _field(self, name: str, value: object) -> tuple[bytes, bool]:
        """Its value encoded, and whether that is a list which the last request had too."""
        if not isinstance(value, list):
            return _encoded(value), False
        if not (same := name in self._lists and self._lists[name][0] == value):
            self._lists[name] = value, _encoded(value)
        return self._lists[name][1], same


def _encoded(value: object) -> bytes:
    return _JSON.encode(value).encode(errors="replace")


def _merged(body: Json, extra: Json) -> Json:
    for name, value in extra.items():
        if value is None:
            body.pop(name, None)
        else:
            both = isinstance(value, dict) and isinstance(body.get(name), dict)
            body[name] = body[name] | value if both else value
    return body


def _without_images(message: Message) -> Message:
    if not (isinstance(message, UserMessage) and message.images):
        return message
    names = ", ".join(image.name for image in message.images)
    return replace(message, text=f"{message.text}\n\n[You cannot see images, so this was left out: {names}]", images=())
