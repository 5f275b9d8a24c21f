"""What the agent costs to start and for each step, from outside (Linux)."""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable
from functools import partial

from tests.support.model_server import MODEL, Request, Turn, call, say
from tests.support.rig import LCA, Rig
from tests.support.usage import usage

from .figures import Figures, scratch, typical

_WARM_UP_STEPS = 5
_TASK = "Read the files."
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


def measure(command: Callable[[Rig], list[str]], steps: int, tool: str = "read_file") -> Figures:
    """An instant model asks for `steps` different 1 KB files, after a few that do not count."""
    total = steps + _WARM_UP_STEPS
    with scratch() as rig:
        names = [rig.write(f"f{n}.py", f"def f{n}(x):\n    return x + {n}  # value\n" * 25).name for n in range(total)]
        samples: list[tuple[float, float]] = []

        def reply(request: Request) -> Turn:
            samples.append(usage(process.pid))
            del rig.model.requests[1:-1]
            return call(tool, path=names.pop()) if names else say("Done.")

        rig.model.default = reply
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(command(rig), cwd=rig.root, env=rig.env, stdin=quiet, stdout=quiet, stderr=quiet)
        try:
            status = process.wait(timeout=600)
        finally:
            process.kill()
        assert status == 0 and len(samples) == total + 1, f"exit status {status} after {len(samples)} requests"
        assert "# value" in rig.model.requests[-1].results[-1]
        return {
            "first_request_bytes": rig.model.requests[0].size,
            "start_cpu_ms": samples[0][0],
            "step_cpu_ms": (samples[-1][0] - samples[_WARM_UP_STEPS][0]) / steps,
            "peak_mib": max(mib for _, mib in samples),
        }


def bare_loop(rig: Rig) -> list[str]:
    return [sys.executable, "-c", BARE_LOOP, str(rig.model.port)]


def lca(provider: str, rig: Rig) -> list[str]:
    rig.use(provider)
    return [LCA, "run", "--yes", _TASK]


def pi(program: str, rig: Rig) -> list[str]:
    server = {"baseUrl": f"{rig.model.origin}/v1", "api": "openai-completions", "apiKey": "none"}
    (folder := rig.home / ".pi" / "agent").mkdir(parents=True)
    models = [{"id": MODEL, "contextWindow": 10_000_000}]
    (folder / "models.json").write_text(json.dumps({"providers": {"bench": server | {"models": models}}}))
    return [program, "--offline", "--provider", "bench", "--model", MODEL, "--print", _TASK]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench core", description="Prints medians, as JSON.")
    parser.add_argument("--steps", type=int, default=100, help="by default 100")
    parser.add_argument("--runs", type=int, default=5, help="by default 5")
    parser.add_argument("--pi", metavar="PROGRAM", help="measure this pi too (npm: @mariozechner/pi-coding-agent)")
    options = parser.parse_args()
    if sys.platform != "linux":
        parser.error("the benchmarks read /proc, which needs Linux")
    cases = {
        "bare loop": partial(measure, bare_loop, options.steps),
        "lca": partial(measure, partial(lca, "openai"), options.steps),
        "lca, Anthropic format": partial(measure, partial(lca, "anthropic"), options.steps),
    }
    if options.pi:
        cases["pi"] = partial(measure, partial(pi, options.pi), options.steps, "read")
    results = typical(cases, options.runs)
    for name, figures in results.items():
        ratios = {
            f"{what}_over_bare": round(figures[f"{what}_cpu_ms"] / results["bare loop"][f"{what}_cpu_ms"], 2)
            for what in ("start", "step")
        }
        print(json.dumps({"agent": name, **figures, **ratios}))


if __name__ == "__main__":
    main()
