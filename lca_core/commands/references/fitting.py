"""Sharing the room among a message's attachments."""

from pathlib import Path

from lca_core.commands.references.kind import Found
from lca_core.environment.files.diffs import shown_lines
from lca_core.protocol.errors import UsageError
from lca_core.protocol.messages import Attachment
from lca_core.protocol.text import counted

Fitted = tuple[Attachment, list[tuple[Path, bytes]]]
"""With the files that it shows whole."""

_NOTE = 100
"""Characters kept free for saying what was cut."""


def fit(found: list[Found], room: int) -> list[Fitted]:
    """Each gets an equal share, and what the small ones leave goes to the large. Raises UsageError."""
    fitted: dict[int, Fitted] = {}
    for index in sorted(range(len(found)), key=lambda index: _size(found[index])):
        each, share = found[index], room // (len(found) - len(fitted))
        if share < min(_size(each), 2 * _NOTE):
            raise UsageError(
                f"The context has no room for {each.title}, so nothing was sent.", "Attach less, or send /compact."
            )
        fitted[index] = _with_parts(each, share) if each.files else _alone(each, share)
        room -= len(fitted[index][0].text)
    return [fitted[index] for index in range(len(found))]


def _size(found: Found) -> int:
    return len(found.text) + sum(len(part.text) for part in found.parts) + _NOTE * bool(found.files)


def _alone(found: Found, room: int) -> Fitted:
    if len(found.text) <= room:
        summary = found.summary or counted(len(shown_lines(found.text)), "line")
        whole = [found.whole] if found.whole else []
        return Attachment(found.title, found.text, summary, found.language, found.path), whole
    text, extent = _cut(found, room)
    return Attachment(found.title, text, f"cut to {extent}", found.language, found.path), []


def _cut(found: Found, room: int) -> tuple[str, str]:
    step = 1 if found.keep == "first" else -1
    text = found.text.removesuffix("\n")
    kept = text[::step][: max(room - _NOTE, 0)]
    if (end := kept.rfind("\n")) > len(kept) // 2:
        kept = kept[:end]
        extent = f"the {found.keep} {len(kept.split(chr(10))):,} of {len(shown_lines(text)):,} lines"
    else:
        extent = f"the {found.keep} {len(kept):,} of {len(text):,} characters"
    return "\n".join([kept[::step], f"[Cut to fit: these are {extent}.]"][::step]), extent


def _with_parts(found: Found, room: int) -> Fitted:
    long = _size(found) > room and len(found.text) > max(room // 2, _NOTE)
    text, files = _cut(found, room // 2)[0] if long else found.text, []
    for part in found.parts:
        if len(text) + len(part.text) + _NOTE <= room:
            text += part.text
            files.append(part.whole)
    summary = counted(found.files, "file")
    if len(files) < found.files:
        text += f"\n\n[Cut to fit: {len(files):,} of {summary} are shown.]"
        summary = f"cut to {len(files):,} of {summary}"
    return Attachment(found.title, text, summary + ", tree cut" * long, found.language), files
