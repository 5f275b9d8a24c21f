"""The Anthropic Messages format, sent through its SDK. Importing this takes seconds."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import Any
from urllib.parse import parse_qsl

import anthropic
import httpx2

from lca_core.config.endpoint import Endpoint
from lca_core.llm.formats.base import HttpResponse, WireFormat, dump_json
from lca_core.llm.parsing.draft import FILTERED, PartialCall, PartialReply, token_counts
from lca_core.llm.quirks import Quirk
from lca_core.llm.request import ChatRequest
from lca_core.protocol.messages import AssistantMessage, Json, Message, ToolResult, UserMessage
from lca_core.protocol.text import fix_surrogates

_SDK_ARGUMENTS = ("model", "max_tokens", "messages", "system", "tools", "stream")
"""The rest goes in `extra_body`: the SDK rejects `temperature`, and prints warnings about `thinking`."""
_KEY_HEADERS = ("Authorization", "X-Api-Key")
_CACHE_POINT = {"cache_control": {"type": "ephemeral"}}
_THINKS_UNASKED = re.compile(r"claude-(fable|mythos|(opus|sonnet|haiku)-([5-9]|\d\d(?!\d)))")
_THINKING_BUDGETS = {"low": 2_048, "medium": 8_192, "high": 16_384}
_MIN_THINKING_BUDGET = 1_024
_CUT_OFF_REASONS = ("max_tokens", "model_context_window_exceeded", "length")
_FAILURES = {
    "refusal": "The model declined to go on with this request.",
    "content_filter": FILTERED,
    "error": "The server failed in the middle of the reply.",
}
_BLOCK_TYPE_OF_DELTA = {
    "text_delta": "text",
    "input_json_delta": "tool_use",
    "thinking_delta": "thinking",
    "signature_delta": "thinking",
}


class AnthropicFormat(WireFormat):
    chat_path = "/v1/messages"
    models_path = "/v1/models?limit=1000"
    transport_errors = (*WireFormat.transport_errors, anthropic.AnthropicError, httpx2.HTTPError, httpx2.InvalidURL)

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        base_url, _, query = endpoint.url.partition("?")
        self._sdk = anthropic.AsyncAnthropic(
            # Any explicit credential stops it from reading profile files.
            api_key="unused",
            base_url=base_url,
            default_query=dict(parse_qsl(query, keep_blank_values=True)),
            max_retries=0,
            timeout=None,
            open_telemetry=False,
            # Its own client would follow a redirect, key and all.
            http_client=httpx2.AsyncClient(timeout=None, **self._transport_options),
        )
        # Requests outside the SDK, such as those to Ollama's own API, carry its version and custom headers too.
        for name, value in self._sdk.default_headers.items():
            if isinstance(value, str) and name.title() not in (*_KEY_HEADERS, *self._headers):
                self._http.headers[name] = value

    def headers(self, endpoint: Endpoint) -> dict[str, str]:
        headers = super().headers(endpoint)
        if endpoint.api_key:
            headers["X-Api-Key"] = endpoint.api_key
        return headers

    def encode(self, request: ChatRequest) -> Json:
        cache_point = {} if Quirk.NO_CACHE_CONTROL in request.quirks else _CACHE_POINT
        messages = _encode_messages(request)
        body: Json = {
            "model": request.endpoint.model,
            "system": [{"type": "text", "text": request.system, **cache_point}],
            "messages": messages,
            "max_tokens": request.max_tokens,
            "stream": request.stream,
            **_thinking_fields(request),
        }
        if request.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in request.tools
            ]
        if Quirk.NO_TOP_LEVEL_CACHE_CONTROL in request.quirks and messages:
            messages[-1]["content"][-1] |= cache_point
        else:  # At the top level it marks the end of the conversation without changing any message.
            body |= cache_point
        if request.schema:
            schema = _without_list_bounds(request.schema)
            body.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": schema}
        thinks = "thinking" in body and body["thinking"]["type"] != "disabled"
        if request.temperature is not None and not thinks:
            body["temperature"] = min(request.temperature, 1)
        if Quirk.NO_OUTPUT_CONFIG in request.quirks:
            body.pop("output_config", None)
        return body

    def decoder(self, draft: PartialReply) -> "AnthropicDecoder":
        return AnthropicDecoder(draft)

    @asynccontextmanager
    async def send_chat(self, url: str, body: Json) -> AsyncIterator[HttpResponse]:
        """Send through `messages.create`, but read the raw reply: its typed stream refuses what local servers omit."""
        fields = json.loads(dump_json(body))  # The SDK cannot encode a lone surrogate.
        arguments: dict[str, Any] = {name: fields.pop(name, anthropic.omit) for name in _SDK_ARGUMENTS}
        # The SDK would send its own key as a Bearer token.
        headers: dict[str, str | anthropic.Omit] = dict.fromkeys(_KEY_HEADERS, anthropic.omit)
        headers |= self._headers
        request = self._sdk.messages.with_streaming_response.create(
            **arguments, extra_headers=headers, extra_body=fields
        )
        async with AsyncExitStack() as stack:
            try:
                response = (await stack.enter_async_context(request)).http_response
            except anthropic.APIStatusError as error:
                response = error.response
                stack.push_async_callback(response.aclose)
            yield response

    async def close(self) -> None:
        await self._sdk.close()
        await super().close()


def _thinking_fields(request: ChatRequest) -> Json:
    """Translate `reasoningEffort`. Newer models take an effort, and older ones a budget of tokens."""
    if Quirk.NO_THINKING in request.quirks:
        return {}
    if request.effort == "off":
        return {"thinking": {"type": "disabled"}}
    # Without it, newer models send their thinking blocks empty.
    display = {} if Quirk.NO_REASONING_SUMMARY in request.quirks else {"display": "summarized"}
    is_adaptive = Quirk.NO_ADAPTIVE_THINKING not in request.quirks
    if request.effort == "auto":
        thinks = is_adaptive and not request.engine and _THINKS_UNASKED.search(request.endpoint.model)
        return {"thinking": {"type": "adaptive", **display}} if thinks else {}
    effort = "low" if request.effort == "minimal" else request.effort
    if is_adaptive:
        return {"thinking": {"type": "adaptive", **display}, "output_config": {"effort": effort}}
    budget = min(_THINKING_BUDGETS.get(effort, _THINKING_BUDGETS["high"]), request.max_tokens // 2)
    if budget < _MIN_THINKING_BUDGET or _continues_without_thinking(request):
        return {}
    return {"thinking": {"type": "enabled", "budget_tokens": budget, **display}}


def _continues_without_thinking(request: ChatRequest) -> bool:
    """Tell whether the running turn began without thinking, as another model's does. A budget is refused then."""
    turn = takewhile(lambda message: not isinstance(message, UserMessage), reversed(request.messages))
    replies = [message for message in turn if isinstance(message, AssistantMessage)]
    return bool(replies) and not any(request.opaque_of(reply).get("thinking") for reply in replies)


def _without_list_bounds(schema: Json) -> Json:
    """Drop minItems and maxItems, which the API refuses."""
    kept = {key: value for key, value in schema.items() if not (key.endswith("Items") and isinstance(value, int))}
    return {key: _without_list_bounds(value) if isinstance(value, dict) else value for key, value in kept.items()}


def _encode_messages(request: ChatRequest) -> list[Json]:
    encoded: list[Json] = []
    for message in request.messages:
        role = "assistant" if isinstance(message, AssistantMessage) else "user"
        blocks = _encode_blocks(message, request)
        if encoded and encoded[-1]["role"] == role:
            encoded[-1]["content"] += blocks
        else:
            encoded.append({"role": role, "content": blocks})
    return encoded


def _encode_blocks(message: Message, request: ChatRequest) -> list[Json]:
    if isinstance(message, UserMessage):
        return _with_images(message)
    if isinstance(message, ToolResult):
        content = _with_images(message) if message.images else message.text
        result: Json = {"type": "tool_result", "tool_use_id": message.call_id, "content": content}
        if message.failed:
            result["is_error"] = True
        return [result]
    return encode_assistant(message, request.opaque_of(message))


def _with_images(message: UserMessage | ToolResult) -> list[Json]:
    sources = [{"type": "base64", "media_type": image.media_type, "data": image.data} for image in message.images]
    images: list[Json] = [{"type": "image", "source": source} for source in sources]
    return [*images, {"type": "text", "text": message.text}]


def encode_assistant(message: AssistantMessage, opaque: Json) -> list[Json]:
    """Encode an earlier reply as blocks. `opaque` is what this same server sent with it, or empty."""
    thoughts = iter(opaque.get("thinking", ()))
    calls = ({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments} for call in message.calls)
    blocks: list[Json] = []
    position = 0
    for slot in _block_order(message, opaque):
        if isinstance(slot, int):
            text = message.text[position : position + slot]
            position += slot
            if text.strip():
                blocks.append({"type": "text", "text": text})
        elif slot == "tool_use":
            blocks.extend(islice(calls, 1))
        else:
            thought: Json = next(thoughts, {})
            if thought.get("signature") or thought.get("data"):
                blocks.append(dict(thought))
    return [*blocks, *calls]


def _block_order(message: AssistantMessage, opaque: Json) -> list[str | int]:
    """List the reply's original blocks by type, with a text as its length. The API refuses thinking that has moved."""
    order: list[str | int] = opaque.get("order") or ["thinking" for _ in opaque.get("thinking", ())]
    if sum(slot for slot in order if isinstance(slot, int)) == len(message.text):
        return order
    # The text has lost markup or a secret since, so it cannot be cut where it was.
    leading = list(takewhile(lambda slot: slot == "thinking", order))
    later = [slot for slot in order[len(leading) :] if isinstance(slot, str)]
    return [*leading, len(message.text), *later]


@dataclass(eq=False, slots=True)
class _ContentBlock:
    start: Json
    call: PartialCall = field(default_factory=PartialCall)
    text: list[str] = field(default_factory=list)
    signature: list[str] = field(default_factory=list)

    @property
    def type(self) -> Any:
        return self.start["type"]


class AnthropicDecoder:
    def __init__(self, draft: PartialReply) -> None:
        self._draft = draft
        self._blocks: list[_ContentBlock] = []
        self._by_index: dict[str, _ContentBlock] = {}
        self._latest_by_type: dict[str, _ContentBlock] = {}
        self._counts: dict[str, int] = {}
        draft.finalize_opaque = self._store_thinking

    def add_event(self, data: Json) -> None:
        match data.get("type"):
            case "message_start":
                self._add_usage((data.get("message") or {}).get("usage"))
            case "content_block_start":
                self._by_index[str(data.get("index"))] = self._begin_block(data["content_block"])
            case "content_block_delta":
                self._add_delta(str(data.get("index")), data["delta"])
            case "message_delta":
                self._add_usage(data.get("usage"))
                self._finish((data.get("delta") or {}).get("stop_reason"))
            case "message_stop":
                self._draft.ended = True
            case "message":
                self.add_body(data)

    def add_body(self, data: Json) -> None:
        content = data["content"] or []
        if isinstance(content, str):
            content = [{"type": "text", "text": content}]
        for block in content:
            self._begin_block(block)
        self._add_usage(data.get("usage"))
        self._finish(data.get("stop_reason"))
        self._draft.ended = True

    def _begin_block(self, start: Json) -> _ContentBlock:
        block = _ContentBlock(start)
        self._latest_by_type[block.type] = block
        self._blocks.append(block)
        self._draft.is_reasoning = block.type == "thinking"
        if block.type == "tool_use":
            block.call = self._draft.add_call(PartialCall(str(start.get("id") or ""), str(start.get("name") or "")))
            if start.get("input"):
                _add_arguments(block.call, start["input"])
        elif block.type in ("text", "thinking"):
            self._add_text(block, start.get(block.type))
        return block

    def _add_delta(self, index: str, delta: Json) -> None:
        block_type = _BLOCK_TYPE_OF_DELTA.get(delta.get("type", ""))
        if not block_type:
            return
        block = self._by_index.get(index)
        if block and block_type == "tool_use" and block.type.endswith("_tool_use"):
            return  # The server runs that tool itself.
        if not block or block.type != block_type:
            block = self._latest_by_type.get(block_type) or self._begin_block({"type": block_type})
        if block_type != "tool_use":
            self._add_text(block, delta.get(block_type))
            if delta.get("signature"):
                block.signature.append(str(delta["signature"]))
        elif delta.get("partial_json"):
            self._draft.pieces += 1
            _add_arguments(block.call, delta["partial_json"])

    def _add_text(self, block: _ContentBlock, text: object) -> None:
        if not text:
            return
        block.text.append(str(text))
        if block.type == "text":
            self._draft.add_text(str(text))
        else:
            self._draft.add_reasoning(str(text))

    def _finish(self, reason: str | None) -> None:
        if not reason:
            return
        self._draft.ended = True
        if reason in _CUT_OFF_REASONS:
            self._draft.cut_off = True
        self._draft.failure = self._draft.failure or _FAILURES.get(reason, "")
        self._draft.is_filtered = reason in ("refusal", "content_filter")

    def _add_usage(self, usage: object) -> None:
        if not usage:
            return
        self._counts |= token_counts(usage)
        written = self._counts.get("cache_creation_input_tokens", 0)
        cached = self._counts.get("cache_read_input_tokens", 0)
        total_input = self._counts.get("input_tokens", 0) + written + cached
        self._draft.set_usage(total_input, self._counts.get("output_tokens", 0), cached, written)

    def _store_thinking(self) -> None:
        thoughts: list[Json] = []
        order: list[str | int] = []
        for block in self._blocks:
            text = fix_surrogates("".join(block.text))
            if block.type == "thinking":
                signature = "".join(block.signature) or block.start.get("signature") or ""
                thoughts.append(block.start | {"thinking": text, "signature": signature})
                order.append("thinking")
            elif block.type == "redacted_thinking":
                thoughts.append(block.start)
                order.append("thinking")
            elif block.type == "text":
                order.append(len(text))
            elif block.type == "tool_use":
                order.append("tool_use")
        if thoughts:
            self._draft.opaque |= {"thinking": thoughts, "order": order}


def _add_arguments(call: PartialCall, piece: Any) -> None:
    """Add to a call's arguments, which some servers send as an object and not as text."""
    call.parsed = not isinstance(piece, str)
    call.arguments.append(json.dumps(piece) if call.parsed else piece)
