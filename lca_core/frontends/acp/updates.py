"""A chat's events as the protocol's session updates."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from acp import schema

from lca_core.frontends.acp.peer import Root
from lca_core.protocol import events
from lca_core.protocol.editor import Approval
from lca_core.protocol.text import escape_controls, fenced
from lca_core.session import render

Update = Any
_Content = list[Any]
_Kind = Literal["read", "edit", "delete", "search", "execute", "think", "fetch", "other"]

_KINDS: dict[str, _Kind] = {
    **dict.fromkeys(("read_file", "list_files"), "read"),
    **dict.fromkeys(("write_file", "replace_in_file", "composer"), "edit"),
    **dict.fromkeys(("grep", "codebase_search"), "search"),
    **dict.fromkeys(("delegate_task", "agent"), "think"),
    "delete_file": "delete",
    "execute_command": "execute",
    "web": "fetch",
}
_STATUSES: dict[str, Literal["pending", "in_progress", "completed"]] = {
    "pending": "pending",
    "in_progress": "in_progress",
    "done": "completed",
}
_HUNK = re.compile(r"^@@ -\S+ \+(\d+)\S* @@\n", re.MULTILINE)
_MOST_LIVE = 8_000


class Translator:
    def __init__(self, root: Root) -> None:
        self._root = root
        self._uses = Counter[str]()
        """Of each id. The protocol wants them unique, and some servers count their calls anew in each reply."""
        self._gap = ""
        """Keeps two replies apart when no card stands between them."""
        self._calls: dict[str, events.ToolStarted] = {}
        self._output: dict[str, str] = {}

    def updates(self, event: events.Event, replaying: bool = False) -> Iterator[Update]:
        event = render.for_program(event)
        remark = render.as_remark(event)
        if remark:
            yield _quote(remark)
        match event:
            case events.User(text):
                self._gap = ""
                if replaying:
                    yield schema.UserMessageChunk(content=_text(text))
            case events.Text(text):
                gap, self._gap = self._gap, ""
                yield schema.AgentMessageChunk(content=_text(gap + text))
            case events.Reasoning(text):
                yield schema.AgentThoughtChunk(content=_text(text))
            case events.Plan(steps):
                entries = [(step["text"], _STATUSES[step["status"]]) for step in steps]
                yield schema.AgentPlanUpdate(
                    entries=[schema.PlanEntry(content=text, priority="medium", status=state) for text, state in entries]
                )
            case events.Meter(used, window) if window:
                cost = schema.Cost(amount=event.cost, currency="USD") if event.cost else None
                yield schema.UsageUpdate(used=used, size=window, cost=cost)
            case events.ToolStarted() | events.ToolOutput() | events.ToolEnded():
                yield from self._of_call(event)

    def asking(self, approval: Approval) -> schema.ToolCallUpdate:
        """With all that a person must see."""
        warnings = [f"**{approval.danger}**"] * bool(approval.danger) + list(approval.notes)
        language = {"command": "sh", "write": "diff"}.get(approval.kind, "")
        detail = fenced(approval.detail, language) * bool(approval.detail)
        content: _Content = [_block(text) for text in (*warnings, detail) if text]
        if diff := approval.diff:
            path = self._root.spelled(self._root.real / diff.path)
            content.append(schema.FileEditToolCallContent(path=path, old_text=diff.before, new_text=diff.after))
        # It now has a card, even if it is of a tool that is otherwise not shown.
        call = self._calls.setdefault(approval.id, events.ToolStarted(approval.id, "", ""))
        # Some clients show nothing but the title.
        title = f"Run {approval.detail}" if approval.kind == "command" else approval.title
        return schema.ToolCallUpdate(
            tool_call_id=self._id(approval.id),
            title=escape_controls(title + f" ({approval.danger})" * bool(approval.danger)),
            kind=_KINDS.get(call.name, "other"),
            status="pending",
            content=content,
            locations=self._locations(call),
        )

    def _of_call(self, event: events.ToolStarted | events.ToolOutput | events.ToolEnded) -> Iterator[Update]:
        if isinstance(event, events.ToolStarted):
            self._uses[event.id] += 1
            self._gap = "" if render.has_card(event) else "\n\n"
            if render.has_card(event):
                self._calls[event.id] = event
                yield schema.ToolCallStart(
                    tool_call_id=self._id(event.id),
                    title=escape_controls(event.title),
                    kind=_KINDS.get(event.name, "other"),
                    status="in_progress",
                    locations=self._locations(event),
                )
        elif isinstance(event, events.ToolOutput) and event.id in self._calls:
            self._output[event.id] = live = (self._output.get(event.id, "") + event.text)[-_MOST_LIVE:]
            yield schema.ToolCallProgress(
                tool_call_id=self._id(event.id), status="in_progress", content=[_block(fenced(live))]
            )
        elif isinstance(event, events.ToolEnded) and (call := self._calls.pop(event.id, None)):
            self._output.pop(event.id, None)
            is_diff = event.language == "diff" and event.status == "ok" and self._locations(call)
            line = int(first[1]) if is_diff and (first := _HUNK.search(event.detail)) else None
            shown = event.detail if event.language == "markdown" else fenced(event.detail, event.language)
            diffs = self._diffs(call, event.detail) if is_diff else []
            yield schema.ToolCallProgress(
                tool_call_id=self._id(event.id),
                status="completed" if event.status == "ok" else "failed",
                content=diffs or [_block(shown if event.detail else event.summary)],
                locations=self._locations(call, line or None),
            )

    def _id(self, call: str) -> str:
        return f"{call}.{self._uses[call]}" if self._uses[call] > 1 else call

    def _locations(self, call: events.ToolStarted, line: int | None = None) -> list[schema.ToolCallLocation]:
        path = Path(os.path.normpath(self._root.real / call.path))
        inside = call.path and (path.is_relative_to(self._root.real) or path.is_relative_to(self._root.given))
        return [schema.ToolCallLocation(path=self._root.spelled(path), line=line)] if inside else []

    def _diffs(self, call: events.ToolStarted, unified: str) -> _Content:
        """One for each hunk, since that is all that a session stores."""
        path, found = self._locations(call)[0].path, []
        for hunk in _HUNK.split(unified)[2::2]:
            lines = hunk.removesuffix("\n").split("\n")
            old, new = ("".join(f"{line[1:]}\n" for line in lines if line[:1] in kept) for kept in (" -", " +"))
            found.append(schema.FileEditToolCallContent(path=path, old_text=old or None, new_text=new))
        return found


def _text(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=escape_controls(text))


def _block(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=_text(text))


def _quote(text: str) -> Update:
    """The protocol has no place for an agent's own remarks, so they are quoted in the reply."""
    return schema.AgentMessageChunk(content=_text("\n\n> " + text.replace("\n", "  \n> ") + "\n\n"))
