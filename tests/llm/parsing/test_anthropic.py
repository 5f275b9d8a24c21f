"""Anthropic streams, also from servers that only imitate them."""

from dataclasses import replace

import pytest

from lca_core.llm.formats import anthropic
from lca_core.llm.parsing.draft import CUT_OFF
from lca_core.protocol.events import Usage
from lca_core.protocol.messages import AssistantMessage
from tests.support.replies import A, decoded

USE = {"type": "tool_use", "id": "t", "name": "read_file", "input": {"path": "a.txt"}}
SIGNED = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
REDACTED = {"type": "redacted_thinking", "data": "d"}


def start(index, block):
    return {"type": "content_block_start", "index": index, "content_block": block}


def delta(index, kind, **fields):
    return {"type": "content_block_delta", "index": index, "delta": {"type": f"{kind}_delta", **fields}}


def text(words):
    return {"type": "text", "text": words}


def test_blocks_go_back_in_their_order():
    blocks = [SIGNED, text("One."), REDACTED, text("Two."), USE]
    events = [
        start(0, {"type": "thinking"}),
        delta(0, "thinking", thinking="Hm."),
        delta(0, "signature", signature="s"),
    ]
    message = decoded(anthropic.AnthropicDecoder, [*events, *(start(1, block) for block in blocks[1:])]).message
    assert anthropic.encode_assistant(message, message.opaque) == blocks
    assert anthropic.encode_assistant(message, {}) == [text("One.Two."), USE]
    assert anthropic.encode_assistant(replace(message, text="X"), message.opaque) == [SIGNED, text("X"), REDACTED, USE]


def test_thinking_that_was_stored_without_an_order_goes_first_if_signed():
    opaque = {"thinking": [SIGNED, {"type": "thinking", "thinking": "Unsigned."}]}
    assert anthropic.encode_assistant(AssistantMessage("Yes."), opaque) == [SIGNED, text("Yes.")]


@pytest.mark.parametrize("index", [0, 1, None])
@pytest.mark.parametrize("given", [{}, USE["input"]])
def test_arguments_find_their_call(index, given):
    events = [start(0, text("")), start(1, USE | {"input": given})]
    assert decoded(
        anthropic.AnthropicDecoder, [*events, delta(index, "input_json", partial_json='{"path": "a.txt"}')]
    ).calls == [A]


def test_a_whole_reply_at_the_limit():
    usage = {"input_tokens": 1, "cache_creation_input_tokens": 2, "cache_read_input_tokens": 4, "output_tokens": 8}
    got = decoded(
        anthropic.AnthropicDecoder, [{"type": "message", "content": [USE], "stop_reason": "max_tokens", "usage": usage}]
    )
    assert got.calls == [("read_file", CUT_OFF)]
    assert (got.draft.usage, got.draft.cache_written) == (Usage(7, 8, 4), 2)


def test_a_refusal_is_a_failure():
    assert decoded(
        anthropic.AnthropicDecoder, [{"type": "message_delta", "delta": {"stop_reason": "refusal"}}]
    ).draft.failure
