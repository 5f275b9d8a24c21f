"""A chat as a Markdown document, made from its events."""

import html
import re
from collections.abc import Callable, Iterable
from itertools import groupby
from pathlib import Path

from lca_core.disk import write_atomically
from lca_core.protocol.errors import StorageError, UsageError, describe_error
from lca_core.protocol.messages import Json
from lca_core.protocol.text import backticks, code_span, fix_surrogates

_FENCE = re.compile(r"^[ \t]*(`{3,}(?=[^`\n]*$)|~{3,})(.*)$", re.MULTILINE)


def markdown(title: str, events: Iterable[Json]) -> str:
    """`events` are in their JSON form. One of a type that is not known here is left out."""
    parts, speaker = [f"# {_plain(title) or 'Chat'}"], ""
    for kind, run in groupby(events, lambda event: event.get("type", "")):
        if kind not in _WRITERS:
            continue
        alike = list(run)
        if kind in ("text", "reasoning"):
            alike = [{"text": "".join(event["text"] for event in alike)}]
        for text in filter(None, map(_WRITERS[kind], alike)):
            now = {"user": "You", "attached": "You", "notice": speaker}.get(kind, "LCA")
            parts += [text] if now == speaker else [f"## {now}", text]
            speaker = now
    return fix_surrogates("\n\n".join(parts)) + "\n"


def write(path: Path, text: str, replace: bool) -> bool:
    """False if the file exists and `replace` is not set."""
    try:
        if path.is_symlink() or (path.exists() and not path.is_file()):
            raise UsageError(f"{path} is a link or a folder, so nothing was exported.", "Name a plain file.")
        if replace:
            write_atomically(path, text.encode())
        else:
            with path.open("xb") as file:
                file.write(text.encode())
    except FileExistsError:
        return False
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {describe_error(error)}.", "Name a file in a folder of yours."
        ) from error
    return True


def _plain(text: str) -> str:
    return html.escape(" ".join(text.split()), quote=False)


def _inline(text: str) -> str:
    return code_span(" ".join(text.splitlines()))


def _prose(text: str) -> str:
    """A fence that was cut short is closed, or it would swallow the rest."""
    opened = ""
    for marker, label in _FENCE.findall(text):
        if not opened:
            opened = marker
        elif marker.startswith(opened) and not label.strip():
            opened = ""
    return f"{text}\n{opened}".rstrip().lstrip("\n")


def _folded(heading: str, detail: str, language: str = "") -> str:
    if not detail.strip():
        return f"<p>{_plain(heading)}</p>"
    fence, label = backticks(detail, 3), re.sub(r"[^\w.+#-]", "", language.rpartition("/")[2])
    return f"<details><summary>{_plain(heading)}</summary>\n\n{fence}{label}\n{detail.rstrip()}\n{fence}\n\n</details>"


def _card(event: Json) -> str:
    status = event.get("status", "ok")
    if event.get("name") == "update_plan" and status == "ok":
        return ""
    heading = " · ".join(dict.fromkeys(filter(None, (event["title"], status != "ok" and status, event.get("summary")))))
    return _folded(heading, event.get("detail", ""), event.get("language", ""))


def _user(event: Json) -> str:
    return "\n\n".join([_prose(event["text"]), *(f"Image: {_inline(name)}" for name in event.get("images", ()))])


def _plan(event: Json) -> str:
    return "\n".join(f"- [{'x' if s['status'] == 'done' else ' '}] {_plain(s['text'])}" for s in event["steps"])


def _closing(event: Json) -> str:
    lines = [
        *(f"- {file['change']} {_inline(file['path'])}" for file in event["files"]),
        *(f"- ran {_inline(ran['command'])}: {_outcome(ran['status'])}" for ran in event["commands"]),
        *(f"- denied {_inline(title)}" for title in event["denied"]),
    ]
    return "\n\n".join(filter(None, (event["title"] and f"**{_plain(event['title'])}**", "\n".join(lines))))


def _outcome(status: int | None) -> str:
    return "did not finish" if status is None else f"exit {status}"


_WRITERS: dict[str, Callable[[Json], str]] = {
    "user": _user,
    "attached": _card,
    "text": lambda event: _prose(event["text"]),
    "reasoning": lambda event: _folded("Reasoning", event["text"]),
    "tool_ended": _card,
    "plan": _plan,
    "notice": lambda event: "> " + _plain(f"{event['text']} {event.get('hint', '')}"),
    "turn_ended": _closing,
}
