"""Export a chat as a Markdown document, which is made from the chat's events."""

import html
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from pathlib import Path

from lca_core.disk import write_atomically
from lca_core.frontends.escaping import contain_markdown, escape_line
from lca_core.protocol.errors import StorageError, UsageError, describe_error
from lca_core.protocol.messages import Json
from lca_core.protocol.text import code_span, fenced, fix_surrogates
from lca_core.session.render import describe_exit

_STREAMED_TYPES = ("text", "reasoning")
_USER_TYPES = ("user", "attached")


def markdown(title: str, events: Iterable[Json]) -> str:
    """Format a chat as Markdown. `events` are in their JSON form, and those of an unknown type are left out."""
    parts = [f"# {escape_line(title) or 'Chat'}"]
    current_speaker = ""
    for event_type, text in _format_events(events):
        speaker = "You" if event_type in _USER_TYPES else "LCA"
        # Without a heading between them, indented text would become a part of a list before it.
        is_indented = text.startswith((" ", "\t"))
        if is_indented or (speaker != current_speaker and event_type != "notice"):
            parts.append(f"## {speaker}")
            current_speaker = speaker
        parts.append(text)
    return fix_surrogates("\n\n".join(parts)) + "\n"


def write(path: Path, text: str, replace: bool) -> bool:
    """Write an exported chat. Return False, and write nothing, if the file exists and `replace` is not set."""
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


def _format_events(events: Iterable[Json]) -> Iterator[tuple[str, str]]:
    """Yield the type and the Markdown of each event that has something to show. Streamed pieces are joined first."""
    for event_type, consecutive in groupby(events, lambda event: event.get("type", "")):
        if event_type not in _FORMATTERS:
            continue
        group = list(consecutive)
        if event_type in _STREAMED_TYPES:
            group = [{"text": "".join(event["text"] for event in group)}]
        for event in group:
            text = _FORMATTERS[event_type](event)
            if text:
                yield event_type, text


def _html_text(text: str) -> str:
    """Put text on one line, for the inside of an HTML element."""
    return html.escape(" ".join(text.split()), quote=False)


def _inline_code(text: str) -> str:
    return code_span(" ".join(text.splitlines()))


def _format_details(heading: str, detail: str, language: str = "") -> str:
    """Format a heading that expands to a code block."""
    if not detail.strip():
        return f"<p>{_html_text(heading)}</p>"
    label = re.sub(r"[^\w.+#-]", "", language.rpartition("/")[2])
    return f"<details><summary>{_html_text(heading)}</summary>\n\n{fenced(detail.rstrip(), label)}\n\n</details>"


def _format_card(event: Json) -> str:
    status = event.get("status", "ok")
    if event.get("name") == "update_plan" and status == "ok":
        return ""
    labels = (event["title"], "" if status == "ok" else status, event.get("summary"))
    heading = " · ".join(dict.fromkeys(label for label in labels if label))
    return _format_details(heading, event.get("detail", ""), event.get("language", ""))


def _format_user_message(event: Json) -> str:
    images = [f"Image: {_inline_code(name)}" for name in event.get("images", ())]
    return "\n\n".join([contain_markdown(event["text"]), *images])


def _format_plan(event: Json) -> str:
    lines = []
    for step in event["steps"]:
        checkbox = "[x]" if step["status"] == "done" else "[ ]"
        lines.append(f"- {checkbox} {' '.join(step['text'].split())}")
    return contain_markdown("\n".join(lines))


def _format_turn_summary(event: Json) -> str:
    items = [f"- {file['change']} {_inline_code(file['path'])}" for file in event["files"]]
    items += [f"- ran {_inline_code(run['command'])}: {describe_exit(run['status'])}" for run in event["commands"]]
    items += [f"- denied {_inline_code(title)}" for title in event["denied"]]
    paragraphs = []
    if event["title"]:
        paragraphs.append(f"**{escape_line(event['title'])}**")
    if items:
        paragraphs.append("\n".join(items))
    return "\n\n".join(paragraphs)


_FORMATTERS: dict[str, Callable[[Json], str]] = {
    "user": _format_user_message,
    "attached": _format_card,
    "text": lambda event: contain_markdown(event["text"]),
    "reasoning": lambda event: _format_details("Reasoning", event["text"]),
    "tool_ended": _format_card,
    "plan": _format_plan,
    "notice": lambda event: "> " + escape_line(f"{event['text']} {event.get('hint', '')}"),
    "turn_ended": _format_turn_summary,
}
