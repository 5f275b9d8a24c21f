"""What the agent costs to start and for each step, beside pi, measured from outside (Linux)."""

import argparse
import json
import operator
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from bench.figures import Figures, interleaved_medians, scratch_rig
from tests.support.model_server import MODEL, Request, Turn, call, say
from tests.support.rig import LCA, Rig
from tests.support.usage import usage

_WARM_UP_STEPS = 5
_TIMEOUT_SECONDS = 600
_PROMPT = "Read the files."
_COMPARISONS = {"<": operator.lt, "<=": operator.le}


@dataclass(frozen=True)
class ShareTarget:
    """A limit on LCA's figure with the OpenAI format, divided by pi's figure."""

    figure: str
    comparison: str
    limit: float

    def is_met_by(self, share: float) -> bool:
        return bool(_COMPARISONS[self.comparison](share, self.limit))


TARGETS = [
    ShareTarget("start_cpu_ms", "<", 1),
    ShareTarget("step_cpu_ms", "<=", 0.5),
    ShareTarget("peak_mib", "<=", 0.5),
]


def measure(prepare_command: Callable[[Rig], list[str]], read_tool: str, steps: int) -> Figures:
    """Run an agent whose model answers at once, and asks for a different 1 KB file at each step."""
    total_steps = steps + _WARM_UP_STEPS
    with scratch_rig(maxAgentSteps=10_000) as rig:
        unread = [f"f{n}.py" for n in range(total_steps)]
        for n, name in enumerate(unread):
            rig.write(name, f"def f{n}(x):\n    return x + {n}  # value\n" * 25)
        cpu_samples: list[float] = []
        memory_samples: list[float] = []

        def reply(request: Request) -> Turn:
            cpu_ms, mib = usage(process.pid)
            cpu_samples.append(cpu_ms)
            memory_samples.append(mib)
            del rig.model.requests[1:-1]  # Each holds the whole conversation.
            return call(read_tool, path=unread.pop()) if unread else say("Done.")

        rig.model.default = reply
        null = subprocess.DEVNULL
        command = prepare_command(rig)
        process = subprocess.Popen(command, cwd=rig.root, env=rig.env, stdin=null, stdout=null, stderr=null)
        try:
            status = process.wait(_TIMEOUT_SECONDS)
        finally:
            process.kill()
        requests = len(cpu_samples)
        assert status == 0 and requests == total_steps + 1, f"{command[0]}: status {status} after {requests} requests"
        assert "# value" in rig.model.requests[-1].results[-1]
        return {
            "first_request_bytes": rig.model.requests[0].size,
            "start_cpu_ms": cpu_samples[0],
            "step_cpu_ms": (cpu_samples[-1] - cpu_samples[_WARM_UP_STEPS]) / steps,
            "peak_mib": max(memory_samples),
        }


def prepare_lca(provider: str, rig: Rig) -> list[str]:
    rig.use(provider)
    return [LCA, "run", "--yes", _PROMPT]


def prepare_pi(program: str, rig: Rig) -> list[str]:
    provider = {
        "baseUrl": f"{rig.model.origin}/v1",
        "api": "openai-completions",
        "apiKey": "none",
        "models": [{"id": MODEL, "contextWindow": 10_000_000}],
    }
    folder = rig.home / ".pi" / "agent"
    folder.mkdir(parents=True)
    (folder / "models.json").write_text(json.dumps({"providers": {"bench": provider}}))
    return [program, "--offline", "--provider", "bench", "--model", MODEL, "--print", _PROMPT]


def compare(pi: str, steps: int, runs: int) -> bool:
    """Print each agent's medians, and LCA's shares of pi's. Return whether every target is met."""
    cases = {
        "lca": partial(measure, partial(prepare_lca, "openai"), "read_file", steps),
        "lca, Anthropic format": partial(measure, partial(prepare_lca, "anthropic"), "read_file", steps),
        "pi": partial(measure, partial(prepare_pi, pi), "read", steps),
    }
    results = interleaved_medians(cases, runs)
    for agent, figures in results.items():
        print(json.dumps({"steps": steps, "agent": agent, **figures}), flush=True)
    verdicts = []
    for target in TARGETS:
        share = results["lca"][target.figure] / results["pi"][target.figure]
        is_met = target.is_met_by(share)
        verdicts.append(is_met)
        line = {
            "steps": steps,
            "figure": target.figure,
            "share_of_pi": round(share, 2),
            "target": f"{target.comparison} {target.limit}",
            "met": is_met,
        }
        print(json.dumps(line), flush=True)
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/bench core",
        description="Prints medians, and LCA's shares of pi's figures, as JSON lines. Fails if a target is missed.",
    )
    parser.add_argument("--steps", type=int, nargs="+", default=[100, 1000], help="by default 100, then 1000")
    parser.add_argument("--runs", type=int, default=5, help="by default 5")
    parser.add_argument(
        "--pi", metavar="PROGRAM", default="pi", help="your own copy of @earendil-works/pi-coding-agent from npm"
    )
    options = parser.parse_args()
    if sys.platform != "linux":
        parser.error("the benchmarks read /proc, which needs Linux")
    pi = shutil.which(options.pi)
    if pi is None:
        parser.error(f"{options.pi} is not a program")
    verdicts = [compare(os.path.abspath(pi), steps, options.runs) for steps in options.steps]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
