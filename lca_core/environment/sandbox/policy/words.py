"""Reading one word: quotes, escapes and expansions."""

import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Self

from lca_core.environment.sandbox.policy.limits import check_depth
from lca_core.environment.sandbox.policy.syntax import ASSIGNMENT, Dialect, Script, Word

ESCAPES = {Dialect.BASH: "\\", Dialect.POWERSHELL: "`", Dialect.CMD: "^"}
PLAIN = {
    Dialect.BASH: re.compile(r"""[^ \t\n;&|()<>"'$`\\]+"""),
    Dialect.POWERSHELL: re.compile(r"""[^ \t\r\n;&|()<>"'$`{}]+"""),
    Dialect.CMD: re.compile(r'[^ \t\r\n;&|()<>"^]+'),
}
QUOTED_PLAIN = re.compile(r"""[^"'$`\\}]+""")
VARIABLE = re.compile(r"\$(?:\w+|[-@*#?$!])")
SUBSTITUTION = re.compile(r"\$(?:\\\n)*+\(")
BRACED_SUBSTITUTION = re.compile(r"\$\{[ \t\n|]")
PROCESS_SUBSTITUTION = re.compile(r"[<>]\(")
BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*+)(`?)", re.DOTALL)
ARITHMETIC = re.compile(r"\$?\(\(((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+)\)\)")
SINGLE_QUOTED = re.compile(r"'([^']*+)('?)")
ANSI_QUOTED = re.compile(r"\$'((?:[^'\\]|\\.)*+)('?)", re.DOTALL)
ANSI_ESCAPE = re.compile(r"\\(?:([0-7]{1,3})|(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8})|(c?.))", re.DOTALL)
ANSI_LETTERS = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))
GLOB_OR_BRACES = re.compile(r"^~|[*?]|\[.|\{[^{,.]*+[,.]|\{[^{}]*+\{", re.DOTALL)


@dataclass(slots=True)
class ParseState:
    """Shared by the readers of one script and of the texts embedded in it."""

    uncertain: bool = False
    """A real shell may read the text in another way, so no allow rule may cover it."""
    outline: list[str] = field(default_factory=list)
    """Each program name as written, and `>` for each redirection. tree-sitter must find the same."""


@dataclass(slots=True)
class WordBuilder:
    pieces: list[str] = field(default_factory=list)
    literal: bool = True
    sources: list[Script] = field(default_factory=list)
    sinks: list[Script] = field(default_factory=list)

    def add_expansion(self, text: str = "$_") -> None:
        """Add a part whose value is known only when the command runs."""
        self.pieces.append(text)
        self.literal = False

    def add_nested(self, word: Word) -> None:
        """Add a word that is part of an expansion. Only its substitutions are kept."""
        self.add_expansion()
        self.sources += word.sources
        self.sinks += word.sinks

    def finish(self) -> Word:
        return Word("".join(self.pieces), self.literal, tuple(self.sources), tuple(self.sinks))


class WordReader(ABC):
    """Reads any text to its end: what is malformed is marked as uncertain."""

    def __init__(self, text: str, dialect: Dialect, depth: int, state: ParseState) -> None:
        self.text = text
        self.dialect = dialect
        self.depth = depth
        self.state = state
        self.position = 0
        self.is_bash = dialect is Dialect.BASH

    @abstractmethod
    def read_script(self, closer: str = "") -> Script:
        """Read commands up to and including `closer`, or to the end."""

    @abstractmethod
    def read_words_until(self, closer: str) -> list[Word]:
        """Read words up to and including `closer`, and skip operators."""

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Move past the pattern, if it comes next."""
        match = pattern.match(self.text, self.position)
        if match:
            self.position = match.end()
        return match

    def skip(self, text: str) -> bool:
        """Move past the text, if it comes next."""
        found = self.text.startswith(text, self.position)
        if found:
            self.position += len(text)
        return found

    def peek(self) -> str:
        return self.text[self.position : self.position + 1]

    @contextmanager
    def nested(self) -> Iterator[None]:
        self.depth += 1
        check_depth(self.depth)
        yield
        self.depth -= 1

    def reader_for(self, text: str) -> Self:
        """Return a reader for a text inside this one, such as that between backticks."""
        check_depth(self.depth + 1)
        return type(self)(text, self.dialect, self.depth + 1, self.state)

    def read_word(self) -> Word | None:
        """Read one word. Return None if none starts here."""
        start = self.position
        builder = WordBuilder()
        unquoted = []
        while True:
            plain = self.take(PLAIN[self.dialect])
            if plain:
                builder.pieces.append(plain[0])
                unquoted.append(plain[0])
                if self.is_bash and self.peek() == "(" and _opens_list(plain[0]):
                    self.position += 1
                    for item in self.read_words_until(")"):
                        builder.add_nested(item)
            elif self._read_special(builder):
                unquoted.append("_")
            else:
                break
        if GLOB_OR_BRACES.search("".join(unquoted)):
            builder.literal = False
        return builder.finish() if self.position > start else None

    def read_interpolated(self) -> Word:
        """Read the whole text, as the body of a heredoc with an unquoted delimiter."""
        builder = WordBuilder()
        self._read_until(builder, "", quoted=True)
        return builder.finish()

    def _read_special(self, builder: WordBuilder) -> bool:
        """Read an escape, a quoted part or an expansion. Return False if none starts here."""
        char = self.peek()
        if char == ESCAPES[self.dialect]:
            self._read_escape(builder)
        elif self.skip('"') or (self.is_bash and self.skip('$"')):
            self._read_until(builder, '"', quoted=True)
        elif single := self.take(SINGLE_QUOTED):
            builder.pieces.append(single[1])
            if not single[2]:
                self.state.uncertain = True
        elif self.is_bash and (ansi := self.take(ANSI_QUOTED)):
            builder.pieces.append(ANSI_ESCAPE.sub(_ansi_character, ansi[1]).partition("\0")[0])
            # dash has no such quotes, so there the string ends at the escaped one.
            if not ansi[2] or "'" in ansi[1]:
                self.state.uncertain = True
        elif process := self.take(PROCESS_SUBSTITUTION):
            scripts = builder.sources if process[0] == "<(" else builder.sinks
            scripts.append(self.read_script(")"))
            builder.add_expansion()
        elif char in ("$", "`"):
            self._read_expansion(builder, quoted=False)
        else:
            return False
        return True

    def _read_escape(self, builder: WordBuilder, only: str = "") -> None:
        """Read an escape. If `only` is given, the escape character stays before any other character."""
        escape = self.peek()
        char = self.text[self.position + 1 : self.position + 2]
        self.position += 1 + len(char)
        if char == "\n":
            return
        is_escaped = bool(char) and (not only or char in only)
        builder.pieces.append(char if is_escaped else escape + char)

    def _read_until(self, builder: WordBuilder, closer: str, *, quoted: bool) -> None:
        expands = self.dialect is not Dialect.CMD
        while char := self.peek():
            plain = self.take(QUOTED_PLAIN)
            if plain:
                builder.pieces.append(plain[0])
            elif char == closer:
                self.position += 1
                return
            elif expands and char == ESCAPES[self.dialect]:
                self._read_escape(builder, only="$`\\" + closer)
            elif expands and char in "$`":
                self._read_expansion(builder, quoted=quoted)
            elif closer == "}" and (char == '"' or (char == "'" and not quoted)):
                self._read_special(builder)
            else:
                builder.pieces.append(char)
                self.position += 1
        if closer:
            self.state.uncertain = True

    def _read_expansion(self, builder: WordBuilder, *, quoted: bool) -> None:
        if ticks := self.take(BACKTICKS):
            inner = re.sub(r'\\([$`\\"])' if quoted else r"\\([$`\\])", r"\1", ticks[1])
            builder.sources.append(self.reader_for(inner).read_script())
            builder.add_expansion()
            if not ticks[2]:
                self.state.uncertain = True
        elif self.is_bash and (arithmetic := self.take(ARITHMETIC)):
            builder.add_nested(self.reader_for(arithmetic[1]).read_interpolated())
        elif opener := self.take(SUBSTITUTION) or self.take(BRACED_SUBSTITUTION):
            builder.sources.append(self.read_script(")" if opener[0].endswith("(") else "}"))
            builder.add_expansion()
        elif self.skip("${"):
            builder.add_expansion("${")
            with self.nested():
                self._read_until(builder, "}", quoted=quoted)
            builder.pieces.append("}")
        elif variable := self.take(VARIABLE):
            builder.add_expansion(variable[0])
        else:
            self.position += 1
            builder.pieces.append("$")
            if self.peek() == "[":
                self.state.uncertain = True


def _opens_list(before: str) -> bool:
    """Tell whether a parenthesis after this starts an array or an extended glob."""
    return before[-1] in "?*+@!" or bool(ASSIGNMENT.fullmatch(before))


def _ansi_character(escape: re.Match[str]) -> str:
    octal, hexadecimal, letter = escape.groups()
    if letter:
        return ANSI_LETTERS.get(letter, escape[0])
    if octal:
        return chr(int(octal, 8) & 0xFF)
    return chr(min(int(hexadecimal[1:], 16), sys.maxunicode))
