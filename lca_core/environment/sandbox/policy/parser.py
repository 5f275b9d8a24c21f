"""Finding the commands in any text, well formed or not.

tree-sitter-bash drops commands without an error (see `cross_check`), and reads neither PowerShell nor cmd.exe. So the
search for commands rests on this parser, and a result is certain only if both agree.
"""

import re
from dataclasses import dataclass

from lca_core.environment.sandbox.policy.syntax import ASSIGNMENT, Dialect, Redirect, Script, ShellCommand, Word
from lca_core.environment.sandbox.policy.words import ARITHMETIC, ParseState, WordReader

WORD_END = r"(?![^ \t\n;&|()<>])"
GROUPS = {"(": ")", "{": "}", "if": "fi", "while": "done", "until": "done"}
OPENERS = r"\{|if|while|until|for|select|case|function|\[\["
OPENER = re.compile(rf"\(|(?:{OPENERS}){WORD_END}")
CLOSER = re.compile(rf"\)|(?:\}}|fi|done|esac){WORD_END}")
CONNECTIVE = re.compile(rf"(?:then|elif|else|do|!|coproc){WORD_END}")
TIMED_GROUP = re.compile(rf"time[ \t]++(?:-p[ \t]++)?(?=\(|(?:!|{OPENERS}){WORD_END})")
WINDOWS_OPENER = re.compile(r"[({]")
WINDOWS_CLOSER = re.compile(r"[)}]")
WINDOWS_PREFIX = re.compile(r"@|\$[\w:]++[ \t]*+=")
BLANKS = re.compile(r"(?:[ \t]|\\\n)*+(?:#[^\n]*+)?")
WINDOWS_BLANKS = re.compile(r"[ \t\r]*+")
SEPARATOR = re.compile(r"&&|\|\||;|&(?!>)")
PIPE = re.compile(r"\|&?")
CASE_BREAK = re.compile(r";;&?|;&")
REDIRECT = re.compile(r"(?:[0-9]++|\{\w++\})?(<<<|<<-?|<[>&]|>[>&|]|[<>](?!\())|(&>>?)")
NO_PARAMETERS = re.compile(r"[ \t]*+\([ \t]*+\)")
LINE = re.compile(r"([^\n]*+)\n?")
CONTINUED_LINE = re.compile(r"((?:[^\n\\]|\\.?)*+)\n?", re.DOTALL)
LOOP_VARIABLE = re.compile(r"(?!path$|.*proxy$)[a-z_][a-z0-9_]*|[A-Z]")
"""Names that no program is likely to read. A loop assigns its variable, and `PATH` would do."""
UNCERTAIN_TEXT = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]|[^ \t]\\\n")


@dataclass(frozen=True, slots=True)
class ParsedScript:
    text: str
    script: Script
    uncertain: bool
    outline: list[str]
    """This and `uncertain` are as in `ParseState`."""


def parse_script(text: str, dialect: Dialect = Dialect.BASH, depth: int = 0) -> ParsedScript:
    """Parse any text. Raises only `TooComplexError`."""
    state = ParseState(uncertain=dialect is not Dialect.BASH or bool(UNCERTAIN_TEXT.search(text)))
    script = ShellParser(text, dialect, depth, state).read_script()
    return ParsedScript(text, script, state.uncertain, state.outline)


class ShellParser(WordReader):
    def __init__(self, text: str, dialect: Dialect, depth: int, state: ParseState) -> None:
        super().__init__(text, dialect, depth, state)
        self._heredocs: list[tuple[Redirect, bool]] = []
        """Those whose body starts on the next line, and whether it is expanded."""
        self._open_parentheses = 0

    def read_script(self, closer: str = "") -> Script:
        script: Script = []
        piped = False
        if closer == ")":
            self._open_parentheses += 1
        with self.nested():
            while self._skip_blanks():
                if self._read_newline() or self._skip_connective():
                    continue
                if closer == "esac" and self.take(CASE_BREAK):
                    script.append([ShellCommand(data=self._read_patterns())])
                elif self.take(SEPARATOR):
                    piped = False
                elif self.take(PIPE):
                    piped = bool(script)
                elif found := self.take(CLOSER if self.is_bash else WINDOWS_CLOSER):
                    if found[0] == closer:
                        break
                    self.state.uncertain = True
                else:
                    if not piped:
                        script.append([])
                    script[-1].append(self._read_command())
                    piped = False
            else:
                if closer or piped or self._heredocs:
                    self.state.uncertain = True
        if closer == ")":
            self._open_parentheses -= 1
        return script

    def read_words_until(self, closer: str) -> list[Word]:
        words = []
        with self.nested():
            while self._skip_blanks() and not self.skip(closer):
                word = self.read_word()
                if word:
                    words.append(word)
                elif not self._read_newline():
                    self.position += 1
        return words

    def _skip_blanks(self) -> bool:
        """Skip blanks and a comment, and return whether any text is left."""
        self.take(BLANKS if self.is_bash else WINDOWS_BLANKS)
        return self.position < len(self.text)

    def _skip_connective(self) -> bool:
        """Skip a word such as `then`, which stands before a command and runs nothing."""
        if self.is_bash:
            return bool(self.take(CONNECTIVE) or self.take(TIMED_GROUP))
        return bool(self.take(WINDOWS_PREFIX))

    def _read_newline(self) -> bool:
        """Read a line break, if one comes next, and the bodies of the heredocs that follow it."""
        if not self.skip("\n"):
            return False
        for redirect, expanded in self._heredocs:
            body = self._read_heredoc(redirect, expanded)
            redirect.target = self.reader_for(body).read_interpolated() if expanded else Word(body)
        self._heredocs.clear()
        return True

    def _skip_blank_lines(self) -> None:
        while self._skip_blanks() and self._read_newline():
            pass

    def _read_heredoc(self, redirect: Redirect, expanded: bool) -> str:
        delimiter = redirect.target.text
        lines: list[str] = []
        while self.peek() and (match := self.take(CONTINUED_LINE if expanded else LINE)):
            line = match[1].replace("\\\n", "")
            if redirect.operator == "<<-":
                line = line.lstrip("\t")
            if line == delimiter:
                return "".join(lines)
            if self._open_parentheses and line.startswith(delimiter + ")"):
                self.position = match.end(1) - len(line) + len(delimiter)
                break
            lines.append(line + "\n")
        self.state.uncertain = True
        return "".join(lines)

    def _read_command(self) -> ShellCommand:
        command = ShellCommand()
        compound = self._read_compound(command)
        has_program = False
        while self._skip_blanks():
            start = self.position
            if self._read_redirect(command):
                continue
            if compound and self.is_bash and not self.text.startswith(".", self.position):
                break
            if word := self.read_word():
                written = self.text[start : self.position]
                if not has_program and not ASSIGNMENT.match(written):
                    if self.is_bash and self.take(NO_PARAMETERS):
                        return self._read_function(word.text)
                    has_program = True
                    self.state.outline.append(written)
                    # Quoted, `A=1` is a program, which `ProgramCall` would take for an assignment.
                    if ASSIGNMENT.match(word.text):
                        self.state.uncertain = True
                # To dash, `&>` ends one command and these words are the next.
                if command.redirects and command.redirects[-1].operator.startswith("&"):
                    self.state.uncertain = True
                command.words.append(word)
            elif opener := self.take(WINDOWS_OPENER):
                self.state.uncertain = True
                command.words.append(Word("$_", literal=False, sources=(self.read_script(GROUPS[opener[0]]),)))
            else:
                break
        return command

    def _read_compound(self, command: ShellCommand) -> bool:
        """Read a compound command into `command`. Return False if none starts here."""
        if self.is_bash and self.peek() == "(" and (arithmetic := self.take(ARITHMETIC)):
            command.data = [self.reader_for(arithmetic[1]).read_interpolated()]
            return True
        opener = self.take(OPENER if self.is_bash else WINDOWS_OPENER)
        if not opener:
            return False
        match opener[0]:
            case "[[":
                command.data = self.read_words_until("]]")
            case "for" | "select":
                command.data = self._read_loop_header()
                command.body = self.read_script("done")
            case "case":
                command.data = [*self._read_words(2), *self._read_patterns()]
                command.body = self.read_script("esac")
            case "function":
                command.function = "".join(word.text for word in self._read_words(1))
                self.take(NO_PARAMETERS)
                command.body = self._read_function(command.function).body
            case keyword:
                command.body = self.read_script(GROUPS[keyword])
        return True

    def _read_words(self, limit: int) -> list[Word]:
        words: list[Word] = []
        while len(words) < limit and self._skip_blanks() and (word := self.read_word()):
            words.append(word)
        return words

    def _read_loop_header(self) -> list[Word]:
        variable = self._read_words(1)
        if not (variable and LOOP_VARIABLE.fullmatch(variable[0].text)):
            self.state.uncertain = True
        self._skip_blanks()
        return self._read_words(len(self.text)) if self.skip("in") else []

    def _read_patterns(self) -> list[Word]:
        self._skip_blank_lines()
        return [] if CLOSER.match(self.text, self.position) else self.read_words_until(")")

    def _read_function(self, name: str) -> ShellCommand:
        self.state.uncertain = True
        self._skip_blank_lines()
        with self.nested():
            return ShellCommand(body=[[self._read_command()]], function=name)

    def _read_redirect(self, command: ShellCommand) -> bool:
        operator = self.take(REDIRECT)
        if not operator:
            return False
        self._skip_blanks()
        start = self.position
        target = self.read_word()
        # `{name}>file` assigns a variable, and the text after `3<<` is not the command's input.
        if target is None or operator[0].startswith("{"):
            self.state.uncertain = True
        if "<<" in operator[0] and not operator[0].startswith("<"):
            self.state.uncertain = True
        self.state.outline.append(">")
        redirect = Redirect(operator[1] or operator[2], target or Word(""))
        command.redirects.append(redirect)
        if self.is_bash and redirect.operator in ("<<", "<<-"):
            delimiter_is_quoted = re.search(r"""['"\\]""", self.text[start : self.position])
            self._heredocs.append((redirect, not delimiter_is_quoted))
        return True
