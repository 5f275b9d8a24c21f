"""The Anthropic Messages wire format, through its SDK. Importing this takes seconds."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import anthropic
import httpx2

from lca_core.config.endpoint import Endpoint
from lca_core.llm.parsing import anthropic as replies
from lca_core.llm.parsing.draft import Draft
from lca_core.llm.wire import Request, Response
from lca_core.protocol.messages import Json, Message, ToolResult, UserMessage

_CACHE_POINT = {"cache_control": {"type": "ephemeral"}}
_OPTIONAL = frozenset(("temperature", "output_config", "stream"))
_BUDGETS = {"low": 2_048, "medium": 8_192, "high": 16_384}
_LEAST_BUDGET = 1_024


class AnthropicWire:
    chat_path = "/v1/messages"
    failures: tuple[type[Exception], ...] = (anthropic.AnthropicError, httpx2.HTTPError, httpx2.InvalidURL)

    def __init__(self, endpoint: Endpoint, verify: ssl.SSLContext | bool) -> None:
        direct = httpx2.AsyncHTTPTransport(verify=verify) if endpoint.loopback else None
        # The SDK would send a key as a Bearer token, so both headers are set here.
        self._headers: dict[str, Any] = {
            "Authorization": f"Bearer {endpoint.token}" if endpoint.token else anthropic.Omit(),
            "X-Api-Key": endpoint.api_key or anthropic.Omit(),
        } | {name.title(): value for name, value in endpoint.options.headers.items() if value}
        self._client = anthropic.AsyncAnthropic(
            # Any explicit credential stops it from reading profile files.
            api_key="unused",
            base_url=endpoint.url,
            max_retries=0,
            timeout=None,
            open_telemetry=False,
            # Its own client would follow a redirect, key and all.
            http_client=httpx2.AsyncClient(timeout=None, verify=verify, transport=direct),
        )

    def messages(self, request: Request, endpoint: Endpoint, refused: frozenset[str]) -> list[Json]:
        messages: list[Json] = []
        for message in request.messages:
            role, blocks = _blocks(message, "" if "echo" in refused else endpoint.label)
            if messages and messages[-1]["role"] == role:
                messages[-1]["content"] += blocks
            else:
                messages.append({"role": role, "content": blocks})
        return messages

    def body(self, request: Request, endpoint: Endpoint, refused: frozenset[str]) -> Json:
        messages = self.messages(request, endpoint, refused)
        body: Json = {"model": endpoint.model}
        if request.tools:
            body["tools"] = [
                {"name": t.name, "description": t.description, "input_schema": t.parameters} for t in request.tools
            ]
        mark = {} if "cache_control" in refused else _CACHE_POINT
        body |= {"system": [{"type": "text", "text": request.system, **mark}], "messages": messages}
        # At the top level it marks the end of the conversation without changing any message.
        if "top_cache_control" in refused and messages:
            messages[-1]["content"][-1] = messages[-1]["content"][-1] | mark
        else:
            body |= mark
        body |= {"max_tokens": request.max_tokens, "stream": request.stream} | _thinking(request, refused)
        if request.schema:
            body.setdefault("output_config", {})["format"] = {
                "type": "json_schema",
                "schema": _without_counts(request.schema),
            }
        if request.temperature is not None and body.get("thinking", {"type": "disabled"})["type"] == "disabled":
            body["temperature"] = min(request.temperature, 1)
        return {name: value for name, value in body.items() if name not in refused & _OPTIONAL}

    def decoder(self, draft: Draft) -> replies.Decoder:
        return replies.Decoder(draft)

    @asynccontextmanager
    async def send(self, url: str, body: bytes | None) -> AsyncIterator[Response]:
        # The raw response, since the SDK's typed stream refuses what local servers leave out.
        options: anthropic.RequestOptions = {"headers": self._headers}
        response: Any
        try:
            if body is None:
                response = await self._client.get(url, cast_to=httpx2.Response, options=options)
            else:
                response = await self._client.post(
                    url, cast_to=httpx2.Response, content=body, options=options, stream=True
                )
        except anthropic.APIStatusError as error:
            response = error.response
        try:
            yield response
        finally:
            await response.aclose()

    async def close(self) -> None:
        await self._client.close()


def _thinking(request: Request, refused: frozenset[str]) -> Json:
    """Newer models take an effort, and older ones a budget of tokens."""
    if request.effort == "auto" or "thinking" in refused:
        return {}
    if request.effort == "off":
        return {"thinking": {"type": "disabled"}}
    effort = "low" if request.effort == "minimal" else request.effort
    if "adaptive" not in refused:
        return {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}
    budget = min(_BUDGETS.get(effort, _BUDGETS["high"]), request.max_tokens // 2)
    return {"thinking": {"type": "enabled", "budget_tokens": budget}} if budget >= _LEAST_BUDGET else {}


def _blocks(message: Message, server: str) -> tuple[str, list[Json]]:
    if isinstance(message, UserMessage):
        sources = ({"type": "base64", "media_type": i.media_type, "data": i.data} for i in message.images)
        return "user", [*({"type": "image", "source": s} for s in sources), {"type": "text", "text": message.text}]
    if isinstance(message, ToolResult):
        result: Json = {"type": "tool_result", "tool_use_id": message.call_id, "content": message.text}
        return "user", [result | {"is_error": True} if message.failed else result]
    return "assistant", list(replies.assistant(message, message.opaque.get(server, {})))


def _without_counts(schema: Json) -> Json:
    """The API refuses a schema that bounds the length of a list."""
    kept = {key: value for key, value in schema.items() if not (key.endswith("Items") and isinstance(value, int))}
    return {key: _without_counts(value) if isinstance(value, dict) else value for key, value in kept.items()}
