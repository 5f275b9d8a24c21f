"""The baseline: a tool loop with four file tools, and no help for the model beyond plain error messages."""

import json
import time
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .task import STEPS, Attempt, RunConfig

Json = dict[str, Any]
_SYSTEM = "You are a coding agent. Use the tools to do what the user asks in their project."


def _resolve_in_project(project: Path, path: str) -> Path:
    file = (project / path).resolve()
    if not file.is_relative_to(project):
        raise ValueError(f"{path} is outside the project")
    return file


def list_files(project: Path) -> str:
    """List the files in the project."""
    return "\n".join(sorted(str(path.relative_to(project)) for path in project.rglob("*") if path.is_file()))


def read_file(project: Path, path: str) -> str:
    """Read a file."""
    return _resolve_in_project(project, path).read_text(encoding="utf-8")


def write_file(project: Path, path: str, content: str) -> str:
    """Create or overwrite a file."""
    file = _resolve_in_project(project, path)
    data = content.encode()
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)
    return f"Wrote {path}."


def replace_in_file(project: Path, path: str, search: str, replace: str) -> str:
    """Replace text that occurs exactly once in a file."""
    text = read_file(project, path)
    count = text.count(search)
    if count != 1:
        raise ValueError(f"the search text occurs {count} times in {path}")
    return write_file(project, path, text.replace(search, replace))


_TOOLS: dict[str, Callable[..., str]] = {
    tool.__name__: tool for tool in (list_files, read_file, write_file, replace_in_file)
}
"""The model sees their names, parameters and docstrings."""


def attempt(prompt: str, project: Path, config: RunConfig, records: Path) -> Attempt:
    messages: list[Json] = [{"role": "system", "content": _SYSTEM}, {"role": "user", "content": prompt}]
    deadline = time.monotonic() + config.seconds
    requests = 0
    tokens_read = 0
    tokens_written = 0
    stop_reason = "paused"
    try:
        while requests < STEPS:
            requests += 1
            response = _request_reply(messages, config, deadline)
            usage = response.get("usage") or {}
            tokens_read += usage.get("prompt_tokens", 0)
            tokens_written += usage.get("completion_tokens", 0)
            reply = response["choices"][0]["message"]
            messages.append(reply)
            calls = reply.get("tool_calls")
            if not calls:
                stop_reason = ""
                break
            for call in calls:
                result = _run_tool(call["function"], project)
                messages.append({"role": "tool", "tool_call_id": call.get("id"), "content": result})
    except TimeoutError:
        stop_reason = "out of time"
    except (OSError, HTTPException, ValueError, LookupError, TypeError) as error:
        stop_reason = f"{type(error).__name__}: {error}"
    finally:
        (records / "messages.json").write_text(json.dumps(messages, indent=2), encoding="utf-8")
    return Attempt(requests, stop_reason, tokens_read, tokens_written)


def _run_tool(function: Json, project: Path) -> str:
    tool = _TOOLS.get(function["name"])
    if not tool:
        return f"Error: the tools are {', '.join(_TOOLS)}."
    try:
        given = function.get("arguments") or {}
        arguments = json.loads(given) if isinstance(given, str) else given
        return tool(project, **{name: value for name, value in arguments.items() if name in _parameters(tool)})
    except OSError as error:
        return f"Error: {error.strerror}."
    except (ValueError, TypeError, AttributeError) as error:
        return f"Error: {error}."


def _parameters(tool: Callable[..., str]) -> list[str]:
    return [name for name in tool.__annotations__ if name not in ("project", "return")]


def _tool_schema(tool: Callable[..., str]) -> Json:
    names = _parameters(tool)
    schema = {"type": "object", "properties": {name: {"type": "string"} for name in names}, "required": names}
    return {"type": "function", "function": {"name": tool.__name__, "description": tool.__doc__, "parameters": schema}}


def _request_reply(messages: list[Json], config: RunConfig, deadline: float) -> Json:
    seconds_left = deadline - time.monotonic()
    if seconds_left <= 0:
        raise TimeoutError
    tools = [_tool_schema(tool) for tool in _TOOLS.values()]
    body = {
        "model": config.model,
        "messages": messages,
        "tools": tools,
        "temperature": 0,
        "max_tokens": config.max_tokens,
    }
    headers = {"Content-Type": "application/json"}
    if config.key:
        headers["Authorization"] = f"Bearer {config.key}"
    url = urlsplit(config.url)
    connect = HTTPSConnection if url.scheme == "https" else HTTPConnection
    with closing(connect(url.netloc, timeout=seconds_left)) as connection:
        connection.request("POST", f"{url.path}/chat/completions?{url.query}".rstrip("?"), json.dumps(body), headers)
        response = connection.getresponse()
        text = response.read().decode(errors="replace")
    if time.monotonic() > deadline:
        raise TimeoutError
    if response.status != 200:
        redacted = text.replace(config.key, "[key]") if config.key else text
        raise HTTPException(f"status {response.status}: {redacted[:200]}")
    return dict(json.loads(text))
