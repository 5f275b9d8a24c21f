"""The harness under test: `lca run` from this checkout."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from .grading import copy_files, paths_to_hide
from .task import STEPS, Attempt, RunConfig

_INHERITED = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR")
_WIRE_KEYS = {
    "openai": ("baseUrl", "model", "apiKey"),
    "anthropic": ("anthropicBaseUrl", "anthropicModel", "anthropicApiKey"),
}
_GRACE_SECONDS = 10
_PAUSED_STATUS = 3
_INCOMPLETE_STATUS = 4


def attempt(prompt: str, project: Path, config: RunConfig, records: Path) -> Attempt:
    """Run LCA on the task. The project's parent folder becomes its home folder."""
    state = project.parent / ".lca"
    state.mkdir(mode=0o700)
    (state / "setup.json").write_text(json.dumps(_settings(project, config)), encoding="utf-8")
    status = _run(prompt, project, config.seconds, records)
    copy_files(state, records / "lca", "setup.json*", "sandbox")  # The settings hold the key.
    audit = "".join(path.read_text(encoding="utf-8") for path in state.glob("audit/*.jsonl"))
    usages = [event for event in _events(records) if event.get("type") == "usage"]
    read = sum(usage["input"] for usage in usages)
    written = sum(usage["output"] for usage in usages)
    return Attempt(audit.count('"model_call"'), _stop_reason(status, records), read, written)


def _settings(project: Path, config: RunConfig) -> dict[str, object]:
    settings: dict[str, object] = {
        "provider": config.wire,
        **dict(zip(_WIRE_KEYS[config.wire], (config.url, config.model, config.key), strict=True)),
        "sandbox": {"mode": "required", "hidden": [*paths_to_hide(project), *config.hidden]},
    }
    if config.uses_defaults:
        return settings
    limits = {"maxTokens": config.max_tokens, "maxAgentSteps": STEPS, "timeout": config.seconds}
    return {**settings, **limits, "temperature": 0}


def _run(prompt: str, project: Path, seconds: float, records: Path) -> int | None:
    """Return the exit status, or None if time ran out."""
    env = {name: value for name, value in os.environ.items() if name.upper() in _INHERITED}
    path = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    env |= {"HOME": str(project.parent), "PATH": path, "LANG": "C.UTF-8"}
    argv = [sys.executable, "-I", "-m", "lca_core", "run", "--yes", "--json", prompt]
    with (
        (records / "events.jsonl").open("wb") as events,
        (records / "stderr.txt").open("wb") as errors,
        subprocess.Popen(argv, cwd=project, env=env, stdin=subprocess.DEVNULL, stdout=events, stderr=errors) as process,
    ):
        try:
            return process.wait(seconds)
        except subprocess.TimeoutExpired:
            return None
        finally:
            # SIGTERM first, so that it ends its commands and stores the session.
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE_SECONDS)
            process.kill()


def _stop_reason(status: int | None, records: Path) -> str:
    if status is None:
        return "out of time"
    if status == 0:
        return ""
    if status == _PAUSED_STATUS:
        return "paused"
    if status == _INCOMPLETE_STATUS:
        return "incomplete"
    errors = (records / "stderr.txt").read_text(encoding="utf-8", errors="replace").strip().splitlines()
    errors += [event["text"] for event in _events(records) if event.get("level") == "error"]
    return errors[-1] if errors else f"exit status {status}"


def _events(records: Path) -> list[dict[str, Any]]:
    events = []
    for line in (records / "events.jsonl").read_bytes().splitlines():
        with suppress(ValueError):  # The last line may be cut off.
            events.append(json.loads(line))
    return events
