"""Render streamed Markdown a line at a time, so that nothing that was printed has to be drawn again."""

import io
import re
from collections.abc import Callable, Iterable, Iterator

from markdown_it import MarkdownIt
from rich import box
from rich.color import ColorSystem
from rich.console import Console
from rich.segment import Segment
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from lca_core.protocol.fences import FenceRules, FenceScanner, LineKind
from lca_core.protocol.text import escape_controls

_LIST_MARKER = r"[-*+]|\d{1,9}[.)]"
# A list item may begin with a fence.
_FENCE_RULES = FenceRules(opening_prefix=rf" *(?:(?:{_LIST_MARKER}) +)?", closing_prefix=r"\s*", max_extra_indent=3)
_HEADING = re.compile(r" {0,3}(?P<level>#{1,6}) +(?P<title>.*)")
_HORIZONTAL_RULE = re.compile(r" {0,3}([-*_])(?: *\1){2,} *")
_LINE_PREFIX = re.compile(rf"(?P<quotes>(?: *> ?)*)(?P<indent> *)(?:(?P<marker>{_LIST_MARKER}) +)?")
_CELL_SEPARATOR = re.compile(r"(?<!\\)\|")
_TABLE_DIVIDER = re.compile(r":?-+:?")
_STYLES = {"strong_open": "bold", "em_open": "italic", "s_open": "strike", "link_open": "underline"}

_MAX_PARSED_LINE_LENGTH = 10_000
_MAX_PREVIEW_LENGTH = 2_500
_MAX_UNDERLINED_HEADING_LEVEL = 2
_MAX_RULE_WIDTH = 40
_MIN_WRAP_WIDTH = 10
_MIN_COLUMN_WIDTH = 8
_MAX_TABLE_ROWS = 200
_MAX_CONTEXT_LINES = 100


class Markdown:
    """Renders replies for a terminal. Its lines have no control characters other than its own colour codes."""

    def __init__(self, coloured: bool, width: Callable[[], int]) -> None:
        self._console = Console(file=io.StringIO(), markup=False, emoji=False, highlight=False, legacy_windows=False)
        self._coloured = coloured
        self._width = width
        # Without HTML, `List<T>` stays text. Without entities, none can stand for a control character.
        self._parser = MarkdownIt("zero").enable(["backticks", "emphasis", "strikethrough", "escape", "link"])
        self._fences = FenceScanner(_FENCE_RULES)
        self._pending: list[str] = []
        self._table_rows: list[str] = []
        self._language = ""
        self._code_context: list[str] = []
        """Earlier lines of the code block. They are highlighted again, since strings and comments span lines."""
        self._has_output = False
        self._needs_blank_line = False

    def add(self, text: str) -> None:
        self._pending.append(text)

    def take(self, end: bool = False) -> list[str]:
        """Render and return the lines that can no longer change. With `end`, return all the rest of the reply."""
        output: list[str] = []
        code: list[str] = []
        for line in self._take_source_lines(end):
            kind = self._fences.feed(line)
            if kind is LineKind.CODE:
                code.append(line)
            else:
                output += self._highlight(code)
                output += self._render_line(line, kind)
                code = []
        output += self._highlight(code)
        if end:
            output += self._flush_table()
            self._fences = FenceScanner(_FENCE_RULES)
            self._has_output = False
            self._needs_blank_line = False
        return output

    def unfinished(self) -> list[str]:
        """Return a preview of the end of the text that `take` has not returned yet."""
        rest = escape_controls("".join(self._pending)[-_MAX_PREVIEW_LENGTH:].removesuffix("\r"))
        if self._fences.fence or self._table_rows:
            return [line.expandtabs() for line in (*self._table_rows, rest) if line]
        if not rest.strip():
            return []
        lines = self._render_prose(rest)
        return ["", *lines] if self._needs_blank_line else lines

    def _take_source_lines(self, end: bool) -> list[str]:
        *lines, incomplete = "".join(self._pending).split("\n")
        self._pending = [] if end else [incomplete]
        if end and incomplete:
            lines.append(incomplete)
        return [escape_controls(line.removesuffix("\r")) for line in lines]

    def _render_line(self, line: str, kind: LineKind) -> Iterator[str]:
        """Render a line that is not code. The rows of a table are held back until the table ends."""
        is_table_row = line.lstrip().startswith("|")
        if not is_table_row or len(self._table_rows) >= _MAX_TABLE_ROWS:
            yield from self._flush_table()
        if not line.strip():
            self._needs_blank_line = self._has_output
            return
        if self._needs_blank_line:
            yield ""
        self._has_output = True
        self._needs_blank_line = False
        if self._fences.fence:
            self._language = self._fences.fence.language
            self._code_context = []
        if kind is not LineKind.TEXT:
            yield self._text_to_ansi(Text.styled(line, "dim"))
        elif is_table_row:
            self._table_rows.append(line)
        else:
            yield from self._render_prose(line)

    def _render_prose(self, line: str) -> list[str]:
        line = line.expandtabs(4).rstrip()
        if len(line) > _MAX_PARSED_LINE_LENGTH:
            return [line]
        if _HORIZONTAL_RULE.fullmatch(line):
            return [self._text_to_ansi(Text.styled("─" * min(self._width(), _MAX_RULE_WIDTH), "dim"))]
        heading = _HEADING.match(line)
        if heading and self._coloured:
            title = self._parse_inline(heading["title"])
            title.stylize("bold underline" if len(heading["level"]) <= _MAX_UNDERLINED_HEADING_LEVEL else "bold")
            return self._wrap(title)
        prefix = _LINE_PREFIX.match(line)
        assert prefix  # Every part of the pattern is optional.
        quote_bars = "│ " * prefix["quotes"].count(">")
        first_prefix = quote_bars + prefix["indent"]
        marker = prefix["marker"]
        if marker:
            first_prefix += "• " if len(marker) == 1 else f"{marker} "
        text = self._parse_inline(line[prefix.end() :])
        return self._wrap(text, first_prefix, quote_bars.ljust(len(first_prefix)))

    def _wrap(self, text: Text, first_prefix: str = "", later_prefix: str = "") -> list[str]:
        lines: list[str] = []
        for row in text.wrap(self._console, max(self._width() - len(first_prefix), _MIN_WRAP_WIDTH)):
            row.rstrip()
            prefix = later_prefix if lines else first_prefix
            lines.append(prefix + self._text_to_ansi(row))
        return lines

    def _parse_inline(self, source: str) -> Text:
        text = Text()
        styles: list[str] = []
        link_target = ""
        link_start = 0
        for token in self._parser.parseInline(source)[0].children or ():
            if token.nesting > 0:
                styles.append(_STYLES[token.type])
                if token.type == "link_open":
                    link_target = str(token.attrs["href"])
                    link_start = len(text)
            elif token.nesting < 0:
                styles.pop()
                # The target is printed, since the label of a terminal hyperlink could hide where it leads.
                if token.type == "link_close" and text.plain[link_start:] != link_target:
                    text.append(f" ({link_target})", "dim")
            elif token.type == "code_inline":
                text.append(token.content if self._coloured else f"`{token.content}`", " ".join([*styles, "cyan"]))
            else:
                text.append(token.content, " ".join(styles))
        return text

    def _highlight(self, lines: list[str]) -> list[str]:
        """Highlight the next lines of a code block. They are not wrapped or padded, so that they can be copied."""
        if not (lines and self._coloured and self._language) or _has_overlong_line(lines):
            return lines
        code = self._code_context + lines
        text = Syntax("", self._language, theme="ansi_dark", tab_size=0).highlight("\n".join(code) + "\n")
        rows = list(text.split(allow_blank=True))[len(self._code_context) : len(code)]
        self._code_context = _trim_context(code)
        if [row.plain for row in rows] != lines:
            return lines  # The lexer dropped characters, such as a byte-order mark.
        return [self._text_to_ansi(row) for row in rows]

    def _flush_table(self) -> list[str]:
        """Render the rows that were held back. They stay as written if they are no table, or it does not fit."""
        lines = self._table_rows
        self._table_rows = []
        rows = [_split_cells(line) for line in lines]
        has_divider = len(rows) >= 2 and all(_TABLE_DIVIDER.fullmatch(cell) for cell in rows[1])
        if not has_divider or _has_overlong_line(lines):
            return lines
        column_count = max(len(row) for row in rows)
        if column_count * _MIN_COLUMN_WIDTH > self._width():
            return lines
        table = self._build_table(rows, column_count)
        rendered = self._console.render_lines(table, self._console.options.update_width(self._width()), pad=False)
        return [self._segments_to_ansi(segments).rstrip() for segments in rendered]

    def _build_table(self, rows: list[list[str]], column_count: int) -> Table:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0), border_style="dim")
        headers, dividers, *body = rows
        for column in range(column_count):
            header = headers[column] if column < len(headers) else ""
            divider = dividers[column] if column < len(dividers) else ""
            aligns_right = divider.endswith(":") and not divider.startswith(":")
            table.add_column(self._parse_inline(header), overflow="fold", justify="right" if aligns_right else "left")
        for row in body:
            table.add_row(*(self._parse_inline(cell.replace("\\|", "|")) for cell in row))
        return table

    def _text_to_ansi(self, text: Text) -> str:
        return self._segments_to_ansi(text.render(self._console))

    def _segments_to_ansi(self, segments: Iterable[Segment]) -> str:
        system = ColorSystem.STANDARD if self._coloured else None
        return "".join(style.render(text, color_system=system) if style else text for text, style, _ in segments)


def _has_overlong_line(lines: list[str]) -> bool:
    return any(len(line) > _MAX_PARSED_LINE_LENGTH for line in lines)


def _split_cells(row: str) -> list[str]:
    return [cell.strip() for cell in _CELL_SEPARATOR.split(row.strip().strip("|"))]


def _trim_context(code: list[str]) -> list[str]:
    """Shorten long code to its last lines. If possible they start at a top-level line that follows a blank one."""
    if len(code) <= _MAX_CONTEXT_LINES:
        return code
    code = code[-_MAX_CONTEXT_LINES:]
    for index in range(len(code) - 1, 0, -1):
        if not code[index - 1] and code[index][:1].strip():
            return code[index:]
    return code
