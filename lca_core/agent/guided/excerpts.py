"""Turning a model's corrected line, or its new version of a function, into the smallest change of what it was shown."""

import re
import textwrap
from dataclasses import dataclass
from difflib import SequenceMatcher, get_close_matches
from itertools import groupby

from lca_core.agent.guided import splicing
from lca_core.environment.files.indentation import indent_of
from lca_core.index.engine.grammars import GRAMMARS, parser_for
from lca_core.index.engine.outline import find_definitions
from lca_core.index.roles import extension_of

_MAX_COMMENT_LINES = 20
_MAX_PLACES = 3
_MAX_SINGLE_HUNKS = 6
_COMMENT = re.compile(r"\s*(?:#|//|/\*|\*/|\*(?: |$)|-- )")
_COMMENT_MARKERS = {"py": "#", "pyi": "#", "rb": "#", "sh": "#", "bash": "#", "lua": "--"}
"""By extension. The other languages have //."""
_DOCSTRING_START = re.compile(r"""\s*[rb]?(?:\"\"\"|''')""")
_TRIPLE_QUOTE = re.compile(r"""\"\"\"|'''""")


@dataclass(frozen=True, slots=True)
class Excerpt:
    """What was read of a file, with the suspected function in it."""

    path: str
    text: str
    name: str
    rows: range | None
    """The function's lines in `text`, from 0. None if only a part of it is there."""
    raising_line: str = ""
    """The line of it that the traceback names, if any."""

    @property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @property
    def shown(self) -> str:
        """The text with its long comments and docstrings cut short, since reading is slow too."""
        code = set(code_rows(self.lines))
        kept = []
        for is_code, group in groupby(enumerate(self.lines), key=lambda pair: pair[0] in code):
            lines = [line for _, line in group]
            if not is_code and len(lines) > _MAX_COMMENT_LINES:
                last = next((line for line in reversed(lines) if line.strip()), "")
                lines = [*lines[: _MAX_COMMENT_LINES - 1], last]
            kept += lines
        return "\n".join(kept).strip("\n")

    @property
    def function_lines(self) -> list[str]:
        return self.lines[self.rows.start : self.rows.stop] if self.rows else []

    @property
    def body_rows(self) -> list[int]:
        """The rows of the function's code, without the line that declares it."""
        rows = code_rows(self.lines)
        return [row for row in rows if row in self.rows[1:]] if self.rows else rows

    @property
    def statements(self) -> list[str]:
        """The different lines of code, without their indentation."""
        lines = self.lines
        stripped = (lines[row].strip() for row in code_rows(lines))
        return list(dict.fromkeys(line for line in stripped if re.search(r"\w", line)))

    @property
    def code(self) -> str:
        """The function, or what there is of it, without its comments and its docstring."""
        lines = self.function_lines or self.lines
        return textwrap.dedent("\n".join(self._without_comment(lines[row]) for row in code_rows(lines)))

    def code_at(self, row: int) -> str:
        """Return a line without its indentation and its comment."""
        return self._without_comment(self.lines[row]).strip()

    def with_code_at(self, row: int, code: str) -> str:
        """Return the text with other code in one line, which keeps its indentation and its comment."""
        lines = self.lines
        lines[row] = lines[row].replace(self.code_at(row), code, 1)
        return "\n".join(lines)

    def is_broken_by(self, text: str) -> bool:
        """Tell whether a new text has a syntax error that the excerpt has not."""
        old = textwrap.dedent(self.text)
        new = textwrap.dedent(text)
        if splicing.find_problem(self.path, old, new, may_shrink=True):
            return True
        return self._count_syntax_errors(new) > self._count_syntax_errors(old)

    def with_line(self, wrong: str, corrected: str) -> list[str]:
        """Return each text that the correction may mean. A model often corrects another line than it has named."""
        lines = self.lines
        corrected = corrected.strip()
        if not corrected or corrected == wrong:
            return []
        similar = [] if corrected in self.statements else get_close_matches(corrected, self.statements, n=1)
        rows = [row for meant in (wrong, *similar) for row in code_rows(lines) if lines[row].strip() == meant]
        texts = []
        for row in list(dict.fromkeys(rows))[:_MAX_PLACES]:
            replacement = textwrap.indent(corrected, indent_of(lines[row]))
            texts.append("\n".join([*lines[:row], replacement, *lines[row + 1 :]]))
        return texts

    def with_function(self, code: str) -> list[str]:
        """Return the text with each of the smallest changes that `code` makes in the function, and then with all.

        Comments, docstrings and a signature of one line stay as they are. Models drop them, or a default that other
        callers need, and the test may not notice.
        """
        new = self._find_function(code)
        if not new or not self.rows:
            return []
        old = self.function_lines
        new = textwrap.indent(textwrap.dedent("\n".join(new)), indent_of(old[0])).split("\n")
        old_rows = [self.rows.start + row for row in code_rows(old)]
        new = [new[row] for row in code_rows(new)]
        if new and self._bare(old[0]).endswith((":", "{")) and self._bare(new[0]).endswith((":", "{")):
            new[0] = old[0]
        old_code = [self._bare(self.lines[row]) for row in old_rows]
        matcher = SequenceMatcher(None, old_code, list(map(self._bare, new)), autojunk=False)
        hunks = [
            _Hunk(old_rows[start:end], old_rows[max(start - 1, 0)], new[new_start:new_end])
            for kind, start, end, new_start, new_end in matcher.get_opcodes()
            if kind != "equal"
        ]
        smallest = sorted(hunks, key=lambda hunk: len(hunk.replaced_rows) + len(hunk.lines))[:_MAX_SINGLE_HUNKS]
        alone = [[hunk] for hunk in smallest] if len(hunks) > 1 else []
        return [self._with_hunks(chosen) for chosen in (*alone, hunks) if chosen]

    def _without_comment(self, line: str) -> str:
        marker = _COMMENT_MARKERS.get(extension_of(self.path), "//")
        return re.sub(rf"\s+{marker} [^\"'`]*$", "", line).rstrip()

    def _bare(self, line: str) -> str:
        """Drop what a model changes without meaning to."""
        return self._without_comment(line).removesuffix(";").replace("'", '"')

    def _count_syntax_errors(self, text: str) -> int:
        tree = str(parser_for(GRAMMARS[extension_of(self.path)]).parse(text.encode()).root_node)
        return tree.count("(ERROR") + tree.count("(MISSING")

    def _find_function(self, code: str) -> list[str]:
        lines = textwrap.dedent(code).strip("\n").split("\n")
        definitions = find_definitions("\n".join(lines), GRAMMARS[extension_of(self.path)])
        functions = [definition for definition in definitions if definition.kind == "function"]
        for function in functions:
            is_renamed = len(functions) == 1 and function.name not in self.text
            if function.name == self.name or is_renamed:
                name = re.compile(rf"\b{re.escape(function.name)}\b")
                return [name.sub(self.name, line) for line in lines[function.first - 1 : function.last]]
        # In some languages, a method does not parse without its class.
        return lines if re.search(rf"\b{re.escape(self.name)}\s*\(.*\{{$", lines[0]) else []

    def _with_hunks(self, hunks: list["_Hunk"]) -> str:
        lines = [[line] for line in self.lines]
        for hunk in hunks:
            for row in hunk.replaced_rows:
                lines[row] = []
            place = hunk.replaced_rows[0] if hunk.replaced_rows else self._end_of_docstring(hunk.row_before)
            lines[place] += hunk.lines
        return "\n".join(line for group in lines for line in group)

    def _end_of_docstring(self, row: int) -> int:
        """Return the last line of a docstring that follows this line, or else this line."""
        following = self.lines[row + 1 :]
        if not following or not _DOCSTRING_START.match(following[0]):
            return row
        return row + next(iter(code_rows(following)), 0)


@dataclass(frozen=True, slots=True)
class _Hunk:
    replaced_rows: list[int]
    row_before: int
    lines: list[str]


def code_rows(lines: list[str]) -> list[int]:
    """Return the numbers, from 0, of the lines that are not blank, a comment or part of a docstring."""
    rows = []
    in_string = False
    is_docstring = False
    for row, line in enumerate(lines):
        if not in_string:
            is_docstring = bool(_DOCSTRING_START.match(line))
        is_comment = not in_string and (not line.strip() or _COMMENT.match(line))
        if not (is_docstring or is_comment):
            rows.append(row)
        if not is_comment and len(_TRIPLE_QUOTE.findall(line)) % 2:
            in_string = not in_string
    return rows
