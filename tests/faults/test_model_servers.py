"""A model server that stalls, drips or never ends."""

import threading
from itertools import chain, repeat

import pytest

from tests.faults.fronts import LONG, Neovim, Run, files, opened
from tests.support.model_server import Raw, delta, event, say

TIMEOUT = 0.1
SILENT, DRIPS, ENDLESS = "timed out: it sent nothing", "added nothing to its reply", "does not end"
BULK = "word " * 19 + "end\n"


def text(request, words):
    if request.anthropic:
        return event({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": words}})
    return delta(content=words)


def arguments(request, piece, name=""):
    if not request.anthropic:
        return delta(tool_calls=[{"index": 0, "function": {"name": name, "arguments": piece}}])
    if name:
        return event({"type": "content_block_start", "index": 0, "content_block": {"type": "tool_use", "name": name}})
    return event(
        {"type": "content_block_delta", "index": 0, "delta": {"type": "input_json_delta", "partial_json": piece}}
    )


def dripping(chunk, *first, **options):
    return Raw(chain(first, chain.from_iterable(repeat((chunk, 0.005)))), **options)


def flooding(chunk, *first):
    return Raw(chain(first, repeat(chunk)))


FAULTS = {
    "no headers": (lambda _: threading.Event().wait(30) or say("Too late."), SILENT),
    "no body": (lambda _: Raw([30.0]), SILENT),
    "half a reply": (lambda request: Raw([text(request, "Half"), 30.0]), SILENT),
    "bytes": (lambda _: dripping(b" ", b"data: {"), DRIPS),
    "comments": (lambda _: dripping(b": still here\n\n"), DRIPS),
    "empty events": (lambda request: dripping(text(request, "") + event({"type": "ping"})), DRIPS),
    "an error's body": (lambda _: dripping(b" ", status=500), "timed out"),
    "content": (lambda request: flooding(text(request, BULK * 500)), ENDLESS),
    "one line": (lambda _: flooding(b"x" * 2**18, b"data: "), ENDLESS),
    "arguments": (
        lambda request: flooding(arguments(request, "x" * 2**18), arguments(request, "", "write_file")),
        ENDLESS,
    ),
}
EVERY = [(front, wire, list(FAULTS)) for front in (Neovim, Run) for wire in ("openai", "anthropic")]
SOME = [(Neovim, "anthropic", ["no headers", "content"]), (Run, "openai", ["comments", "one line"])]


@pytest.mark.parametrize(("front", "wire", "faults"), EVERY if LONG else SOME)
def test_the_turn_ends_and_the_chat_goes_on(rig, front, wire, faults):
    rig.use(wire)
    with opened(front, rig) as chat:
        for name in faults:
            reply, words = FAULTS[name]
            rig.configure(timeout=30 if words == ENDLESS else TIMEOUT)
            asked, shown = len(rig.model.requests), chat.send(f"Try {name}", reply)
            assert words in shown and "Check the server" in shown, shown[-500:]
            assert len(rig.model.requests) == asked + 1
        rig.configure(timeout=30)
        assert "All done." in chat.send("Go on") and not files(rig.root)
    assert all(f"Try {name}" in rig.model.requests[-1].text for name in faults) and not rig.model.objections


if LONG:

    def test_a_whole_reply_stands_although_the_server_drips_on(rig):
        assert "Whole." in rig.turn(dripping(b": still here\n\n", delta(content="Whole."), delta("stop")), seconds=30)
