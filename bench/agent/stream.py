"""How smoothly Neovim draws a fast answer, from outside (Linux)."""

import argparse
import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import pairwise

from bench.figures import Figures, interleaved_medians, scratch_rig
from tests.support.editor import Editor
from tests.support.model_server import DONE, Raw, delta, say
from tests.support.rig import Rig, until
from tests.support.usage import usage

PROSE = "## A heading\n\nSome **bold** text with `code` in it,\nand a second line.\n\n- one\n- two\n\n"
WITH_LUA = PROSE + "```lua\nlocal function add(a, b)\n  return a + b\nend\n```\n\nA closing remark.\n\n"
# Neovim bundles no parser for Python, so LCA highlights these fences with the syntax file.
WITH_PYTHON = PROSE + "```python\ndef add(a, b):\n    c = a + b\n    return c\n```\n\nA closing remark.\n\n"


def stream(rig: Rig, nvim: Editor, send: Callable[[str], None], markdown: str, deltas: int = 20_000) -> Figures:
    """Four-character deltas at 1,000 a second, into a chat that already holds 5,000 lines.

    Only what is painted counts, and a frame only if it draws a letter, so a spinner hides no freeze.
    Neovim is asked nothing meanwhile: each request would cost it time and prompt a redraw.
    """
    text = markdown * (deltas * 4 // len(markdown) + 1)
    marks: list[tuple[float, float]] = []

    def paced() -> Iterator[bytes]:
        marks.append((time.monotonic(), usage(nvim.process.pid)[0]))
        for n in range(deltas):
            time.sleep(max(0, marks[0][0] + n / 1000 - time.monotonic()))
            yield delta(content=text[n * 4 : n * 4 + 4])
        marks.append((time.monotonic(), 0))
        yield delta(content="\n\n¶") + delta("stop") + DONE

    def painted_last() -> float | None:
        nvim.check()
        return next((at for at, drawn in nvim.frames if "¶" in drawn), None)

    rig.model.script(say(markdown * (5000 // markdown.count("\n")) + "FIRST END"), Raw(paced()))
    send("First")
    until(lambda: nvim.shows("FIRST END"), "the history shows", 120)
    time.sleep(3)
    send("Second")
    ended = until(painted_last, "the last delta is on the screen", 300)
    assert ended
    (began, cpu_before), (sent, _) = marks
    cpu, mib = usage(nvim.process.pid)
    frames = [began, *(at for at, drawn in nvim.frames if began < at < ended and any(map(str.isalpha, drawn))), ended]
    return {
        "longest_freeze_ms": max(b - a for a, b in pairwise(frames)) * 1000,
        "lag_at_end_ms": (ended - sent) * 1000,
        "cpu_share": (cpu - cpu_before) / 1000 / (ended - began),
        "end_mib": mib,
    }


def lca_stream(markdown: str) -> Figures:
    with scratch_rig(maxAgentSteps=10_000) as rig, closing(Editor(rig)) as nvim:
        return stream(rig, nvim, lambda text: nvim.command(f"LcaChat {text}"), markdown)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench stream", description="Prints medians of three runs, as JSON.")
    parser.parse_args()
    if sys.platform != "linux":
        parser.error("the benchmarks read /proc, which needs Linux")
    cases = {"Lua fences": partial(lca_stream, WITH_LUA), "Python fences": partial(lca_stream, WITH_PYTHON)}
    print(json.dumps(interleaved_medians(cases, 3)))


if __name__ == "__main__":
    main()
