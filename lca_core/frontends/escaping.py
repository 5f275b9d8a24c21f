"""Make a message's Markdown safe to put in a longer document: nothing in it is hidden, or reaches past its end."""

import html
import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from lca_core.protocol.text import fix_surrogates

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_AUTOLINK = r"[A-Za-z][A-Za-z0-9+.-]{1,31}:[^\s<>`]*>|[A-Za-z0-9][A-Za-z0-9._+-]*@[A-Za-z0-9.-]+>"
_ESCAPE_OR_TAG_START = re.compile(rf"\\[\\<]|(?P<line_start>^[ \t>]*+)?(?P<tag><)(?=[A-Za-z/!?])(?!{_AUTOLINK})", re.M)
_TAG_NUMBER = re.compile("\ud800([0-9]+)\ud800")
"""Marks a tag while the text is parsed. The text itself has no surrogates, and no entity stands for one."""
_CODE_SPAN_OR_MARKUP = re.compile(
    r"(?P<code>(?<!`)(?P<ticks>`++).+?(?<!`)(?P=ticks)(?!`))|(?P<html>[&<>])|[\\`*\[~]|(?<![^\W_])_|_(?![^\W_])|#$"
)


def contain_markdown(text: str) -> str:
    """Turn raw HTML into text, and close a code block that was cut short. Code and other Markdown stay as they are."""
    text = re.sub(r"\r\n?", "\n", fix_surrogates(text)).rstrip().lstrip("\n")
    return _escape_tags(_close_fence(_escape_unused_definitions(text)))


def escape_line(text: str) -> str:
    """Put text on one line in which only code spans are Markdown."""

    def escape(found: re.Match[str]) -> str:
        if found["code"]:
            return found[0]
        return html.escape(found[0]) if found["html"] else f"\\{found[0]}"

    return _CODE_SPAN_OR_MARKUP.sub(escape, " ".join(text.split()))


@cache
def _parser(with_tables: bool = False) -> "MarkdownIt":
    """Return a parser that takes HTML for text, as a reader's parser will once it is escaped."""
    from markdown_it import MarkdownIt

    class VerbatimLinks(MarkdownIt):
        def normalizeLink(self, url: str) -> str:
            return url

    return VerbatimLinks("commonmark", {"html": False}).enable(["table"] if with_tables else [])


def _walk(tokens: list["Token"]) -> Iterator["Token"]:
    for token in tokens:
        yield token
        yield from _walk(token.children or [])


def _escape_unused_definitions(text: str) -> str:
    """Show a line such as `[error]: timeout`, which defines a link and is else not shown at all."""
    if "]:" not in text:
        return text
    found: dict[str, Any] = {}
    tokens = _parser().parse(text, found)
    used = {token.attrs.get("href", token.attrs.get("src")) for token in _walk(tokens)}
    unused = [definition for definition in found.get("references", {}).values() if definition["href"] not in used]
    lines = text.split("\n")
    for definition in (*unused, *found.get("duplicate_refs", ())):
        first_line, _ = definition["map"]
        lines[first_line] = lines[first_line].replace("[", "\\[", 1)
    return "\n".join(lines)


def _escape_tags(text: str) -> str:
    """Escape each `<` that could begin HTML. The parser gives no offsets, so each gets a number to follow it by."""

    def number(found: re.Match[str]) -> str:
        return f"{found[0]}\ud800{found.start()}\ud800" if found["tag"] else found[0]

    numbered = _ESCAPE_OR_TAG_START.sub(number, text)
    if numbered == text:
        return text
    in_blocks, in_lines = _find_verbatim_tags(_parser().parse(numbered))
    if "|" in text:
        # Where tables are known, a cell ends at a `|` even in a code span.
        in_table_blocks, in_table_lines = _find_verbatim_tags(_parser(with_tables=True).parse(numbered))
        in_blocks &= in_table_blocks
        in_lines &= in_table_lines

    def escape(found: re.Match[str]) -> str:
        # At the start of a line, HTML ends the paragraph before any code span is looked for.
        is_verbatim = found.start() in in_blocks or (found.start() in in_lines and found["line_start"] is None)
        return found[0] if is_verbatim or not found["tag"] else found[0].replace("<", "&lt;")

    return _ESCAPE_OR_TAG_START.sub(escape, text)


def _find_verbatim_tags(tokens: list["Token"]) -> tuple[set[int], set[int]]:
    """Return the numbers of the tags in code blocks, and of those in code spans and in the targets of links."""
    in_blocks: set[int] = set()
    in_lines: set[int] = set()
    for token in _walk(tokens):
        if token.type in ("fence", "code_block"):
            in_blocks.update(map(int, _TAG_NUMBER.findall(token.info + token.content)))
        elif token.type == "code_inline":
            in_lines.update(map(int, _TAG_NUMBER.findall(token.content)))
        elif token.type in ("link_open", "image"):
            in_lines.update(map(int, _TAG_NUMBER.findall(" ".join(map(str, token.attrs.values())))))
    return in_blocks, in_lines


def _close_fence(text: str) -> str:
    """Close a fence that would take in what follows. One in a list or a quotation ends with that, and is left."""
    if "```" not in text and "~~~" not in text:
        return text
    *_, last = _parser().parse(f"{text}\n\n# What follows")
    if last.type != "fence":
        return text
    *lines, last_line = text.split("\n")
    if last.map and last.map[0] == len(lines):
        # It opens on the last line, whose words would not be shown.
        return "\n".join([*lines, last_line.replace(last.markup, f"\\{last.markup[0]}" * len(last.markup), 1)])
    return f"{text}\n{last.markup}"
