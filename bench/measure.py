"""Benchmarks of the product, from outside (Linux). `scripts/bench` runs this file."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path
from statistics import median

from tests.support.editor import Editor
from tests.support.model_server import DONE, ModelServer, Raw, Request, Turn, call, delta, say
from tests.support.rig import LCA, Rig, until
from tests.support.usage import usage

Figures = dict[str, float]

# The least that any Python agent can cost: the standard library, no checks, nothing stored.
BARE_LOOP = """import asyncio, http.client, json, sys
connection, messages = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1])), [{"role": "user", "content": "Go"}]
while True:
    connection.request("POST", "/v1/chat/completions", json.dumps({"messages": messages}).encode())
    messages.append(json.load(connection.getresponse())["choices"][0]["message"])
    if not messages[-1]["tool_calls"]:
        break
    (made,) = messages[-1]["tool_calls"]
    text = open(json.loads(made["function"]["arguments"])["path"]).read()
    messages.append({"role": "tool", "tool_call_id": made["id"], "content": text})
"""
PROSE = "## A heading\n\nSome **bold** text with `code` in it,\nand a second line.\n\n- one\n- two\n\n"
WITH_LUA = PROSE + "```lua\nlocal function add(a, b)\n  return a + b\nend\n```\n\nA closing remark.\n\n"
# Neovim bundles no parser for Python, so LCA highlights these fences with the syntax file.
WITH_PYTHON = PROSE + "```python\ndef add(a, b):\n    c = a + b\n    return c\n```\n\nA closing remark.\n\n"


@contextmanager
def scratch() -> Iterator[Rig]:
    with closing(ModelServer()) as server, tempfile.TemporaryDirectory() as base:
        rig = Rig(Path(base), server)
        rig.configure(maxAgentSteps=10_000)
        rig.git("init")
        yield rig


def core(command: Callable[[Rig], list[str]], steps: int = 105, tool: str = "read_file") -> Figures:
    """An instant model asks for `steps` different 1 KB files."""
    with scratch() as rig:
        names = [rig.write(f"f{n}.py", f"def f{n}(x):\n    return x + {n}  # value\n" * 25).name for n in range(steps)]
        samples: list[tuple[float, float]] = []

        def reply(request: Request) -> Turn:
            samples.append(usage(process.pid))
            return call(tool, path=names.pop()) if names else say("Done.")

        rig.model.default = reply
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(command(rig), cwd=rig.root, env=rig.env, stdin=quiet, stdout=quiet, stderr=quiet)
        try:
            status = process.wait(timeout=600)
        finally:
            process.kill()
        assert status == 0 and len(samples) == steps + 1, f"exit status {status} after {len(samples)} requests"
        assert "# value" in rig.model.requests[-1].results[-1]
        return {
            "first_request_bytes": rig.model.requests[0].size,
            "start_cpu_ms": samples[0][0],
            "step_cpu_ms": (samples[-1][0] - samples[5][0]) / (steps - 5),
            "peak_mib": max(mib for _, mib in samples),
        }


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


def typical(run: Callable[[], Figures], times: int = 3) -> Figures:
    runs = [run() for _ in range(times)]
    return {key: round(median(figures[key] for figures in runs), 2) for key in runs[0]}


def bare_loop() -> Figures:
    return core(lambda rig: [sys.executable, "-c", BARE_LOOP, str(rig.model.port)])


def lca_core() -> Figures:
    return core(lambda rig: [LCA, "run", "--yes", "Read the files."])


def lca_stream(markdown: str) -> Figures:
    with scratch() as rig, closing(Editor(rig)) as nvim:
        return stream(rig, nvim, lambda text: nvim.command(f"LcaChat {text}"), markdown)


SUITES: dict[str, dict[str, Callable[[], Figures]]] = {
    "core": {"bare loop": bare_loop, "lca": lca_core},
    "stream": {"lca": lambda: lca_stream(WITH_LUA)},
    "stream-python": {"lca": lambda: lca_stream(WITH_PYTHON)},
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description="Prints the medians of three runs, as JSON.")
    parser.add_argument("suite", choices=SUITES)
    suite = SUITES[parser.parse_args().suite]
    if sys.platform != "linux":
        parser.error("the benchmarks read /proc, which needs Linux")
    print(json.dumps({name: typical(run) for name, run in suite.items()}))


if __name__ == "__main__":
    main()
