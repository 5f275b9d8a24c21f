"""The parts of a command line."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto

ASSIGNMENT = re.compile(r"[A-Za-z_][A-Za-z0-9_]*+(?:\[[^\]]*+\])?\+?=")
WINDOWS_SUFFIXES = (".exe", ".com", ".cmd", ".bat")
VERSIONED = re.compile(r"(python|pypy|pip|perl|ruby|php|lua)[0-9.]++")
HARMLESS_OUTPUTS = re.compile(r"/dev/(?:null|stdout|stderr|fd/[12])")


class Dialect(Enum):
    BASH = auto()
    POWERSHELL = auto()
    CMD = auto()


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    """Quotes and escapes are resolved, a variable stays as written, and a substitution becomes `$_`."""
    literal: bool = True
    """The program gets exactly `text`, as one argument."""
    sources: tuple["Script", ...] = ()
    """The scripts of `$(…)`, backticks and `<(…)`."""
    sinks: tuple["Script", ...] = ()
    """The scripts of `>(…)`."""
    download: str = ""
    """The program, if any, whose download becomes part of the word."""


@dataclass(slots=True)
class Redirect:
    operator: str
    target: Word
    """The body, for a heredoc."""

    @property
    def is_text(self) -> bool:
        return self.operator.startswith("<<")

    @property
    def writes_file(self) -> bool:
        if self.operator == ">&" and re.fullmatch(r"[0-9]+-?|-", self.target.text):
            return False
        return ">" in self.operator and not HARMLESS_OUTPUTS.fullmatch(self.target.text)


@dataclass(slots=True)
class ShellCommand:
    """A simple command, or a compound one if it has a `body`."""

    words: list[Word] = field(default_factory=list)
    """Leading assignments included."""
    redirects: list[Redirect] = field(default_factory=list)
    data: list[Word] = field(default_factory=list)
    """Words that are expanded but given to no program: a loop's list, the patterns of a `case`."""
    body: "Script" = field(default_factory=list)
    function: str = ""
    """The name that `body` is defined under."""


Pipeline = list[ShellCommand]
Script = list[Pipeline]


@dataclass(frozen=True, slots=True)
class ProgramCall:
    """A program with its arguments."""

    assignments: tuple[Word, ...]
    words: tuple[Word, ...]
    """The program and its arguments."""
    name: str
    args: tuple[str, ...]

    @classmethod
    def of(cls, words: list[Word]) -> "ProgramCall":
        """Split the words into assignments, the program and its arguments."""
        start = 0
        while start < len(words) and ASSIGNMENT.match(words[start].text):
            start += 1
        rest = tuple(words[start:])
        name = program_name(rest[0].text) if rest else ""
        return cls(tuple(words[:start]), rest, name, tuple(word.text for word in rest[1:]))

    @property
    def family(self) -> str:
        """Return the name without a version: `python` for `python3.12`."""
        versioned = VERSIONED.fullmatch(self.name)
        return versioned[1] if versioned else self.name

    def __str__(self) -> str:
        return shorten(" ".join(word.text for word in self.words))


def first_download(words: Iterable[Word]) -> str:
    return next((word.download for word in words if word.download), "")


def program_name(path: str) -> str:
    """Return the name in lower case, since macOS and Windows find `CURL` too."""
    name = path.replace("\\", "/").rpartition("/")[2].strip().lower()
    return name[:-4] if name.endswith(WINDOWS_SUFFIXES) else name


def shorten(text: str, width: int = 80) -> str:
    """Return one line that is safe to show and to encode."""
    shown = "".join(char if char.isprintable() else " " for char in text[:width])
    return shown + "…" if len(text) > width else shown
