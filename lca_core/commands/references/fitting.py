"""Cutting a message's attachments so that together they fit a budget of characters."""

from typing import NamedTuple

from lca_core.commands.references.kind import ReferenceContent, WholeFile
from lca_core.environment.files.diffs import diff_lines
from lca_core.protocol.errors import UsageError
from lca_core.protocol.messages import Attachment
from lca_core.protocol.text import counted

_NOTE_LENGTH = 100
"""Characters kept free for the note that says what was cut."""
_MIN_SHARE = 2 * _NOTE_LENGTH


class FittedAttachment(NamedTuple):
    attachment: Attachment
    whole_files: list[WholeFile]
    """The files that it shows completely."""


def fit(contents: list[ReferenceContent], budget: int) -> list[FittedAttachment]:
    """Give each an equal share of the budget. What the small ones leave goes to the large. Raises UsageError."""
    fitted: dict[int, FittedAttachment] = {}
    smallest_first = sorted(enumerate(contents), key=lambda item: _full_length(item[1]))
    for index, content in smallest_first:
        share = budget // (len(contents) - len(fitted))
        if share < min(_full_length(content), _MIN_SHARE):
            raise UsageError(
                f"The context has no room for {content.title}, so nothing was sent.", "Attach less, or send /compact."
            )
        fitted[index] = _fit_folder(content, share) if content.file_count else _fit_text(content, share)
        budget -= len(fitted[index].attachment.text)
    return [fitted[index] for index in range(len(contents))]


def _full_length(content: ReferenceContent) -> int:
    length = len(content.text) + sum(len(block.text) for block in content.file_blocks)
    return length + _NOTE_LENGTH if content.file_count else length


def _fit_text(content: ReferenceContent, budget: int) -> FittedAttachment:
    if len(content.text) <= budget:
        text = content.text
        summary = content.summary or counted(len(diff_lines(text)), "line")
        whole_files = [content.whole_file] if content.whole_file else []
    else:
        text, extent = _cut(content, budget)
        summary = f"cut to {extent}"
        whole_files = []
    return FittedAttachment(Attachment(content.title, text, summary, content.language, content.path), whole_files)


def _fit_folder(content: ReferenceContent, budget: int) -> FittedAttachment:
    """Attach the tree and as many files as fit. If not all fits, the tree gets at most half of the budget."""
    text = content.text
    is_tree_cut = _full_length(content) > budget and len(text) > max(budget // 2, _NOTE_LENGTH)
    if is_tree_cut:
        text, _ = _cut(content, budget // 2)
    whole_files = []
    for block in content.file_blocks:
        if len(text) + len(block.text) + _NOTE_LENGTH <= budget:
            text += block.text
            whole_files.append(block.file)
    summary = counted(content.file_count, "file")
    if len(whole_files) < content.file_count:
        text += f"\n\n[Cut to fit: {len(whole_files):,} of {summary} are shown.]"
        summary = f"cut to {len(whole_files):,} of {summary}"
    if is_tree_cut:
        summary += ", tree cut"
    if content.withheld_count:
        summary += f", {content.withheld_count:,} left out"
    return FittedAttachment(Attachment(content.title, text, summary, content.language), whole_files)


def _cut(content: ReferenceContent, budget: int) -> tuple[str, str]:
    """Return the cut text with a note, and words for how much is left, such as "the first 3 of 9 lines"."""
    text = content.text.removesuffix("\n")
    length = max(budget - _NOTE_LENGTH, 0)
    if content.keep == "first":
        kept = text[:length]
        whole_lines = kept.rpartition("\n")[0]
    else:
        kept = text[max(len(text) - length, 0) :]
        whole_lines = kept.partition("\n")[2]
    # Cut between lines, unless that would lose half of what fits.
    if len(whole_lines) > len(kept) // 2:
        kept = whole_lines
        line_count = kept.count("\n") + 1
        extent = f"the {content.keep} {line_count:,} of {len(diff_lines(text)):,} lines"
    else:
        extent = f"the {content.keep} {len(kept):,} of {len(text):,} characters"
    note = f"[Cut to fit: these are {extent}.]"
    if content.keep == "first":
        return f"{kept}\n{note}", extent
    return f"{note}\n{kept}", extent
