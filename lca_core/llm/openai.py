"""The OpenAI-compatible wire format."""

import ssl
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING

from lca_core.config.endpoint import Endpoint
from lca_core.llm import loopback
from lca_core.llm.parsing import openai as replies
from lca_core.llm.parsing.draft import Draft
from lca_core.llm.wire import Request, Response
from lca_core.protocol.messages import AssistantMessage, Json, ToolResult, UserMessage

if TYPE_CHECKING:
    from lca_core.llm.remote import Remote


class OpenAiWire:
    chat_path = "/chat/completions"

    def __init__(self, endpoint: Endpoint, verify: ssl.SSLContext | bool) -> None:
        headers = {"Content-Type": "application/json", "User-Agent": "lca"}
        if endpoint.token:
            headers["Authorization"] = f"Bearer {endpoint.token}"
        headers |= {name.title(): value for name, value in endpoint.options.headers.items() if value}
        self._http: loopback.Loopback | Remote
        if loopback.suits(endpoint.url):
            self._http = loopback.Loopback(endpoint.url, headers)
        else:
            from lca_core.llm import remote

            self._http = remote.Remote(headers, verify, endpoint.loopback)
        self.failures = self._http.failures

    def messages(self, request: Request, endpoint: Endpoint, refused: frozenset[str]) -> list[Json]:
        opening = {"role": "user" if "system" in refused else "system", "content": request.system}
        made: list[Json] = [] if request.continued else [opening]
        for message in request.messages:
            if isinstance(message, ToolResult):
                made.append({"role": "tool", "tool_call_id": message.call_id, "content": message.text})
            elif isinstance(message, AssistantMessage):
                opaque = {} if "echo" in refused else message.opaque.get(endpoint.label, {})
                made.append(replies.assistant(message, opaque))
            elif (last := made[-1])["role"] == "user":  # Many chat templates refuse two turns of one role in a row.
                last["content"] = _joined(last["content"], _content(message))
            else:
                made += [{"role": "assistant", "content": "Noted."}] * (last["role"] == "tool" and "user" in refused)
                made.append({"role": "user", "content": _content(message)})
        return made

    def body(self, request: Request, endpoint: Endpoint, refused: frozenset[str]) -> Json:
        body: Json = {"model": endpoint.model}
        if request.tools:
            specs = ({"name": t.name, "description": t.description, "parameters": t.parameters} for t in request.tools)
            body["tools"] = [{"type": "function", "function": spec} for spec in specs]
        stream = request.stream and "stream" not in refused
        schema = request.schema and {"type": "json_schema", "json_schema": {"name": "reply", "schema": request.schema}}
        optional = {
            "stream_options": {"include_usage": True} if stream else None,
            "temperature": request.temperature,
            "reasoning_effort": {"auto": None, "off": "none"}.get(request.effort, request.effort),
            "response_format": schema,
        }
        limit = "max_completion_tokens" if "max_tokens" in refused else "max_tokens"
        body |= {"messages": self.messages(request, endpoint, refused), limit: request.max_tokens, "stream": stream}
        return body | {name: value for name, value in optional.items() if value is not None and name not in refused}

    def decoder(self, draft: Draft) -> replies.Decoder:
        return replies.Decoder(draft)

    def send(self, url: str, body: bytes | None) -> AbstractAsyncContextManager[Response]:
        return self._http.send(url, body)

    async def close(self) -> None:
        await self._http.close()


def _content(message: UserMessage) -> str | list[Json]:
    if not message.images:
        return message.text
    urls = (f"data:{image.media_type};base64,{image.data}" for image in message.images)
    return [*({"type": "image_url", "image_url": {"url": url}} for url in urls), {"type": "text", "text": message.text}]


def _joined(*contents: str | list[Json]) -> str | list[Json]:
    if all(isinstance(content, str) for content in contents):
        return "\n\n".join(map(str, contents))
    return [part for c in contents for part in ([{"type": "text", "text": c}] if isinstance(c, str) else c)]
