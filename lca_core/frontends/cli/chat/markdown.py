"""Markdown that is rendered a line at a time as it arrives, so that nothing printed is ever drawn again."""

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

from lca_core.protocol.text import escape_controls

_FENCE = re.compile(r"( *(?:(?:[-*+]|\d{1,9}[.)]) +)?)(`{3,}(?=[^`]*$)|~{3,}) *(\S*)")
_HEADING = re.compile(r" {0,3}(#{1,6}) +(.*)")
_RULE = re.compile(r" {0,3}([-*_])(?: *\1){2,} *")
_LEAD = re.compile(r"((?: *> ?)*)( *)(?:([-*+]|\d{1,9}[.)]) +)?")
_DIVIDER = re.compile(r":?-+:?")
_STYLES = {"strong_open": "bold", "em_open": "italic", "s_open": "strike", "link_open": "underline"}
_LONGEST_PARSED = 10_000
_MOST_ROWS = 200
_MOST_CONTEXT = 100
"""Lines of a code block that are highlighted again, for the sake of strings and comments that span lines."""


class Markdown:
    """Every line that it gives is harmless, apart from its own colours."""

    def __init__(self, coloured: bool, width: Callable[[], int]) -> None:
        self._console = Console(file=io.StringIO(), markup=False, emoji=False, highlight=False, legacy_windows=False)
        self._coloured = coloured
        self._width = width
        # Without HTML, `List<T>` stays text. Without entities, none can stand for a control character.
        self._parser = MarkdownIt("zero").enable(["backticks", "emphasis", "strikethrough", "escape", "link"])
        self._unread: list[str] = []
        self._rows: list[str] = []
        self._code: list[str] = []
        self._fence = self._language = ""
        self._indent = 0
        self._begun = self._gap = False

    def add(self, text: str) -> None:
        self._unread.append(text)

    def take(self, end: bool = False) -> list[str]:
        """The lines that can no longer change. With `end`, all that is left of the reply."""
        *lines, rest = "".join(self._unread).split("\n")
        self._unread = [] if end else [rest]
        lines = [escape_controls(line.removesuffix("\r")) for line in (*lines, *[rest] * bool(end and rest))]
        shown, code = list[str](), list[str]()
        for line in lines:
            if self._fence and not self._closes(line):
                code.append(line)
            else:
                shown += (*self._highlighted(code), *self._rendered(line))
                code = []
        shown += self._highlighted(code)
        if end:
            shown += self._table()
            self._fence, self._begun, self._gap = "", False, False
        return shown

    def unfinished(self) -> list[str]:
        """The end of what `take` has kept back, as it looks for now."""
        rest = escape_controls("".join(self._unread)[-_LONGEST_PARSED // 4 :].removesuffix("\r"))
        if self._fence or self._rows:
            return [line.expandtabs() for line in (*self._rows, rest) if line]
        return [""] * self._gap + self._prose(rest) if rest.strip() else []

    def _closes(self, line: str) -> bool:
        mark = line.strip()
        return mark.startswith(self._fence) and not mark.strip(self._fence[0]) and line.index(mark) < self._indent + 4

    def _rendered(self, line: str) -> Iterator[str]:
        is_row = line.lstrip().startswith("|")
        if not is_row or len(self._rows) >= _MOST_ROWS:
            yield from self._table()
        if not line.strip():
            self._gap = self._begun
            return
        yield from [""] * self._gap
        self._begun, self._gap = True, False
        if self._fence:
            self._fence = ""
            yield self._painted(Text.styled(line, "dim"))
        elif fence := _FENCE.match(line):
            self._indent, self._fence, self._language, self._code = len(fence[1]), fence[2], fence[3], []
            yield self._painted(Text.styled(line, "dim"))
        elif is_row:
            self._rows.append(line)
        else:
            yield from self._prose(line)

    def _prose(self, line: str) -> list[str]:
        line = line.expandtabs(4).rstrip()
        if len(line) > _LONGEST_PARSED:
            return [line]
        if _RULE.fullmatch(line):
            return [self._painted(Text.styled("─" * min(self._width(), 40), "dim"))]
        if (heading := _HEADING.match(line)) and self._coloured:
            text = self._inline(heading[2])
            text.stylize("bold underline" if len(heading[1]) < 3 else "bold")
            return self._wrapped(text)
        lead = _LEAD.match(line)
        assert lead
        bars, mark = "│ " * lead[1].count(">"), lead[3] or ""
        first = bars + lead[2] + (mark and f"{'•' if len(mark) == 1 else mark} ")
        return self._wrapped(self._inline(line[lead.end() :]), first, bars.ljust(len(first)))

    def _wrapped(self, text: Text, first: str = "", later: str = "") -> list[str]:
        rows = text.wrap(self._console, max(self._width() - len(first), 10))
        for row in rows:
            row.rstrip()
        return [(later if number else first) + self._painted(row) for number, row in enumerate(rows)]

    def _inline(self, source: str) -> Text:
        text, styles, target, label = Text(), list[str](), "", 0
        for token in self._parser.parseInline(source)[0].children or ():
            if token.nesting > 0:
                styles.append(_STYLES[token.type])
                if token.type == "link_open":
                    target, label = str(token.attrs["href"]), len(text)
            elif token.nesting < 0:
                styles.pop()
                # Never a hyperlink, whose words could hide where it leads.
                if token.type == "link_close" and text.plain[label:] != target:
                    text.append(f" ({target})", "dim")
            elif token.type == "code_inline":
                text.append(token.content if self._coloured else f"`{token.content}`", " ".join([*styles, "cyan"]))
            else:
                text.append(token.content, " ".join(styles))
        return text

    def _highlighted(self, lines: list[str]) -> list[str]:
        """Code is not wrapped or padded, so that it can be copied."""
        if not (lines and self._coloured and self._language) or max(map(len, lines)) > _LONGEST_PARSED:
            return lines
        code = [*self._code, *lines]
        text = Syntax("", self._language, theme="ansi_dark", tab_size=0).highlight("\n".join(code) + "\n")
        rows = list(text.split(allow_blank=True))[len(self._code) : len(code)]
        if len(code) > _MOST_CONTEXT:
            code = code[-_MOST_CONTEXT:]
            tops = (at for at in range(len(code) - 1, 0, -1) if not code[at - 1] and code[at][:1].strip())
            code = code[next(tops, 0) :]
        self._code = code
        # A lexer may drop characters, such as a byte-order mark.
        return list(map(self._painted, rows)) if [row.plain for row in rows] == lines else lines

    def _table(self) -> list[str]:
        lines, self._rows = self._rows, []
        rows = [[cell.strip() for cell in re.split(r"(?<!\\)\|", line.strip().strip("|"))] for line in lines]
        if len(rows) < 2 or not all(map(_DIVIDER.fullmatch, rows[1])) or max(map(len, lines)) > _LONGEST_PARSED:
            return lines
        columns = max(map(len, rows))
        if columns * 8 > self._width():
            return lines
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0), border_style="dim")
        for number in range(columns):
            head, divider = (row[number] if number < len(row) else "" for row in rows[:2])
            right = divider.endswith(":") and not divider.startswith(":")
            table.add_column(self._inline(head), overflow="fold", justify="right" if right else "left")
        for row in rows[2:]:
            table.add_row(*(self._inline(cell.replace("\\|", "|")) for cell in row))
        laid_out = self._console.render_lines(table, self._console.options.update_width(self._width()), pad=False)
        return [self._coded(row).rstrip() for row in laid_out]

    def _painted(self, text: Text) -> str:
        return self._coded(text.render(self._console))

    def _coded(self, segments: Iterable[Segment]) -> str:
        system = ColorSystem.STANDARD if self._coloured else None
        return "".join(style.render(text, color_system=system) if style else text for text, style, _ in segments)
