"""Replies in the OpenAI-compatible format, and the same replies on their way back."""

import json
from typing import Any

from lca_core.llm.parsing.draft import FILTERED, Draft, counts
from lca_core.llm.parsing.fragments import Fragments
from lca_core.protocol.events import Usage
from lca_core.protocol.messages import AssistantMessage, Json
from lca_core.protocol.text import fix_surrogates

_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_text", "thinking")
_ECHOED_FIELDS = ("extra_content", "reasoning_opaque")
_DETAIL_TEXTS = ("text", "summary")
_LIMITS = {"length", "max_tokens", "max_output_tokens", "model_length"}
_FAILURES = {
    **dict.fromkeys(("content_filter", "safety", "recitation", "prohibited_content", "blocklist", "spii"), FILTERED),
    **dict.fromkeys(("error", "network_error"), "The server failed in the middle of the reply."),
    **dict.fromkeys(("abort", "aborted", "cancelled"), "The server gave up on the reply before its end."),
    "sensitive": FILTERED,
    "insufficient_system_resource": "The server ran out of resources in the middle of the reply.",
    "malformed_function_call": "The server could not read the model's tool call.",
}
_CACHED = (
    "prompt_tokens_details.cached_tokens",
    "input_tokens_details.cached_tokens",
    "prompt_cache_hit_tokens",
    "cache_read_input_tokens",
    "cached_tokens",
    "cache_n",
)
_WRITTEN = ("prompt_tokens_details.cache_write_tokens", "cache_creation_input_tokens")


class Decoder:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._fragments = Fragments(draft)
        self._counts: dict[str, int] = {}
        self._details: list[tuple[Json, dict[str, list[str]]]] = []
        self._streamed = False
        draft.settle = self._settle

    def event(self, data: Json) -> None:
        choice = (data.get("choices") or [None])[0] or {}
        before = self._draft.pieces
        self._delta(choice.get("delta") or {}, whole=False)
        self._streamed |= self._draft.pieces > before
        if message := choice.get("message"):
            # After deltas, a message repeats them, but it may be the first to have the calls.
            news = {} if self._draft.calls else {"tool_calls": message.get("tool_calls")}
            self._delta(news if self._streamed else message, whole=True)
        for usage in (data.get("timings"), choice.get("usage"), data.get("usage")):
            if usage:
                self._usage(usage)
        if reason := choice.get("finish_reason"):
            self._stop(str(reason).lower())
            self._stop(str(choice.get("native_finish_reason")).lower())
        if error := choice.get("error"):
            words = error.get("message", error) if isinstance(error, dict) else error
            self._draft.ended = True
            self._draft.failure = fix_surrogates(f"The server failed in the middle of the reply: {str(words)[:1000]}")

    def whole(self, data: Json) -> None:
        if not (choice := data["choices"][0]).keys() & {"message", "delta", "finish_reason"}:
            raise KeyError(f"no message among {list(choice)}")
        self.event(data)
        self._draft.ended = True

    def _delta(self, delta: Json, whole: bool) -> None:
        thought = ""
        for field in _REASONING_FIELDS:
            if isinstance(value := delta.get(field), str) and value:
                self._draft.opaque["reasoningField"], thought = field, value
                break
        details = [self._detail(detail) for detail in delta.get("reasoning_details") or () if isinstance(detail, dict)]
        if thought := thought or "".join(details):
            self._draft.reasoning(thought)
        if content := delta.get("content") or delta.get("refusal"):
            self._content(content, thinking=False)
        for field in _ECHOED_FIELDS:
            if delta.get(field):
                self._draft.opaque.setdefault("fields", {})[field] = delta[field]
        fragments = delta.get("tool_calls") or delta.get("function_call") or ()
        for fragment in [fragments] if isinstance(fragments, dict) else filter(None, fragments):
            self._fragments.add(fragment, whole)

    def _content(self, content: Any, thinking: bool) -> None:
        if isinstance(content, list):
            for part in content:
                self._content(part, thinking)
        elif isinstance(content, dict):
            inner = content.get("text") or content.get("thinking") or content.get("refusal")
            self._content(inner, thinking or content.get("type") in ("thinking", "reasoning"))
        elif content:
            (self._draft.reasoning if thinking else self._draft.text)(str(content))

    def _detail(self, detail: Json) -> str:
        """Join the pieces of one of OpenRouter's reasoning blocks. Gives the readable text that this one adds."""
        texts = {key: detail[key] for key in _DETAIL_TEXTS if isinstance(detail.get(key), str)}
        last = self._details[-1][0] if self._details else {}
        same = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if not last or not same or "data" in detail or (last.get("signature") and any(texts.values())):
            self._details.append((dict(detail), {}))
        merged, parts = self._details[-1]
        merged.update((key, value) for key, value in detail.items() if value)
        for key, text in texts.items():
            parts.setdefault(key, []).append(text)
        return "".join(texts.values())

    def _settle(self) -> None:
        if self._details:
            self._draft.opaque["reasoningDetails"] = [
                detail | {key: fix_surrogates("".join(texts)) for key, texts in parts.items()}
                for detail, parts in self._details
            ]

    def _stop(self, reason: str) -> None:
        self._draft.ended = True
        self._draft.cut_off |= reason in _LIMITS
        # Gemini writes its own reason after a colon.
        for word in reason.split(":"):
            self._draft.failure = self._draft.failure or _FAILURES.get(word.strip(), "")

    def _usage(self, usage: object) -> None:
        self._counts |= counts(usage)

        def first(*keys: str) -> int:
            return next((self._counts[key] for key in keys if key in self._counts), 0)

        cached = first(*_CACHED)
        sent = first("prompt_tokens", "input_tokens") or cached + first("prompt_cache_miss_tokens", "prompt_n")
        self._draft.usage = Usage(sent, first("completion_tokens", "output_tokens", "predicted_n"), cached)
        self._draft.cache_written = first(*_WRITTEN)


def assistant(message: AssistantMessage, opaque: Json) -> Json:
    """A past message on the wire. `opaque` is what this same server sent with it, or empty."""
    made: Json = {"role": "assistant", "content": message.text, **opaque.get("fields", {})}
    renamed = {}
    if message.calls:
        made["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)},
            }
            for call in message.calls
        ]
        for call, original in zip(made["tool_calls"], opaque.get("calls", ()), strict=False):
            renamed[original["id"]] = call["id"]
            if original["extra"]:
                call["extra_content"] = original["extra"]
        if field := opaque.get("reasoningField"):
            made[field] = message.reasoning
    if details := opaque.get("reasoningDetails"):
        # An encrypted block is tied to its call by id.
        made["reasoning_details"] = [
            d | {"id": renamed[d["id"]]} if str(d.get("id")) in renamed else d for d in details
        ]
    return made
