"""The commands that work on the staged change."""

import re

from lca_core.agent import fences, prompt
from lca_core.agent.brief import Brief
from lca_core.agent.ledger import Ledger
from lca_core.commands.desk import Command, Desk, Order
from lca_core.environment.files.diffs import files_in
from lca_core.protocol.errors import LcaError, UsageError
from lca_core.protocol.events import CommitMessage, Finding, Findings, Text
from lca_core.protocol.messages import AssistantMessage, Attachment, UserMessage
from lca_core.protocol.text import counted

_CONVENTIONAL = re.compile(r"^\W{0,3}([a-z]+(\([^()\n]*\))?!?: \S)", re.MULTILINE)
_HUNK = re.compile(r"@@ -\S+ \+(\d+)")
_FINDING = re.compile(
    r"^[ \t>*`#+-]*+(?:\d++[.)] ++)?[*`]*+(?P<path>[^\s:*`][^:*`\n]*+):(?P<line>\d{1,9})(?:[-:]\d+)?[*`]*(?P<text>.*)",
    re.MULTILINE,
)
_LEVEL = re.compile(r"\W*(error|warning|note)\b\W*", re.IGNORECASE)


async def _commit_message(desk: Desk, order: Order, _: Ledger) -> None:
    asked = await _take(desk, order, "Write the commit message for this change.", numbered=False)
    reply = await desk.agent.asker.alone(Brief("chat", prompt.text("commit_message"), ()), asked, "Writing the message")
    if not (message := _message_in(reply.message.text)):
        raise LcaError("The model wrote no commit message.", "Try again, or try another model.")
    desk.conversation.emit(Text(message + "\n"))
    desk.conversation.add_reply(AssistantMessage(message))
    desk.conversation.emit(CommitMessage(message))


async def _review(desk: Desk, order: Order, _: Ledger) -> None:
    asked = await _take(desk, order, "Review this change.", numbered=True)
    reply = await desk.agent.asker.alone(Brief("chat", prompt.text("git_review"), ()), asked)
    desk.conversation.add_reply(reply.message)
    desk.conversation.emit(Findings(_findings(desk, reply.message.text)))


async def _take(desk: Desk, order: Order, request: str, numbered: bool) -> UserMessage:
    from lca_core.commands.references import changes

    if not (diff := await changes.diff(desk.workspace.guard, desk.conversation.redactor, staged=True)):
        raise UsageError("Nothing is staged, so nothing was sent.", "Stage the change with `git add` first.")
    for name in files_in(diff):
        desk.note_file(name)
    files = re.split(r"\n(?=diff --git )", _numbered(diff) if numbered else diff)
    text = "\n".join(_shared(files, (await desk.scope(order.focus, "chat")).room))
    summary = counted(len(files), "file") + ", cut to fit" * (len(text) < sum(map(len, files)))
    shown = Attachment("The staged change", text, summary, "" if numbered else "diff")
    await desk.take(UserMessage(f"{request} {order.words}".strip(), order.typed, order.images, attachments=(shown,)))
    return desk.taken()


def _shared(files: list[str], room: int) -> list[str]:
    """Each gets an equal share, and what the small ones leave goes to the large, so a lock file hides no other."""
    most = room
    for done, size in enumerate(sorted(map(len, files))):
        if size > (most := room // (len(files) - done)):
            break
        room -= size
    return [file if len(file) <= most else f"{file[:most]}\n[The rest of this file's change is cut.]" for file in files]


def _numbered(diff: str) -> str:
    """Each line of the new side has its number, since a model cannot count them."""
    lines, number = [], 0
    for line in diff.split("\n"):
        if hunk := _HUNK.match(line):
            number = int(hunk[1])
        elif number and line[:1] in (" ", "+"):
            line, number = f"{number} {line}", number + 1
        elif line[:1] not in ("-", "\\"):
            number = 0
        lines.append(line)
    return "\n".join(lines)


def _message_in(reply: str) -> str:
    """Without the fence, the quotes or the words of introduction that a model puts around it."""
    text = next((code for code in fences.blocks_in(reply) if _CONVENTIONAL.match(code)), reply).strip()
    if start := _CONVENTIONAL.search(text):
        mark, text = text[start.start() : start.start(1)].strip(), text[start.start(1) :]
        subject, _, body = text.removesuffix(mark).partition("\n")
        return f"{subject.removesuffix(mark).rstrip()}\n\n{body.strip()}".strip()
    return next(iter(fences.blocks_in(text)), text).strip()


def _findings(desk: Desk, reply: str) -> list[Finding]:
    found = []
    for match in _FINDING.finditer(reply):
        for name in (match["path"], match["path"].removeprefix("b/")):
            try:
                if not (path := desk.workspace.guard.resolve(name)).is_file():
                    continue
            except (LcaError, OSError):
                continue
            level = _LEVEL.match(match["text"])
            text = match["text"][level.end() :] if level else match["text"].lstrip(" :-\u2013\u2014")
            found.append(
                Finding(
                    path=str(path), line=int(match["line"]), level=level[1].lower() if level else "warning", text=text
                )
            )
            break
    return found


commit_message = Command("git-commit-msg", "", "Write a commit message for the staged change", _commit_message)
review = Command("git-review", "", "Review the staged change", _review)
