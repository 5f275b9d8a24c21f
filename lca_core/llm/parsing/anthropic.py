"""Replies in the Anthropic Messages format, and the same replies on their way back."""

import json
from dataclasses import dataclass, field

from lca_core.llm.parsing.draft import FILTERED, Draft, PartialCall, counts
from lca_core.protocol.events import Usage
from lca_core.protocol.messages import AssistantMessage, Json
from lca_core.protocol.text import fix_surrogates

_THOUGHTS = ("thinking", "redacted_thinking")
_LIMITS = ("max_tokens", "model_context_window_exceeded", "length")
_FAILURES = {
    "refusal": "The model declined to go on with this request.",
    "content_filter": FILTERED,
    "error": "The server failed in the middle of the reply.",
}
_BLOCK_OF = {
    "text_delta": "text",
    "input_json_delta": "tool_use",
    "thinking_delta": "thinking",
    "signature_delta": "thinking",
}


@dataclass(eq=False, slots=True)
class _Block:
    start: Json
    call: PartialCall = field(default_factory=PartialCall)
    text: list[str] = field(default_factory=list)
    signature: list[str] = field(default_factory=list)


class Decoder:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._blocks: list[_Block] = []
        self._by_index: dict[str, _Block] = {}
        self._latest: dict[str, _Block] = {}
        self._counts: dict[str, int] = {}
        draft.settle = self._settle

    def event(self, data: Json) -> None:
        match data.get("type"):
            case "message_start":
                self._usage((data.get("message") or {}).get("usage"))
            case "content_block_start":
                self._by_index[str(data.get("index"))] = self._begin(data["content_block"])
            case "content_block_delta":
                self._delta(str(data.get("index")), data["delta"])
            case "message_delta":
                self._usage(data.get("usage"))
                self._stop((data.get("delta") or {}).get("stop_reason"))
            case "message_stop":
                self._draft.ended = True
            case "message":
                self.whole(data)

    def whole(self, data: Json) -> None:
        content = data["content"] or []
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            self._begin(block)
        self._usage(data.get("usage"))
        self._stop(data.get("stop_reason"))
        self._draft.ended = True

    def _begin(self, start: Json) -> _Block:
        block = self._latest[start["type"]] = _Block(start)
        self._blocks.append(block)
        if start["type"] == "tool_use":
            block.call = self._draft.call(PartialCall(str(start.get("id") or ""), str(start.get("name") or "")))
            if given := start.get("input"):
                block.call.parsed = not isinstance(given, str)
                block.call.arguments.append(json.dumps(given) if block.call.parsed else given)
        elif start["type"] in ("text", "thinking"):
            self._write(block, start.get(start["type"]))
        return block

    def _delta(self, index: str, delta: Json) -> None:
        if not (kind := _BLOCK_OF.get(delta.get("type", ""))):
            return
        block = self._by_index.get(index)
        if block and kind == "tool_use" and block.start["type"].endswith("_tool_use"):
            return  # The server runs that tool itself.
        if not block or block.start["type"] != kind:
            block = self._latest.get(kind) or self._begin({"type": kind})
        if kind != "tool_use":
            self._write(block, delta.get(kind))
            if signature := delta.get("signature"):
                block.signature.append(str(signature))
        elif piece := delta.get("partial_json"):
            self._draft.pieces += 1
            block.call.parsed = not isinstance(piece, str)
            block.call.arguments.append(json.dumps(piece) if block.call.parsed else piece)

    def _write(self, block: _Block, text: object) -> None:
        if text:
            block.text.append(str(text))
            (self._draft.text if block.start["type"] == "text" else self._draft.reasoning)(block.text[-1])

    def _stop(self, reason: str | None) -> None:
        if reason:
            self._draft.ended = True
            self._draft.cut_off |= reason in _LIMITS
            self._draft.failure = self._draft.failure or _FAILURES.get(reason, "")

    def _usage(self, usage: object) -> None:
        if not usage:
            return
        self._counts |= counts(usage)
        fresh, written, cached, output = (
            self._counts.get(f"{kind}_tokens", 0)
            for kind in ("input", "cache_creation_input", "cache_read_input", "output")
        )
        self._draft.usage = Usage(fresh + written + cached, output, cached)
        self._draft.cache_written = written

    def _settle(self) -> None:
        thoughts: list[Json] = []
        order: list[str | int] = []
        for block in self._blocks:
            kind, text = block.start["type"], fix_surrogates("".join(block.text))
            if kind in _THOUGHTS:
                signature = "".join(block.signature) or block.start.get("signature") or ""
                thoughts.append(
                    block.start | ({"thinking": text, "signature": signature} if kind == "thinking" else {})
                )
                order.append("thinking")
            elif kind in ("text", "tool_use"):
                order.append(len(text) if kind == "text" else kind)
        if thoughts:
            self._draft.opaque |= {"thinking": thoughts, "order": order}


def assistant(message: AssistantMessage, opaque: Json) -> list[Json]:
    """A past message's blocks. `opaque` is what this same server sent with it, or empty.

    The API refuses thinking that has moved, so `order` lists the original blocks, with a text as its length.
    """
    thoughts = opaque.get("thinking", ())
    order = opaque.get("order") or ["thinking"] * len(thoughts)
    lengths = [slot for slot in order if isinstance(slot, int)]
    if sum(lengths) != len(message.text):
        # The text lost markup or a secret since, so it cannot be cut where it was.
        first = next((at for at, slot in enumerate(order) if slot != "thinking"), len(order))
        order = [*order[:first], len(message.text), *(slot for slot in order[first:] if isinstance(slot, str))]
    uses = ({"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in message.calls)
    sources = {"thinking": iter(thoughts), "tool_use": uses}
    blocks: list[Json] = []
    at = 0
    for slot in order:
        if isinstance(slot, int):
            if (text := message.text[at : at + slot]).strip():
                blocks.append({"type": "text", "text": text})
            at += slot
        elif (block := next(sources[slot], None)) and (
            slot == "tool_use" or block.get("signature") or block.get("data")
        ):
            blocks.append(dict(block))
    return [*blocks, *uses]
