"""Reading one word: quotes, escapes and expansions."""

import re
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
PROCESS = re.compile(r"[<>]\(")
BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*+)(`?)", re.DOTALL)
ARITHMETIC = re.compile(r"\$?\(\(((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+)\)\)")
SINGLE_QUOTED = re.compile(r"'([^']*+)('?)")
ANSI_QUOTED = re.compile(r"\$'((?:[^'\\]|\\.)*+)('?)", re.DOTALL)
ANSI_ESCAPE = re.compile(r"\\(?:([0-7]{1,3})|(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8})|(c?.))", re.DOTALL)
ANSI_LETTERS = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))
EXPANDS = re.compile(r"^~|[*?]|\[.|\{[^{,.]*+[,.]|\{[^{}]*+\{", re.DOTALL)


@dataclass(slots=True)
class Notes:
    """Shared by the readers of one script and of the texts embedded in it."""

    doubtful: bool = False
    landmarks: list[str] = field(default_factory=list)
    """Each program name as written, and `>` for each redirection."""


@dataclass(slots=True)
class Draft:
    pieces: list[str] = field(default_factory=list)
    literal: bool = True
    sources: list[Script] = field(default_factory=list)
    sinks: list[Script] = field(default_factory=list)

    def expand(self, text: str = "$_") -> None:
        self.pieces.append(text)
        self.literal = False

    def absorb(self, word: Word) -> None:
        self.expand()
        self.sources += word.sources
        self.sinks += word.sinks

    def finish(self) -> Word:
        return Word("".join(self.pieces), self.literal, tuple(self.sources), tuple(self.sinks))


class WordReader(ABC):
    """Reads any text to its end: what is malformed is noted as doubtful."""

    def __init__(self, text: str, dialect: Dialect, depth: int, notes: Notes) -> None:
        self.text, self.dialect, self.depth, self.notes = text, dialect, depth, notes
        self.at = 0
        self.is_bash = dialect is Dialect.BASH

    @abstractmethod
    def script(self, closer: str = "") -> Script:
        """Commands up to and including `closer`, or to the end."""

    @abstractmethod
    def words_until(self, closer: str) -> list[Word]:
        """Words up to and including `closer`, with operators skipped."""

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        match = pattern.match(self.text, self.at)
        if match:
            self.at = match.end()
        return match

    def skip(self, text: str) -> bool:
        found = self.text.startswith(text, self.at)
        self.at += len(text) * found
        return found

    def peek(self) -> str:
        return self.text[self.at : self.at + 1]

    @contextmanager
    def deeper(self) -> Iterator[None]:
        self.depth += 1
        check_depth(self.depth)
        yield
        self.depth -= 1

    def embedded(self, text: str) -> Self:
        check_depth(self.depth + 1)
        return type(self)(text, self.dialect, self.depth + 1, self.notes)

    def word(self) -> Word | None:
        start, draft, unquoted = self.at, Draft(), []
        while True:
            if plain := self.take(PLAIN[self.dialect]):
                draft.pieces.append(plain[0])
                unquoted.append(plain[0])
                if self.is_bash and self.peek() == "(" and _opens_list(plain[0]):
                    self.at += 1
                    for item in self.words_until(")"):
                        draft.absorb(item)
            elif self._special(draft):
                unquoted.append("_")
            else:
                break
        if EXPANDS.search("".join(unquoted)):
            draft.literal = False
        return draft.finish() if self.at > start else None

    def interpolated(self) -> Word:
        """The whole text, as the body of a heredoc with an unquoted delimiter."""
        draft = Draft()
        self._until(draft, "", quoted=True)
        return draft.finish()

    def _special(self, draft: Draft) -> bool:
        char = self.peek()
        if char == ESCAPES[self.dialect]:
            self._escape(draft)
        elif self.skip('"') or (self.is_bash and self.skip('$"')):
            self._until(draft, '"', quoted=True)
        elif single := self.take(SINGLE_QUOTED):
            draft.pieces.append(single[1])
            self.notes.doubtful |= not single[2]
        elif self.is_bash and (ansi := self.take(ANSI_QUOTED)):
            draft.pieces.append(ANSI_ESCAPE.sub(_ansi_character, ansi[1]).partition("\0")[0])
            # dash has no such quotes, so there the string ends at the escaped one.
            self.notes.doubtful |= not ansi[2] or "'" in ansi[1]
        elif process := self.take(PROCESS):
            (draft.sources if process[0] == "<(" else draft.sinks).append(self.script(")"))
            draft.expand()
        elif char in ("$", "`"):
            self._expansion(draft, quoted=False)
        else:
            return False
        return True

    def _escape(self, draft: Draft, only: str = "") -> None:
        escape, char = self.peek(), self.text[self.at + 1 : self.at + 2]
        self.at += 1 + len(char)
        if char != "\n":
            draft.pieces.append(char if char and (not only or char in only) else escape + char)

    def _until(self, draft: Draft, closer: str, *, quoted: bool) -> None:
        expands = self.dialect is not Dialect.CMD
        while char := self.peek():
            if plain := self.take(QUOTED_PLAIN):
                draft.pieces.append(plain[0])
            elif char == closer:
                self.at += 1
                return
            elif expands and char == ESCAPES[self.dialect]:
                self._escape(draft, only="$`\\" + closer)
            elif expands and char in "$`":
                self._expansion(draft, quoted=quoted)
            elif closer == "}" and (char == '"' or (char == "'" and not quoted)):
                self._special(draft)
            else:
                draft.pieces.append(char)
                self.at += 1
        self.notes.doubtful |= bool(closer)

    def _expansion(self, draft: Draft, *, quoted: bool) -> None:
        if ticks := self.take(BACKTICKS):
            inner = re.sub(r'\\([$`\\"])' if quoted else r"\\([$`\\])", r"\1", ticks[1])
            draft.sources.append(self.embedded(inner).script())
            draft.expand()
            self.notes.doubtful |= not ticks[2]
        elif self.is_bash and (arithmetic := self.take(ARITHMETIC)):
            draft.absorb(self.embedded(arithmetic[1]).interpolated())
        elif opener := self.take(SUBSTITUTION) or self.take(BRACED_SUBSTITUTION):
            draft.sources.append(self.script(")" if opener[0].endswith("(") else "}"))
            draft.expand()
        elif self.skip("${"):
            draft.expand("${")
            with self.deeper():
                self._until(draft, "}", quoted=quoted)
            draft.pieces.append("}")
        elif variable := self.take(VARIABLE):
            draft.expand(variable[0])
        else:
            self.at += 1
            draft.pieces.append("$")
            self.notes.doubtful |= self.peek() == "["


def _opens_list(before: str) -> bool:
    """Whether a parenthesis after this starts an array or an extended glob."""
    return before[-1] in "?*+@!" or bool(ASSIGNMENT.fullmatch(before))


def _ansi_character(escape: re.Match[str]) -> str:
    octal, hexadecimal, letter = escape.groups()
    if letter:
        return ANSI_LETTERS.get(letter, escape[0])
    return chr(int(octal, 8) & 0xFF if octal else min(int(hexadecimal[1:], 16), 0x10FFFF))
