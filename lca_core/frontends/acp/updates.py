"""A chat's events as the protocol's session updates."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from acp import schema

from lca_core.frontends.acp.client import ProjectRoot
from lca_core.protocol import events
from lca_core.protocol.editor import Approval, Decision
from lca_core.protocol.text import escape_controls, fenced
from lca_core.session import render

Update = Any
_Content = list[Any]
_ToolKind = Literal["read", "edit", "delete", "search", "execute", "think", "fetch", "other"]

_TOOL_KINDS: dict[str, _ToolKind] = {
    "read_file": "read",
    "list_files": "read",
    "write_file": "edit",
    "replace_in_file": "edit",
    "apply_patch": "edit",
    "composer": "edit",
    "grep": "search",
    "codebase_search": "search",
    "language_server": "search",
    "rename_symbol": "edit",
    "delegate_task": "think",
    "agent": "think",
    "ask_user": "other",
    "delete_file": "delete",
    "execute_command": "execute",
    "job": "execute",
    "web": "fetch",
}
_PLAN_STATUSES: dict[str, Literal["pending", "in_progress", "completed"]] = {
    "pending": "pending",
    "in_progress": "in_progress",
    "done": "completed",
}
_HUNK_HEADER = re.compile(r"^@@ -\S+ \+(?P<line>\d+)\S* @@\n", re.MULTILINE)
_MAX_LIVE_OUTPUT_LENGTH = 8_000


class UpdateTranslator:
    def __init__(self, root: ProjectRoot) -> None:
        self._root = root
        self._id_counts = Counter[str]()
        """The protocol wants unique ids, and some servers count their calls from the start in each reply."""
        self._separator = ""
        """Goes before the next text. It keeps two replies apart when no card stands between them."""
        self._open_calls: dict[str, events.ToolStarted] = {}
        self._live_output: dict[str, str] = {}
        self._retitled: set[str] = set()
        """The open calls whose title is a question about their changes."""
        self._connection_count = 0

    def translate(self, event: events.Event, replaying: bool = False) -> Iterator[Update]:
        event = render.for_program(event)
        remark = render.as_remark(event)
        if remark:
            yield _quote(remark)
        match event:
            case events.User(text):
                self._separator = ""
                if replaying:
                    yield schema.UserMessageChunk(content=_text_block(text))
            case events.Text(text):
                text = self._separator + text
                self._separator = ""
                yield schema.AgentMessageChunk(content=_text_block(text))
            case events.Reasoning(text):
                yield schema.AgentThoughtChunk(content=_text_block(text))
            case events.Plan(steps):
                entries = [
                    schema.PlanEntry(content=step["text"], priority="medium", status=_PLAN_STATUSES[step["status"]])
                    for step in steps
                ]
                yield schema.AgentPlanUpdate(entries=entries)
            case events.Meter(used, window) if window:
                cost = schema.Cost(amount=event.cost, currency="USD") if event.cost else None
                yield schema.UsageUpdate(used=used, size=window, cost=cost)
            case events.ToolStarted():
                yield from self._start_call(event)
            case events.ToolOutput() if event.id in self._open_calls:
                yield self._add_output(event)
            case events.ToolEnded() if event.id in self._open_calls:
                yield self._end_call(event)

    def describe_approval(self, approval: Approval) -> schema.ToolCallUpdate:
        """Describe a call that waits for approval, with all that a person must see."""
        # It now has a card, even if it is of a tool that is otherwise not shown.
        call_id = approval.changes_of or approval.id
        call = self._open_calls.setdefault(call_id, events.ToolStarted(call_id, "", ""))
        # Some clients show nothing but the title.
        title = approval.title
        if approval.changes_of:
            title += f": {approval.command}"
            self._retitled.add(call_id)
        elif approval.kind == "command":
            title = f"Run {approval.detail}"
        if approval.danger:
            title += f" ({approval.danger})"
        return schema.ToolCallUpdate(
            tool_call_id=self._unique_id(call_id),
            title=escape_controls(title),
            kind=_TOOL_KINDS.get(call.name, "other"),
            status="pending",
            content=self._approval_content(approval),
            locations=self._locations(call),
        )

    def describe_question(self, question: events.Question) -> schema.ToolCallUpdate:
        return schema.ToolCallUpdate(
            tool_call_id=self._unique_id(question.id), title=escape_controls(question.text), status="pending"
        )

    def start_connection_card(self, approval: Approval) -> schema.ToolCallStart:
        """Give a question about a connection a card of its own: a job has none, and a command's shows its output."""
        self._connection_count += 1
        return schema.ToolCallStart(
            tool_call_id=f"lca-connection-{self._connection_count}",
            # Some clients show nothing but the title.
            title=escape_controls(f"{approval.title}, for {approval.detail} ({approval.danger})"),
            kind="fetch",
            status="pending",
            content=self._approval_content(approval),
        )

    def _approval_content(self, approval: Approval) -> _Content:
        content: _Content = []
        if approval.changes_of:
            # This content replaces the card's, which was the output.
            content.append(_call_content(fenced(approval.command, "sh")))
            output = self._live_output.get(approval.changes_of)
            if output:
                content.append(_call_content(fenced(output)))
        if approval.danger:
            content.append(_call_content(f"**{approval.danger}**"))
        content += [_call_content(note) for note in approval.notes if note]
        if approval.detail and approval.detail != approval.command:
            content.append(_call_content(fenced(approval.detail, _detail_language(approval))))
        diff = approval.diff
        if diff and diff.deleted:
            content.append(_call_content(f"{diff.path} is deleted."))
        if diff:
            path = self._root.to_client_path(self._root.real / diff.path)
            content.append(schema.FileEditToolCallContent(path=path, old_text=diff.before, new_text=diff.after))
        return content

    def _start_call(self, event: events.ToolStarted) -> Iterator[Update]:
        self._id_counts[event.id] += 1
        if not render.has_card(event):
            self._separator = "\n\n"
            return
        self._separator = ""
        self._open_calls[event.id] = event
        yield schema.ToolCallStart(
            tool_call_id=self._unique_id(event.id),
            title=escape_controls(event.title),
            kind=_TOOL_KINDS.get(event.name, "other"),
            status="in_progress",
            locations=self._locations(event),
        )

    def _add_output(self, event: events.ToolOutput) -> Update:
        output = (self._live_output.get(event.id, "") + event.text)[-_MAX_LIVE_OUTPUT_LENGTH:]
        self._live_output[event.id] = output
        return schema.ToolCallProgress(
            tool_call_id=self._unique_id(event.id), status="in_progress", content=[_call_content(fenced(output))]
        )

    def _end_call(self, event: events.ToolEnded) -> Update:
        call = self._open_calls.pop(event.id)
        self._live_output.pop(event.id, None)
        locations = self._locations(call)
        content: _Content = []
        if locations and event.language == "diff" and event.status == "ok":
            content = _hunk_contents(locations[0].path, event.detail)
            locations = self._locations(call, _first_changed_line(event.detail))
        title = escape_controls(event.title) if event.id in self._retitled else None
        self._retitled.discard(event.id)
        return schema.ToolCallProgress(
            tool_call_id=self._unique_id(event.id),
            title=title,
            status="completed" if event.status == "ok" else "failed",
            content=content or [_call_content(_format_result(event))],
            locations=locations,
        )

    def _unique_id(self, call_id: str) -> str:
        count = self._id_counts[call_id]
        return f"{call_id}.{count}" if count > 1 else call_id

    def _locations(self, call: events.ToolStarted, line: int | None = None) -> list[schema.ToolCallLocation]:
        """List the call's file, if it has one in the project."""
        path = Path(os.path.normpath(self._root.real / call.path))
        is_in_project = path.is_relative_to(self._root.real) or path.is_relative_to(self._root.given)
        if not call.path or not is_in_project:
            return []
        return [schema.ToolCallLocation(path=self._root.to_client_path(path), line=line)]


def end_connection_card(card: schema.ToolCallStart, approval: Approval, decision: Decision | None) -> Update:
    """Close the card. Without a decision, the question was withdrawn."""
    outcome = "no longer asked"
    if decision:
        outcome = "approved" if decision.approved else "denied"
    return schema.ToolCallProgress(
        tool_call_id=card.tool_call_id,
        title=escape_controls(f"{approval.title}: {outcome}"),
        status="completed" if decision and decision.approved else "failed",
    )


def _detail_language(approval: Approval) -> str:
    if approval.detail_is_diff:
        return "diff"
    return "sh" if approval.kind == "command" and not approval.changes_of else ""


def _format_result(event: events.ToolEnded) -> str:
    if not event.detail:
        return event.summary
    return event.detail if event.language == "markdown" else fenced(event.detail, event.language)


def _first_changed_line(unified_diff: str) -> int | None:
    header = _HUNK_HEADER.search(unified_diff)
    if not header:
        return None
    return int(header["line"]) or None  # It is 0 for a file that is now empty.


def _hunk_contents(path: str, unified_diff: str) -> _Content:
    """Make one edit of each hunk, since a session does not store the whole file."""
    contents = []
    # The split gives the text before the first hunk, and then each hunk's line number and body.
    for body in _HUNK_HEADER.split(unified_diff)[2::2]:
        lines = body.removesuffix("\n").split("\n")
        old = "".join(f"{line[1:]}\n" for line in lines if line[:1] in ("", " ", "-"))
        new = "".join(f"{line[1:]}\n" for line in lines if line[:1] in ("", " ", "+"))
        contents.append(schema.FileEditToolCallContent(path=path, old_text=old or None, new_text=new))
    return contents


def _text_block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=escape_controls(text))


def _call_content(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=_text_block(text))


def _quote(text: str) -> Update:
    """Quote a remark of LCA's own in the reply, since the protocol has no other place for it."""
    return schema.AgentMessageChunk(content=_text_block("\n\n> " + text.replace("\n", "  \n> ") + "\n\n"))
